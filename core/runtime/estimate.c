/* Memory estimates, and reservations for bounds. */
#include "core/base/checked.h"
#include "core/runtime/rehearsal.h"
#include "core/runtime/run_state.h"

/* What a rehearsal does not see: the run object, and the tensor objects around the inputs. */
static int64_t run_overhead(const fer_session* session) {
  enum { RUN_BYTES = 8 << 10 };
  const fer_document* document = &fer_session_model(session)->document;
  const int64_t ports = document->required_input_count + document->output_count;
  return RUN_BYTES + ((int64_t)sizeof(void*) * document->input_count) +
         (ports * (int64_t)fer_tensor_allocation_size(FER_ALIGNMENT));
}

static bool is_on_host(const fer_session* session) {
  return session->usual.program->sites.count == 1;
}

/* Follows one piece of work with another. */
static void append(fer_meter* total, const fer_meter* next) {
  total->peak = fer_max(total->peak, total->held + next->peak);
  total->held += next->held;
  for (int purpose = 0; purpose < FER_PURPOSE_COUNT; purpose++) {
    total->held_for[purpose] += next->held_for[purpose];
  }
}

fer_status fer_session_estimate_memory(fer_session* session, const fer_input_shape_entry* shapes,
                                       size_t shape_count, fer_memory_estimate* out_estimate) {
  fer_rehearsal rehearsal;
  const fer_scenario scenario = {.shapes = shapes, .shape_count = shape_count};
  FER_TRY(fer_rehearse(session, &scenario, NULL, &rehearsal));
  const fer_model* model = fer_session_model(session);
  const int64_t overhead = run_overhead(session);
  fer_meter sum = {0};
  if (model->pool == session->pool) {
    append(&sum, &model->footprint);
  }
  append(&sum, &session->footprint);
  append(&sum, &session->usual.program->footprint);
  append(&sum, &rehearsal.meter);
  const int64_t* held = sum.held_for;
  *out_estimate = (fer_memory_estimate){
      .graph = (uint64_t)(held[FER_FOR_GRAPH] + held[FER_FOR_PLANS] + overhead),
      .weights = (uint64_t)(held[FER_FOR_WEIGHTS] + held[FER_FOR_PACKED_WEIGHTS]),
      .mapped = (uint64_t)model->footprint.mapped,
      .activations = (uint64_t)(held[FER_FOR_ACTIVATIONS] + rehearsal.tensor_peak),
      .scratch = rehearsal.scratch_size,
      .total = (uint64_t)(sum.peak + overhead),
      .largest_live_set = rehearsal.largest_live_set + (uint64_t)rehearsal.tensor_peak,
      .complete = rehearsal.complete,
  };
  return FER_OK;
}

void fer_raise_need_to_whole_run(const fer_run* run, const fer_workspace* workspace) {
  const fer_error error = *fer_error_current();
  const fer_scenario scenario = {
      .inputs = run->inputs, .requests = run->requests, .program = workspace->program};
  fer_shortage shortage = error.shortage;
  fer_rehearsal rehearsal = {0};
  /* One that fails half way still gives a floor. A reservation would be counted twice. */
  if (shortage.limit != 0 && run->session->reservation == NULL && is_on_host(run->session)) {
    fer_rehearse(run->session, &scenario, NULL, &rehearsal);
  }
  const uint64_t others = fer_pool_get_stats(workspace->pool).in_use - workspace->arena.total;
  *fer_error_current() = error;
  shortage.needed = others + (uint64_t)rehearsal.meter.peak;
  if (rehearsal.meter.peak > 0 && shortage.needed > error.shortage.needed) {
    fer_fail_at_limit(&shortage);
  }
}

fer_status fer_session_reserve(fer_session* session, const fer_input_shape_entry* bounds,
                               size_t bound_count) {
  enum { MARGIN_DIVISOR = 16, MARGIN_BYTES = 64 << 10 };
  if (!is_on_host(session)) {
    return fer_fail(FER_UNSUPPORTED,
                    "memory can be reserved for bounds only by a session that runs on the CPU "
                    "alone; on a GPU, set a limit");
  }
  if (fer_session_carries(session)->count > 0) {
    return fer_fail(
        FER_UNSUPPORTED,
        "a session with a state cannot have bounds; give each state a capacity instead");
  }
  fer_rehearsal rehearsal;
  const fer_scenario scenario = {.shapes = bounds, .shape_count = bound_count};
  FER_TRY(fer_rehearse(session, &scenario, NULL, &rehearsal));
  if (!rehearsal.complete) {
    return fer_fail(FER_UNSUPPORTED,
                    "memory cannot be reserved for bounds, since some shapes in this model depend "
                    "on the contents of its inputs; set a memory limit instead");
  }
  /* The caller may still hold one run's outputs during the next. The margin is for smaller shapes,
   * whose kernels can pad their weights or scratch differently. */
  const int64_t need = rehearsal.meter.peak + rehearsal.tensor_peak + run_overhead(session);
  FER_TRY(fer_reservation_new(session->pool,
                              (size_t)(need + (need / MARGIN_DIVISOR) + MARGIN_BYTES),
                              &session->reservation));
  fer_reservation* outer = fer_reservation_draw_on(session->reservation);
  fer_workspace* workspace = NULL;
  fer_status status = fer_session_take_workspace(session, session->usual.program->form, &workspace);
  if (status == FER_OK) {
    status = fer_rehearse(session, &scenario, workspace, &rehearsal);
    workspace->has_run = true;
    fer_session_return_workspace(session, workspace);
  }
  fer_reservation_draw_on(outer);
  return status;
}
