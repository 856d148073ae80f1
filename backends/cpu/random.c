/* Random numbers. A draw is a hash of the run's key and the element's position, so a seed gives
 * the same values on any number of threads. Each run of a node takes a new key. */
#include "core/ops/random.h"

#include <math.h>
#include <string.h>

#include "backends/cpu/elements.h"
#include "backends/cpu/families.h"
#include "core/base/platform.h"

#define GOLDEN_STEP UINT64_C(0x9E3779B97F4A7C15)

typedef struct generator {
  bool seeded;
  uint64_t seed;
  atomic_uint* runs; /* the one thing that threads change */
} generator;

typedef struct job {
  fer_call* call;
  uint64_t key;
} job;

static fer_status generator_create(const fer_node* node, fer_arena* arena, void* state) {
  generator* generator = state;
  const fer_attribute* seed = fer_node_attribute(node, "seed");
  generator->seeded = seed != NULL;
  if (seed != NULL && seed->kind == FER_ATTRIBUTE_FLOAT) {
    uint32_t bits = 0;
    memcpy(&bits, seed->floats, sizeof(bits));
    generator->seed = bits;
  } else {
    generator->seed = (uint64_t)fer_node_integer(node, "seed", 0);
  }
  return fer_arena_new(arena, 1, &generator->runs);
}

/* The output function of SplitMix64. */
static uint64_t mix(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
  bits = (bits ^ (bits >> 27)) * UINT64_C(0x94D049BB133111EB);
  return bits ^ (bits >> 31);
}

/* A seeded node's first key is its seed. The clock sets forked processes apart. */
static uint64_t next_key(const fer_call* call) {
  const generator* generator = call->state;
  const uint64_t run = mix(atomic_fetch_add(generator->runs, 1) * GOLDEN_STEP);
  if (generator->seeded) {
    return generator->seed ^ run;
  }
  return mix((uint64_t)fer_now()) ^ mix((uintptr_t)generator) ^ run;
}

/* Uniform in [0, 1), on a grid of 2^-`bits`. */
static double draw(const job* job, int64_t position, int bits) {
  const uint64_t value = mix(job->key + ((uint64_t)position * GOLDEN_STEP));
  return (double)(int64_t)(value >> (64 - bits)) / (double)((int64_t)1 << bits);
}

static fer_status run_job(fer_call* call, int64_t count, int64_t cost, fer_task task) {
  job job = {.call = call, .key = mix(next_key(call) + GOLDEN_STEP)};
  fer_threads_split(call->threads, count, cost, task, &job);
  return FER_OK;
}

/* The Box-Muller transform, which gives two values at a time. */
static void normal_task(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const job* job = context;
  const fer_operand* output = &job->call->outputs[0];
  const double mean = fer_node_float(job->call->node, "mean", 0);
  const double scale = fer_node_float(job->call->node, "scale", 1);
  for (int64_t i = 2 * begin; i < 2 * end; i += 2) {
    const double radius = scale * sqrt(-2 * log(1 - draw(job, i, 53)));
    const double angle = 2 * M_PI * draw(job, i + 1, 53);
    const bool wide = output->dtype == FER_FLOAT64;
    const double cosine = wide ? cos(angle) : cosf((float)angle);
    const double sine = wide ? sin(angle) : sinf((float)angle);
    fer_set_element(output, i, mean + (radius * cosine));
    if (i + 1 < output->count) {
      fer_set_element(output, i + 1, mean + (radius * sine));
    }
  }
}

static fer_status normal_run(fer_call* call) {
  return run_job(call, (call->outputs[0].count + 1) / 2, 100, normal_task);
}

static void uniform_task(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const job* job = context;
  const fer_operand* output = &job->call->outputs[0];
  const double low = fer_node_float(job->call->node, "low", 0);
  const double high = fer_node_float(job->call->node, "high", 1);
  /* A finer grid than the type's own would round some fractions up to 1. */
  const int bits = fer_dtype_significant_bits(output->dtype);
  for (int64_t i = begin; i < end; i++) {
    fer_set_element(output, i, low + ((high - low) * draw(job, i, bits)));
  }
}

static fer_status uniform_run(fer_call* call) {
  return run_job(call, call->outputs[0].count, 16, uniform_task);
}

static void bernoulli_task(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const job* job = context;
  for (int64_t i = begin; i < end; i++) {
    const bool success = draw(job, i, 53) < fer_element(&job->call->inputs[0], i);
    fer_set_element(&job->call->outputs[0], i, success);
  }
}

static fer_status bernoulli_run(fer_call* call) {
  return run_job(call, call->outputs[0].count, 16, bernoulli_task);
}

/* ---- Multinomial ---- */

static fer_status multinomial_reshape(fer_call* call) {
  size_t offset = 0;
  return fer_call_reserve_scratch(call, call->inputs[0].shape.dims[1], sizeof(double), &offset);
}

