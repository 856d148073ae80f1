/* A job's pieces are dealt out as one share a thread, so that a thread tends to meet the same data
 * from job to job. A thread that has finished its share takes from the others'. The caller waits
 * only for workers that have joined the job, never for one that is asleep or descheduled. */
#include "core/base/threads.h"

#include "core/base/checked.h"
#include "core/base/machine.h"
#include "core/base/platform.h"

enum {
  SMALLEST_PIECE_COST = 12 << 10, /* about what handing a piece to another core costs */
  PIECES_PER_THREAD = 4,
  SPINS_PER_CHECK = 128,
  SPIN_NANOSECONDS = 400000,
  GATE_OPEN = 1 << 30,
};

typedef struct job {
  fer_task task;
  void* context;
  int64_t count;
  int64_t piece_size;
} job;

typedef struct member {
  _Alignas(FER_ALIGNMENT) _Atomic int64_t next; /* the share is the pieces in [next, end) */
  int64_t end;
  fer_threads* threads;
  fer_thread thread;
} member;

struct fer_threads {
  fer_object object;
  int count;
  int started;         /* members that are running, the calling thread included */
  unsigned generation; /* of the process in which they were started */
  atomic_uint busy;    /* 0, or 1 plus the generation of the process that has a job here */
  fer_mutex lock;
  fer_condition wake;

  _Alignas(FER_ALIGNMENT) atomic_uint job_number;
  atomic_int gate; /* GATE_OPEN, plus the number of workers inside the job */
  atomic_int sleepers;
  atomic_int callers_cpu;
  atomic_bool stopping;
  job current;

  member members[];
};

