/* Usage: calls MODEL THREADS DIMENSION... It does from C what Calls.java does. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "ferrule.h"

enum { MOST_CALLS = 1 << 20, MOST_DIMENSIONS = 16, MOST_RESULTS = 1 << 16 };

static int64_t shape[MOST_DIMENSIONS];
static uint64_t rank;
static float* input;
static uint64_t input_count = 1;
static float results[MOST_RESULTS];

static void check(fer_status status) {
  if (status != FER_OK) {
    fprintf(stderr, "%s\n", fer_error_get_message());
    exit(EXIT_FAILURE);
  }
}

static int64_t nanoseconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (time.tv_sec * 1000000000LL) + time.tv_nsec;
}

static void call(fer_run* run) {
  fer_tensor* x = NULL;
  fer_tensor* y = NULL;
  fer_tensor_info info = {.struct_size = sizeof(info)};
  void* data = NULL;
  check(fer_tensor_wrap(NULL, FER_DTYPE_FLOAT32, shape, rank, NULL, input,
                        input_count * sizeof(float), 0, 1, NULL, NULL, &x));
  check(fer_run_bind_input(run, 0, x));
  check(fer_run_execute(run));
  check(fer_run_get_output(run, 0, &y));
  check(fer_tensor_get_info(y, &info));
  check(fer_tensor_map(y, 0, &data));
  memcpy(results, data, info.size < sizeof(results) ? info.size : sizeof(results));
  check(fer_tensor_unmap(y));
  fer_tensor_release(y);
  fer_tensor_release(x);
}

static int compare(const void* left, const void* right) {
  const int64_t difference = *(const int64_t*)left - *(const int64_t*)right;
  return (difference > 0) - (difference < 0);
}

static void take_turn(fer_run* run, double seconds) {
  static int64_t times[MOST_CALLS];
  int64_t now = nanoseconds();
  const int64_t end = now + (int64_t)(seconds * 1e9);
  size_t count = 0;
  do {
    const int64_t start = now;
    call(run);
    now = nanoseconds();
    times[count++] = now - start;
  } while (now < end && count < MOST_CALLS);
  qsort(times, count, sizeof(*times), compare);
  double sum = 0;
  for (int index = 0; index < MOST_RESULTS; index++) {
    sum += fabsf(results[index]);
  }
  printf("%lld %g\n", (long long)times[count / 2], sum);
  fflush(stdout);
}

int main(int argc, char** argv) {
  for (int index = 3; index < argc && rank < MOST_DIMENSIONS; index++) {
    shape[rank] = strtoll(argv[index], NULL, 10);
    input_count *= (uint64_t)shape[rank++];
  }
  input = malloc(input_count * sizeof(float));
  if (argc < 3 || input == NULL) {
    return EXIT_FAILURE;
  }
  for (uint64_t index = 0; index < input_count; index++) {
    input[index] = (float)(index % 7) - 2;
  }
  fer_options* options = NULL;
  fer_model* model = NULL;
  fer_session* session = NULL;
  fer_run* run = NULL;
  check(fer_options_create(&options));
  check(fer_options_set_threads(options, (int32_t)strtol(argv[2], NULL, 10)));
  check(fer_model_load_file(argv[1], options, &model));
  check(fer_session_create(model, options, &session));
  check(fer_run_create(session, &run));
  char line[64];
  while (fgets(line, sizeof(line), stdin) != NULL) {
    take_turn(run, strtod(line, NULL));
  }
  return EXIT_SUCCESS;
}