/* Fills `sums` with the running total of the row's weights, and gives the whole. */
static double accumulate_weights(const fer_operand* logits, int64_t row, double* sums) {
  const int64_t classes = logits->shape.dims[1];
  double largest = -INFINITY;
  for (int64_t i = 0; i < classes; i++) {
    largest = fmax(largest, fer_element(logits, (row * classes) + i));
  }
  double total = 0;
  for (int64_t i = 0; i < classes; i++) {
    total += exp(fer_element(logits, (row * classes) + i) - largest);
    sums[i] = total;
  }
  return total;
}

static int64_t first_above(const double* sums, int64_t count, double value) {
  int64_t low = 0;
  int64_t high = count - 1;
  while (low < high) {
    const int64_t middle = low + ((high - low) / 2);
    if (sums[middle] > value) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

static fer_status multinomial_run(fer_call* call) {
  const job job = {.call = call, .key = mix(next_key(call) + GOLDEN_STEP)};
  const fer_operand* output = &call->outputs[0];
  const int64_t samples = output->shape.dims[1];
  for (int64_t row = 0; row < output->shape.dims[0]; row++) {
    const double total = accumulate_weights(&call->inputs[0], row, call->scratch);
    if (!(total > 0)) {
      return fer_node_fail(call->node, FER_INVALID_INPUT,
                           "row %lld needs a finite log-probability, and no NaN or +infinity",
                           (long long)row);
    }
    for (int64_t i = row * samples; i < (row + 1) * samples; i++) {
      const int64_t chosen =
          first_above(call->scratch, call->inputs[0].shape.dims[1], total * draw(&job, i, 53));
      fer_store_integer(output->dtype, output->data, i, chosen);
    }
  }
  return FER_OK;
}

/* ---- Dropout ---- */

/* MT19937, so that a seed drops the same elements as it does in ONNX's reference. */
enum { TWISTER_WORDS = 624, TWISTER_SHIFT = 397 };

typedef struct twister {
  uint32_t words[TWISTER_WORDS];
  int next;
} twister;

static void seed_twister(twister* twister, uint32_t seed) {
  twister->next = 0;
  for (uint32_t i = 0; i < TWISTER_WORDS; i++) {
    twister->words[i] = seed;
    seed = (1812433253U * (seed ^ (seed >> 30))) + i + 1;
  }
}

static uint32_t next_word(twister* twister) {
  uint32_t* words = twister->words;
  const int i = twister->next;
  twister->next = (i + 1) % TWISTER_WORDS;
  const uint32_t joined = (words[i] & 0x80000000U) | (words[twister->next] & 0x7FFFFFFFU);
  uint32_t word = words[(i + TWISTER_SHIFT) % TWISTER_WORDS] ^ (joined >> 1);
  word ^= (joined & 1) != 0 ? 0x9908B0DFU : 0;
  words[i] = word;
  word ^= word >> 11;
  word ^= (word << 7) & 0x9D2C5680U;
  word ^= (word << 15) & 0xEFC60000U;
  return word ^ (word >> 18);
}

static double next_fraction(twister* twister) {
  const double high = next_word(twister) >> 5;
  const double low = next_word(twister) >> 6;
  return ((high * 0x1p26) + low) * 0x1p-53;
}

static fer_status dropout_run(fer_call* call) {
  const double ratio = fer_scalar_input(call, 2, 0) != 0 ? fer_scalar_input(call, 1, 0.5) : 0;
  if (!(ratio >= 0 && ratio < 1)) {
    return fer_node_fail(call->node, FER_INVALID_INPUT, "ratio must be in [0, 1), not %g", ratio);
  }
  twister twister;
  seed_twister(&twister, (uint32_t)next_key(call));
  const fer_operand* output = fer_call_output(call, 0);
  const fer_operand* mask = fer_call_output(call, 1);
  for (int64_t i = 0; i < call->inputs[0].count; i++) {
    const bool kept = ratio == 0 || next_fraction(&twister) >= ratio;
    if (output != NULL) {
      fer_set_element(output, i, kept ? fer_element(&call->inputs[0], i) / (1 - ratio) : 0);
    }
    if (mask != NULL) {
      ((uint8_t*)mask->data)[i] = kept;
    }
  }
  return FER_OK;
}

#define GENERATOR .state_size = sizeof(generator), .create = generator_create

const fer_kernel fer_cpu_random_kernels[] = {
    {.op = "RandomNormal", GENERATOR, .run = normal_run},
    {.op = "RandomNormalLike", GENERATOR, .run = normal_run},
    {.op = "RandomUniform", GENERATOR, .run = uniform_run},
    {.op = "RandomUniformLike", GENERATOR, .run = uniform_run},
    {.op = "Bernoulli", .dtypes = FER_FLOATS, GENERATOR, .run = bernoulli_run},
    {.op = "Multinomial",
     .dtypes = FER_FLOATS,
     GENERATOR,
     .reshape = multinomial_reshape,
     .run = multinomial_run},
    {.op = "Dropout",
     .dtypes = FER_WIDE_FLOATS,
     .accepts = fer_dropout_may_train,
     GENERATOR,
     .run = dropout_run},
    {0},
};