static void relax(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

static void work(fer_threads* threads, int worker) {
  const job current = threads->current;
  for (int turn = 0; turn < threads->count; turn++) {
    member* share = &threads->members[(worker + turn) % threads->count];
    while (atomic_load_explicit(&share->next, memory_order_relaxed) < share->end) {
      const int64_t piece = atomic_fetch_add_explicit(&share->next, 1, memory_order_relaxed);
      if (piece < share->end) {
        const int64_t begin = piece * current.piece_size;
        current.task(current.context, begin, fer_min(begin + current.piece_size, current.count),
                     worker);
      }
    }
  }
}

/* On a busy machine a worker can land on the caller's CPU, where its spinning would halt the run.
 */
static void make_way(const fer_threads* threads) {
  const int cpu = atomic_load_explicit(&threads->callers_cpu, memory_order_relaxed);
  if (cpu >= 0 && cpu == fer_current_cpu()) {
    fer_thread_yield();
  }
}

static bool spin_for_job(fer_threads* threads, unsigned last_job) {
  const int64_t deadline = fer_now() + SPIN_NANOSECONDS;
  do {
    make_way(threads);
    for (int spin = 0; spin < SPINS_PER_CHECK; spin++) {
      if (atomic_load_explicit(&threads->job_number, memory_order_acquire) != last_job) {
        return true;
      }
      relax();
    }
  } while (fer_now() < deadline);
  return false;
}

static void sleep_for_job(fer_threads* threads, unsigned last_job) {
  fer_mutex_lock(&threads->lock);
  atomic_fetch_add(&threads->sleepers, 1);
  while (atomic_load(&threads->job_number) == last_job) {
    fer_condition_wait(&threads->wake, &threads->lock);
  }
  atomic_fetch_sub(&threads->sleepers, 1);
  fer_mutex_unlock(&threads->lock);
}

static bool join_job(fer_threads* threads) {
  int gate = atomic_load(&threads->gate);
  while ((gate & GATE_OPEN) != 0) {
    if (atomic_compare_exchange_weak(&threads->gate, &gate, gate + 1)) {
      return true;
    }
  }
  return false;
}

static void* worker_main(void* argument) {
  const member* self = argument;
  fer_threads* threads = self->threads;
  for (;;) {
    const unsigned last_job = atomic_load(&threads->job_number);
    if (atomic_load(&threads->stopping)) {
      return NULL;
    }
    if (join_job(threads)) {
      work(threads, (int)(self - threads->members));
      atomic_fetch_sub(&threads->gate, 1);
    }
    if (!spin_for_job(threads, last_job)) {
      sleep_for_job(threads, last_job);
    }
  }
}

static void announce(fer_threads* threads) {
  atomic_fetch_add(&threads->job_number, 1);
  if (atomic_load(&threads->sleepers) > 0) {
    fer_mutex_lock(&threads->lock);
    fer_condition_wake_all(&threads->wake);
    fer_mutex_unlock(&threads->lock);
  }
}

/* Starts from no workers: at creation, and in the child of a fork, where the old ones are gone. */
static void forget_workers(fer_threads* threads) {
  threads->started = 1;
  threads->generation = fer_process_generation();
  atomic_store(&threads->sleepers, 0);
  atomic_store(&threads->gate, 0);
  fer_mutex_init(&threads->lock);
  fer_condition_init(&threads->wake);
}

/* A worker that the system refuses is tried again at the next job; its share is taken meanwhile. */
static void start_workers(fer_threads* threads) {
  if (threads->generation != fer_process_generation()) {
    forget_workers(threads);
  }
  while (threads->started < threads->count) {
    member* next = &threads->members[threads->started];
    next->threads = threads;
    if (fer_thread_start(worker_main, next, &next->thread) != FER_OK) {
      return;
    }
    threads->started++;
  }
}

static void wait_for_workers(fer_threads* threads) {
  atomic_fetch_and(&threads->gate, ~GATE_OPEN);
  for (unsigned spin = 1; atomic_load_explicit(&threads->gate, memory_order_acquire) != 0; spin++) {
    relax();
    if (spin % (16 * SPINS_PER_CHECK) == 0) {
      fer_thread_yield();
    }
  }
}

/* A job that was running at a fork does not count in the child. */
static bool claim(fer_threads* threads) {
  const unsigned mark = fer_process_generation() + 1;
  return atomic_exchange(&threads->busy, mark) != mark;
}

/* Returns false, having done nothing, if the work cannot be shared. */
static bool share_out(fer_threads* threads, const job* next) {
  const int64_t pieces = fer_divide_up(next->count, next->piece_size);
  if (fer_threads_count(threads) == 1 || pieces < 2 || !claim(threads)) {
    return false;
  }
  start_workers(threads);
  threads->current = *next;
  atomic_store_explicit(&threads->callers_cpu, fer_current_cpu(), memory_order_relaxed);
  for (int index = 0; index < threads->count; index++) {
    member* share = &threads->members[index];
    atomic_store_explicit(&share->next, fer_divide_up(pieces * index, threads->count),
                          memory_order_relaxed);
    share->end = fer_divide_up(pieces * (index + 1), threads->count);
  }
  atomic_store_explicit(&threads->gate, GATE_OPEN, memory_order_release);
  announce(threads);
  work(threads, 0);
  wait_for_workers(threads);
  atomic_store_explicit(&threads->busy, 0, memory_order_release);
  return true;
}

void fer_threads_split(fer_threads* threads, int64_t count, int64_t item_cost, fer_task task,
                       void* context) {
  if (count <= 0) {
    return;
  }
  int64_t cost = 0;
  if (!fer_checked_multiply(count, item_cost, &cost)) {
    cost = INT64_MAX;
  }
  const int64_t thread_count = fer_threads_count(threads);
  int64_t pieces = fer_min(cost / SMALLEST_PIECE_COST, thread_count * PIECES_PER_THREAD);
  if (pieces > thread_count) {
    pieces -= pieces % thread_count;
  }
  if (pieces < 2 ||
      !share_out(threads, &(job){task, context, count, fer_divide_up(count, pieces)})) {
    task(context, 0, count, 0);
  }
}

void fer_threads_each(fer_threads* threads, int64_t count, fer_task task, void* context) {
  if (count > 0 && !share_out(threads, &(job){task, context, count, 1})) {
    for (int64_t item = 0; item < count; item++) {
      task(context, item, item + 1, 0);
    }
  }
}

int fer_threads_count(const fer_threads* threads) { return threads != NULL ? threads->count : 1; }

static void destroy_threads(void* self) {
  fer_threads* threads = self;
  if (threads->generation != fer_process_generation()) {
    forget_workers(threads);
  }
  atomic_store(&threads->stopping, true);
  announce(threads);
  for (int index = 1; index < threads->started; index++) {
    fer_thread_join(threads->members[index].thread);
  }
  fer_condition_destroy(&threads->wake);
  fer_mutex_destroy(&threads->lock);
  fer_free(threads);
}

fer_status fer_threads_new(fer_pool* pool, int count, fer_threads** out_threads) {
  if (count < 1 || count > FER_MAX_THREADS) {
    return fer_fail(FER_INVALID_ARGUMENT, "the number of threads must be from 1 to %d, not %d",
                    FER_MAX_THREADS, count);
  }
  fer_threads* threads = NULL;
  FER_TRY(fer_allocate(pool, sizeof *threads + ((size_t)count * sizeof(member)), FER_FOR_GRAPH,
                       (void*)&threads));
  fer_object_init(&threads->object, destroy_threads);
  threads->count = count;
  forget_workers(threads);
  *out_threads = threads;
  return FER_OK;
}
