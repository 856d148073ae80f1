/* Starting, awaiting and cancelling a run. */
#include "core/base/checked.h"
#include "core/runtime/run_state.h"

fer_status fer_run_settle(fer_run* run, int64_t timeout) {
  fer_mutex_lock(&run->lock);
  fer_deferral queued = run->queued;
  fer_status status = FER_OK;
  if (queued.workspace != NULL) {
    status =
        queued.site.device->backend->accelerator->await_plan(queued.plan, queued.room, timeout);
  }
  const bool has_ended = queued.workspace != NULL && status != FER_TIMED_OUT;
  if (has_ended) {
    run->queued = (fer_deferral){0};
  }
  if (has_ended && status != FER_OK) {
    *run->outcome = *fer_error_current();
  }
  fer_mutex_unlock(&run->lock);
  if (has_ended) {
    fer_deferral_forget(&queued);
    fer_session_return_workspace(run->session, queued.workspace);
  }
  return status;
}

static fer_status take_off(fer_run* run) {
  FER_TRY(fer_run_require_idle(run));
  if (run->queued.workspace != NULL) {
    /* An error of the last queued run that nobody waited for is not lost. */
    const fer_status status = fer_run_settle(run, -1);
    if (status != FER_OK) {
      return fer_fail_within(status, "the run that was queued before");
    }
  }
  atomic_store_explicit(&run->control.cancelled, false, memory_order_relaxed);
  atomic_store_explicit(&run->in_flight, true, memory_order_release);
  return FER_OK;
}

fer_status fer_run_now(fer_run* run) {
  FER_TRY(take_off(run));
  const fer_status status = fer_run_perform(run, NULL);
  atomic_store_explicit(&run->in_flight, false, memory_order_release);
  return status;
}

static void* fly(void* argument) {
  fer_run* run = argument;
  void (*on_done)(void*) = run->on_done;
  void* context = run->on_done_context;
  const fer_status status = fer_run_perform(run, NULL);
  fer_mutex_lock(&run->lock);
  *run->outcome = *fer_error_current();
  run->outcome->status = status;
  atomic_store_explicit(&run->in_flight, false, memory_order_release);
  fer_condition_wake_all(&run->done);
  fer_mutex_unlock(&run->lock);
  if (on_done != NULL) {
    on_done(context);
  }
  fer_release(run);
  return NULL;
}

static fer_status prepare_outcome(fer_run* run) {
  FER_TRY(fer_run_require_idle(run));
  if (run->outcome == NULL) {
    fer_reservation* outer = fer_reservation_draw_on(run->session->reservation);
    const fer_status status = fer_arena_new(&run->arena, 1, &run->outcome);
    fer_reservation_draw_on(outer);
    FER_TRY(status);
  }
  return FER_OK;
}

static fer_status find_only_site(const fer_session* session, const fer_backend* backend,
                                 fer_site* out_site) {
  int count = 0;
  for (size_t index = 0; index < fer_session_site_count(session); index++) {
    if (fer_session_site_at(session, index).device->backend == backend) {
      *out_site = fer_session_site_at(session, index);
      count++;
    }
  }
  if (count != 1) {
    return fer_fail(FER_INVALID_ARGUMENT,
                    "to be queued, a run's session must use one %s device, and this one uses %d",
                    backend->name, count);
  }
  return FER_OK;
}

fer_status fer_run_enqueue(fer_run* run, const fer_backend* backend, void* sync) {
  fer_deferral deferral = {.sync = sync};
  FER_TRY(find_only_site(run->session, backend, &deferral.site));
  FER_TRY(prepare_outcome(run));
  FER_TRY(take_off(run));
  const fer_status status = fer_run_perform(run, &deferral);
  fer_mutex_lock(&run->lock);
  if (status == FER_OK) {
    run->queued = deferral;
  } else {
    *run->outcome = *fer_error_current();
  }
  run->outcome->status = status;
  run->generation = fer_process_generation();
  atomic_store_explicit(&run->in_flight, false, memory_order_release);
  fer_condition_wake_all(&run->done);
  fer_mutex_unlock(&run->lock);
  return status;
}

fer_status fer_run_start(fer_run* run, void (*on_done)(void* context), void* context) {
  FER_TRY(prepare_outcome(run));
  FER_TRY(take_off(run));
  run->on_done = on_done;
  run->on_done_context = context;
  run->generation = fer_process_generation();
  fer_thread thread;
  const fer_status status = fer_thread_start(fly, fer_retain(run), &thread);
  if (status != FER_OK) {
    *run->outcome = *fer_error_current();
    atomic_store(&run->in_flight, false);
    fer_release(run);
    return status;
  }
  fer_thread_detach(thread);
  return FER_OK;
}

static bool wait_for_landing(fer_run* run, int64_t timeout) {
  int64_t deadline = 0;
  const bool expires = timeout >= 0 && fer_checked_add(fer_now(), timeout, &deadline);
  bool in_time = true;
  fer_mutex_lock(&run->lock);
  while (atomic_load(&run->in_flight) && in_time) {
    if (expires) {
      in_time = timeout > 0 && fer_condition_wait_until(&run->done, &run->lock, deadline);
    } else {
      fer_condition_wait(&run->done, &run->lock);
    }
  }
  const bool landed = !atomic_load(&run->in_flight);
  fer_mutex_unlock(&run->lock);
  return landed;
}

fer_status fer_run_await(fer_run* run, int64_t timeout) {
  if (run->outcome == NULL) {
    return fer_fail(FER_INVALID_ARGUMENT, "the run has not been submitted");
  }
  if (run->generation != fer_process_generation() && atomic_load(&run->in_flight)) {
    return fer_fail(FER_CANCELLED, "the run was in flight when the process forked");
  }
  if (!wait_for_landing(run, timeout)) {
    return fer_fail(FER_TIMED_OUT, "the run is still in flight");
  }
  FER_TRY(fer_run_settle(run, timeout));
  if (run->outcome->status != FER_OK) {
    *fer_error_current() = *run->outcome;
  }
  return run->outcome->status;
}

void fer_run_request_cancel(fer_run* run) { atomic_store(&run->control.cancelled, true); }
