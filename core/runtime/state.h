/* What a session's carried outputs hold between the runs of one stream, such as a conversation.
 *
 * It serves one run or call at a time; another that meets it in use fails. */
#ifndef FERRULE_CORE_RUNTIME_STATE_H_
#define FERRULE_CORE_RUNTIME_STATE_H_
#include "core/runtime/carried.h"
#include "core/runtime/session.h"

typedef struct fer_state {
  fer_object object;
  fer_session* session;
  int64_t batch;
  atomic_bool in_use;
  int count;
  fer_carried values[]; /* by carry */
} fer_state;

/* Caches start empty, with room for `capacity` positions, and all else as zeros. Any other size
 * that the model leaves open is `batch`. */
fer_status fer_state_new(fer_session* session, int64_t batch, int64_t capacity,
                         fer_state** out_state);

/* Everything below needs the state to be taken. */
FER_MUST_CHECK fer_status fer_state_take(fer_state* state);
void fer_state_give_back(fer_state* state);

fer_status fer_state_new_copy(const fer_state* state, fer_state** out_copy);

/* Makes it as it was when new. It keeps its memory. */
fer_status fer_state_start_over(fer_state* state);

/* Finds a value by the name of its input. */
fer_status fer_state_find(fer_state* state, const char* name, fer_carried** out_carried);

/* The positions in its first cache, and those that there is room for; 0 if nothing grows. */
int64_t fer_state_length(const fer_state* state);
int64_t fer_state_room(const fer_state* state);

/* Keeps the first `length` positions of each cache. */
fer_status fer_state_cut(fer_state* state, int64_t length);

#endif
