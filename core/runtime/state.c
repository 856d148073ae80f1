#include "core/runtime/state.h"

#include <inttypes.h>
#include <string.h>

#include "core/passes/shape_arithmetic.h"
#include "core/runtime/session_state.h"
#include "core/runtime/transfer.h"

enum { DEFAULT_CAPACITY = 64 };

static void destroy_state(void* self) {
  fer_state* state = self;
  fer_session* session = state->session;
  for (int index = 0; index < state->count; index++) {
    fer_carried_close(&state->values[index]);
  }
  fer_free(state);
  fer_release(session);
}

/* A value lies where it is computed. */
static fer_pool* pool_for(const fer_program* program, const fer_carry* carry) {
  const fer_node* maker = program->module->main->outputs[carry->output].edge->producer;
  const bool is_on_host = maker == NULL || maker->at_reshape || fer_node_is_dynamic(maker);
  return program->sites.items[is_on_host ? 0 : maker->place->site].pool;
}

static fer_status open_values(fer_state* state, int64_t capacity) {
  const fer_program* program = state->session->usual.program;
  for (int index = 0; index < state->count; index++) {
    const fer_carry* carry = &program->carries.items[index];
    state->values[index] = (fer_carried){.carry = carry,
                                         .port = &program->model->document.inputs[carry->input],
                                         .host_pool = state->session->pool,
                                         .pool = pool_for(program, carry),
                                         .capacity = capacity};
    FER_TRY(fer_carried_open(&state->values[index]));
  }
  return FER_OK;
}

static fer_status allocate_state(fer_session* session, int64_t batch, fer_state** out_state) {
  const int count = session->usual.program->carries.count;
  if (count == 0) {
    return fer_fail(
        FER_INVALID_ARGUMENT,
        "the session carries no state; say in its options which output feeds which input");
  }
  FER_TRY(fer_allocate(session->pool, sizeof(fer_state) + ((size_t)count * sizeof(fer_carried)),
                       FER_FOR_GRAPH, (void*)out_state));
  fer_object_init(&(*out_state)->object, destroy_state);
  (*out_state)->session = fer_retain(session);
  (*out_state)->batch = batch;
  (*out_state)->count = count;
  return FER_OK;
}

static fer_status hand_over(fer_status status, fer_state* state, fer_state** out_state) {
  if (status != FER_OK) {
    fer_release(state);
    return status;
  }
  *out_state = state;
  return FER_OK;
}

static fer_status write_zeros(fer_carried* carried, int64_t batch) {
  fer_shape shape = carried->port->type.shape;
  bool is_guess = shape.rank == FER_RANK_UNKNOWN;
  shape.rank = is_guess ? 0 : shape.rank;
  for (int axis = 0; axis < shape.rank; axis++) {
    if (!fer_dim_is_known(shape.dims[axis])) {
      shape.dims[axis] = axis == carried->carry->axis ? 0 : batch;
      is_guess = true;
    }
  }
  fer_tensor* zeros = NULL;
  FER_TRY(fer_tensor_new(carried->host_pool, FER_FOR_STAGING, carried->port->type.dtype, &shape,
                         &zeros));
  memset(zeros->data, 0, fer_tensor_bytes(zeros));
  const fer_status status = fer_carried_write(carried, zeros);
  fer_release(zeros);
  FER_TRY(status);
  carried->is_guess = is_guess;
  return FER_OK;
}

fer_status fer_state_start_over(fer_state* state) {
  for (int index = 0; index < state->count; index++) {
    FER_TRY(write_zeros(&state->values[index], state->batch));
  }
  return FER_OK;
}

fer_status fer_state_new(fer_session* session, int64_t batch, int64_t capacity,
                         fer_state** out_state) {
  if (batch < 1 || batch > FER_MAX_ELEMENTS || capacity < 0 || capacity > FER_MAX_ELEMENTS) {
    return fer_fail(FER_INVALID_ARGUMENT,
                    "a state cannot have a batch of %" PRId64 " and a capacity of %" PRId64, batch,
                    capacity);
  }
  fer_state* state = NULL;
  FER_TRY(allocate_state(session, batch, &state));
  fer_status status = open_values(state, capacity > 0 ? capacity : DEFAULT_CAPACITY);
  if (status == FER_OK) {
    status = fer_state_start_over(state);
  }
  return hand_over(status, state, out_state);
}

static fer_status copy_value(fer_carried* to, const fer_carried* from) {
  FER_TRY(fer_carried_prepare(to, &from->current->shape));
  FER_TRY(fer_tensor_transfer(to->host_pool, to->next, from->current, NULL));
  fer_carried_advance(to);
  to->is_guess = from->is_guess;
  return FER_OK;
}

fer_status fer_state_new_copy(const fer_state* state, fer_state** out_copy) {
  fer_state* copy = NULL;
  FER_TRY(allocate_state(state->session, state->batch, &copy));
  fer_status status = open_values(copy, state->values[0].capacity);
  for (int index = 0; status == FER_OK && index < state->count; index++) {
    status = copy_value(&copy->values[index], &state->values[index]);
  }
  return hand_over(status, copy, out_copy);
}

fer_status fer_state_take(fer_state* state) {
  if (atomic_exchange_explicit(&state->in_use, true, memory_order_acquire)) {
    return fer_fail(FER_INVALID_ARGUMENT,
                    "the state is in use by another run; give each stream a state of its own");
  }
  return FER_OK;
}

void fer_state_give_back(fer_state* state) {
  atomic_store_explicit(&state->in_use, false, memory_order_release);
}

fer_status fer_state_find(fer_state* state, const char* name, fer_carried** out_carried) {
  for (int index = 0; index < state->count; index++) {
    if (fer_text_equal(state->values[index].port->name, name)) {
      *out_carried = &state->values[index];
      return FER_OK;
    }
  }
  return fer_fail(FER_INVALID_INPUT,
                  "the state holds no \"%.200s\"; its values have the names of their inputs, such "
                  "as \"%.200s\"",
                  name, state->values[0].port->name);
}

static const fer_carried* first_cache(const fer_state* state) {
  for (int index = 0; index < state->count; index++) {
    if (fer_carried_grows(&state->values[index])) {
      return &state->values[index];
    }
  }
  return NULL;
}

int64_t fer_state_length(const fer_state* state) {
  const fer_carried* cache = first_cache(state);
  return cache != NULL ? cache->current->shape.dims[0] : 0;
}

int64_t fer_state_room(const fer_state* state) {
  const fer_carried* cache = first_cache(state);
  if (cache == NULL) {
    return 0;
  }
  const fer_shape* shape = &cache->current->shape;
  const int64_t position_size = fer_shape_product(shape, 1, shape->rank);
  return position_size > 0 ? cache->current_store->count / position_size : 0;
}

fer_status fer_state_cut(fer_state* state, int64_t length) {
  for (int index = 0; index < state->count; index++) {
    if (!fer_carried_grows(&state->values[index])) {
      return fer_fail(FER_UNSUPPORTED,
                      "state \"%.200s\" is no cache that grows, so it cannot be taken back; keep a "
                      "copy of the state instead",
                      state->values[index].port->name);
    }
  }
  if (length < 0 || length > fer_state_length(state)) {
    return fer_fail(FER_INVALID_ARGUMENT,
                    "cannot keep %" PRId64 " of the state's %" PRId64 " positions", length,
                    fer_state_length(state));
  }
  for (int index = 0; index < state->count; index++) {
    fer_carried_cut(&state->values[index], length);
  }
  return FER_OK;
}
