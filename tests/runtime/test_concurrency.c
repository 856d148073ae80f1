/* Sessions, runs and allocators that are used from many threads at once. */
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/object.h"
#include "core/base/platform.h"
#include "tests/support/check.h"
#include "tests/support/image_model.h"
#include "tests/support/watched_allocator.h"

enum { THREAD_COUNT = 4, ROUNDS = 12, LARGEST_IMAGE = 40 };

typedef struct stage {
  allocator_watch watch;
  int64_t pool_size; /* what the allocator takes for itself */
  fer_allocator* allocator;
  fer_options* options;
  fer_model* model;
  fer_session* session;
  atomic_int turn;
  atomic_int successes;
  atomic_bool stop;
} stage;

static void set_up(stage* self) {
  CHECK_EQUAL(watched_allocator_create(&self->watch, 0, &self->allocator), FER_OK);
  self->pool_size = self->watch.held;
  CHECK_EQUAL(fer_options_create(&self->options), FER_OK);
  CHECK_EQUAL(fer_options_add_allocator(self->options, self->allocator), FER_OK);
  CHECK_EQUAL(fer_options_set_threads(self->options, 2), FER_OK);
  self->model = image_model_load(self->options);
  CHECK_EQUAL(fer_session_create(self->model, self->options, &self->session), FER_OK);
}

static void tear_down(stage* self) {
  fer_allocator_release(self->allocator);
  fer_model_release(self->model);
  fer_options_release(self->options);
  fer_session_release(self->session);
  CHECK_EQUAL(self->watch.held, 0);
}

static fer_thread start(void* (*work)(void*), void* argument) {
  fer_thread thread;
  CHECK_EQUAL(fer_thread_start(work, argument, &thread), FER_OK);
  return thread;
}

static void on_all_threads(void* (*work)(void*), stage* self) {
  fer_thread threads[THREAD_COUNT];
  for (int index = 0; index < THREAD_COUNT; index++) {
    threads[index] = start(work, self);
  }
  for (int index = 0; index < THREAD_COUNT; index++) {
    fer_thread_join(threads[index]);
  }
}

static fer_status run_image(fer_session* session, int size) {
  fer_run* run = NULL;
  FER_TRY(fer_run_create(session, &run));
  const fer_status status = image_run(run, size);
  fer_run_release(run);
  return status;
}

static int next_size(stage* self) { return LARGEST_IMAGE - (8 * (self->turn++ % 5)); }

static void tally(stage* self, fer_status status) {
  CHECK(status == FER_OK || status == FER_OUT_OF_MEMORY);
  self->successes += status == FER_OK;
}

static void* run_shared_session(void* argument) {
  stage* self = argument;
  for (int round = 0; round < ROUNDS; round++) {
    tally(self, run_image(self->session, next_size(self)));
  }
  return NULL;
}

static void* run_own_sessions(void* argument) {
  stage* self = argument;
  for (int round = 0; round < ROUNDS; round++) {
    fer_session* session = NULL;
    const fer_status status = fer_session_create(self->model, self->options, &session);
    tally(self, status == FER_OK ? run_image(session, next_size(self)) : status);
    fer_session_release(session);
  }
  return NULL;
}

static void* keep_trimming(void* argument) {
  stage* self = argument;
  while (!self->stop) {
    CHECK_EQUAL(fer_allocator_trim(self->allocator), FER_OK);
    CHECK_EQUAL(fer_session_trim(self->session), FER_OK);
    fer_thread_yield();
  }
  return NULL;
}

static void trimming_never_fails_a_run(void) {
  stage self = {0};
  set_up(&self);
  const fer_thread trimmer = start(keep_trimming, &self);
  on_all_threads(run_shared_session, &self);
  on_all_threads(run_own_sessions, &self);
  self.stop = true;
  fer_thread_join(trimmer);
  CHECK_EQUAL(self.successes, 2 * THREAD_COUNT * ROUNDS);
  tear_down(&self);
}

