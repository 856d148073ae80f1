/* What lets a run go to a device's queue with no wait on the host.
 *
 * The host's stretches run as usual. The one stretch of the device is only planned, and is handed
 * over last, once nothing is left that could refuse the run. */
#ifndef FERRULE_CORE_RUNTIME_DEFERRAL_H_
#define FERRULE_CORE_RUNTIME_DEFERRAL_H_

#include "core/runtime/room.h"

struct fer_workspace;

typedef struct fer_deferral {
  fer_site site;
  void* sync; /* the backend's own; valid until the hand-over */

  struct fer_workspace* workspace;
  fer_plan* plan; /* NULL until the device's stretch is reached */
  fer_room* room;
  fer_value** slots; /* as they were then; owned */
} fer_deferral;

/* Refuses the run if a node of the stretch needs the wire's tensor, which lies on another device.
 */
FER_MUST_CHECK fer_status fer_deferral_refuse_fetch(const fer_deferral* deferral,
                                                    const fer_stretch* stretch,
                                                    const fer_wire* wire);

/* Takes the place of running an accelerator's plan. */
FER_MUST_CHECK fer_status fer_deferral_keep(fer_deferral* deferral, fer_plan* plan, fer_room* room);

/* Whether the plan writes this value. */
bool fer_deferral_produces(const fer_deferral* deferral, const fer_value* value);

FER_MUST_CHECK fer_status fer_deferral_hand_over(const fer_deferral* deferral);

/* Lets go of the plan and its tensors. */
void fer_deferral_forget(fer_deferral* deferral);

#endif
