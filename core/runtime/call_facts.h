/* A call as an operator's rules see it, so that a kernel reads its parameters with their code. */
#ifndef FERRULE_CORE_RUNTIME_CALL_FACTS_H_
#define FERRULE_CORE_RUNTIME_CALL_FACTS_H_

#include "core/ops/strided.h"
#include "core/runtime/kernel.h"

enum { FER_MAX_CALL_FACTS = 8 };

/* It points into itself, so it cannot be moved. */
typedef struct fer_call_facts {
  fer_inference inference;
  fer_fact facts[FER_MAX_CALL_FACTS];
  const fer_fact* inputs[FER_MAX_CALL_FACTS];
  fer_type output;
} fer_call_facts;

/* For a call with one output and at most FER_MAX_CALL_FACTS inputs. The result lies in `storage`.
 */
const fer_inference* fer_call_inference(const fer_call* call, fer_call_facts* storage);

/* During the reshape of an operator whose `detail` is a fer_copy_rule. */
FER_MUST_CHECK fer_status fer_call_describe_copy(const fer_call* call, fer_copy* out_copy);

/* The length along the axis of a part of a Split. An omitted output has no shape to tell it. */
int64_t fer_call_split_length(const fer_call* call, int index, int64_t whole);

#endif