/* Sets a limit that one run of the largest image fits into, and two do not. */
static uint64_t limit_to_one_run(stage* self) {
  CHECK_EQUAL(run_image(self->session, LARGEST_IMAGE), FER_OK);
  const uint64_t limit = stats_of(self->allocator).peak * 5 / 4;
  CHECK_EQUAL(fer_allocator_set_limit(self->allocator, limit), FER_OK);
  self->watch.peak = self->watch.held;
  return limit;
}

static void the_source_never_holds_more_than_the_limit(void) {
  stage self = {0};
  set_up(&self);
  const uint64_t limit = limit_to_one_run(&self);
  on_all_threads(run_own_sessions, &self);
  on_all_threads(run_shared_session, &self);
  CHECK(self.successes > 0);
  CHECK(self.watch.peak - self.pool_size <= (int64_t)limit);
  CHECK(stats_of(self.allocator).peak <= limit);
  CHECK_EQUAL(run_image(self.session, LARGEST_IMAGE), FER_OK);
  tear_down(&self);
}

static void* keep_changing_the_limit(void* argument) {
  stage* self = argument;
  const uint64_t usual = stats_of(self->allocator).limit;
  for (uint64_t step = 0; !self->stop; step++) {
    const fer_status status = fer_allocator_set_limit(self->allocator, usual * (step % 5) / 2);
    const fer_allocator_stats stats = stats_of(self->allocator);
    CHECK(status == FER_OK || status == FER_OUT_OF_MEMORY);
    CHECK(stats.limit == 0 || (stats.in_use <= stats.limit && stats.peak <= stats.limit));
    fer_thread_yield();
  }
  CHECK_EQUAL(fer_allocator_set_limit(self->allocator, 0), FER_OK);
  return NULL;
}

static void the_limit_can_change_during_runs(void) {
  stage self = {0};
  set_up(&self);
  limit_to_one_run(&self);
  const fer_thread changer = start(keep_changing_the_limit, &self);
  on_all_threads(run_shared_session, &self);
  self.stop = true;
  fer_thread_join(changer);
  CHECK_EQUAL(run_image(self.session, LARGEST_IMAGE), FER_OK);
  tear_down(&self);
}

static fer_session* create_bounded(const stage* self) {
  fer_shapes* bounds = NULL;
  fer_session* session = NULL;
  const int64_t shape[] = {1, 16, LARGEST_IMAGE, LARGEST_IMAGE};
  CHECK_EQUAL(fer_shapes_create(&bounds), FER_OK);
  CHECK_EQUAL(fer_shapes_set(bounds, "x", shape, 4), FER_OK);
  CHECK_EQUAL(fer_options_set_bounds(self->options, bounds), FER_OK);
  CHECK_EQUAL(fer_session_create(self->model, self->options, &session), FER_OK);
  fer_shapes_release(bounds);
  return session;
}

static void a_reservation_holds_while_others_compete(void) {
  stage self = {0};
  set_up(&self);
  fer_session* bounded = create_bounded(&self);
  limit_to_one_run(&self);
  const fer_thread rivals[] = {start(run_shared_session, &self), start(run_shared_session, &self),
                               start(keep_trimming, &self)};
  for (int size = 5; size <= LARGEST_IMAGE; size++) {
    CHECK_EQUAL(run_image(bounded, size), FER_OK);
  }
  self.stop = true;
  for (size_t index = 0; index < FER_COUNT_OF(rivals); index++) {
    fer_thread_join(rivals[index]);
  }
  fer_session_release(bounded);
  tear_down(&self);
}

static void* cancel(void* run) {
  CHECK_EQUAL(fer_run_cancel(run), FER_OK);
  return NULL;
}

static void a_cancelled_run_ends_either_way_and_can_be_reused(void) {
  stage self = {0};
  set_up(&self);
  fer_run* run = NULL;
  CHECK_EQUAL(fer_run_create(self.session, &run), FER_OK);
  for (int round = 0; round < ROUNDS; round++) {
    const int size = next_size(&self);
    image_bind(run, size);
    CHECK_EQUAL(fer_run_submit(run), FER_OK);
    const fer_thread canceller = start(cancel, run);
    const fer_status status = fer_run_wait(run, -1);
    fer_thread_join(canceller);
    if (status != FER_CANCELLED) {
      CHECK_EQUAL(status, FER_OK);
      image_check(run, size);
    }
    CHECK_EQUAL(image_run(run, size), FER_OK);
  }
  fer_run_release(run);
  fer_allocator_release(self.allocator);
  fer_model_release(self.model);
  fer_options_release(self.options);
  fer_session_release(self.session);
  /* The thread of a submitted run may be the last to let go. */
  while (self.watch.held != 0) {
    fer_thread_yield();
  }
}

static void* release(void* handle) {
  fer_release(handle);
  return NULL;
}

static void handles_are_released_in_any_order_from_any_thread(void) {
  enum { HANDLE_COUNT = 6 };
  for (int first = 0; first < 2 * HANDLE_COUNT; first++) {
    stage self = {0};
    set_up(&self);
    fer_run* run = NULL;
    fer_tensor* output = NULL;
    CHECK_EQUAL(fer_run_create(self.session, &run), FER_OK);
    CHECK_EQUAL(image_run(run, 8), FER_OK);
    CHECK_EQUAL(fer_run_get_output(run, 0, &output), FER_OK);
    CHECK_EQUAL(fer_run_submit(run), FER_OK);
    void* handles[] = {self.allocator, self.options, self.model, self.session, run, output};
    fer_thread threads[HANDLE_COUNT];
    for (int index = 0; index < HANDLE_COUNT; index++) {
      const int step = first < HANDLE_COUNT ? index : HANDLE_COUNT - index;
      threads[index] = start(release, handles[(first + step) % HANDLE_COUNT]);
    }
    for (int index = 0; index < HANDLE_COUNT; index++) {
      fer_thread_join(threads[index]);
    }
    while (self.watch.held != 0) {
      fer_thread_yield();
    }
  }
}

static void* keep_running(void* argument) {
  stage* self = argument;
  fer_run* run = NULL;
  CHECK_EQUAL(fer_run_create(self->session, &run), FER_OK);
  while (!self->stop) {
    CHECK_EQUAL(image_run(run, LARGEST_IMAGE), FER_OK);
    self->successes++;
  }
  fer_run_release(run);
  return NULL;
}

static void* keep_locking(void* argument) {
  stage* self = argument;
  while (!self->stop) {
    stats_of(self->allocator);
  }
  return NULL;
}

static void a_child_runs_though_other_threads_were_inside(void) {
  stage self = {0};
  set_up(&self);
  const fer_thread threads[] = {start(keep_running, &self), start(keep_locking, &self)};
  while (self.successes == 0) {
    fer_thread_yield();
  }
  for (int round = 0; round < 2 * ROUNDS; round++) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      _exit(run_image(self.session, LARGEST_IMAGE) | fer_allocator_trim(self.allocator));
    }
    int outcome = 0;
    CHECK_EQUAL(waitpid(child, &outcome, 0), child);
    CHECK_EQUAL(outcome, 0);
  }
  self.stop = true;
  fer_thread_join(threads[0]);
  fer_thread_join(threads[1]);
  tear_down(&self);
}

int main(void) {
  RUN(trimming_never_fails_a_run);
  RUN(the_source_never_holds_more_than_the_limit);
  RUN(the_limit_can_change_during_runs);
  RUN(a_reservation_holds_while_others_compete);
  RUN(a_cancelled_run_ends_either_way_and_can_be_reused);
  RUN(handles_are_released_in_any_order_from_any_thread);
  /* Neither the sanitizers' own runtimes nor qemu survive a fork beside running threads. */
  if (!(FER_SANITIZED | FER_EMULATED)) {
    RUN(a_child_runs_though_other_threads_were_inside);
  }
  return 0;
}
