/* First measures the error that each weight causes alone. The errors of rounding are about
 * independent, so that ranks all steps to a higher precision by the squared error that they remove
 * for each byte. A bisection then runs the model to find how many of the best are needed. */
#include "core/optimize/search.h"

#include <math.h>

#include "core/base/checked.h"
#include "core/base/sort.h"

/* Each costs a run. With more weights than this, neighbours are measured together. */
enum { MOST_PROBES = 96 };

typedef struct step {
  fer_weight* weight;
  fer_storage_format format;
  double gain;
} step;

typedef struct search {
  fer_job* job;
  const fer_trial* trial;
  const fer_weights* weights;
  step* steps;
  size_t step_count;
} search;

static fer_status measure(const search* self, double* out_error) {
  fer_document document;
  fer_difference difference = {0};
  fer_status status = fer_weights_apply(self->job, self->weights, &document);
  if (status == FER_OK) {
    status = fer_trial_compare(self->job, self->trial, &document, &difference);
  }
  fer_module_free(document.module);
  *out_error = difference.error;
  return status == FER_OK ? fer_job_advance(self->job, 1) : status;
}

static void add_steps(search* self, fer_weight* weight, double squared_error) {
  /* The squared error of each format, relative to the others. */
  static const double noise[] = {
      [FER_STORE_FLOAT16] = 0x1p-18, [FER_STORE_INT8] = 0x1p-8, [FER_STORE_INT4] = 1};
  const double bits[] = {[FER_STORE_AS_IS] = fer_dtype_bits(weight->tensor->dtype),
                         [FER_STORE_FLOAT16] = 16,
                         [FER_STORE_INT8] = 8,
                         [FER_STORE_INT4] = 4};
  for (fer_storage_format from = weight->wanted; from != FER_STORE_AS_IS;) {
    const fer_storage_format to = fer_weight_next_format(weight, from);
    const double removed = squared_error * (noise[from] - noise[to]) / noise[weight->wanted];
    const double added = (bits[to] - bits[from]) * (double)weight->tensor->count;
    self->steps[self->step_count++] = (step){weight, to, removed / added};
    from = to;
  }
}

static fer_status probe(search* self, size_t begin, size_t end) {
  const double hopeless = 1e3;
  const fer_weights* weights = self->weights;
  for (size_t index = 0; index < weights->count; index++) {
    fer_weight* weight = weights->items[index];
    weight->format = index >= begin && index < end ? weight->wanted : FER_STORE_AS_IS;
  }
  double error = 0;
  FER_TRY(measure(self, &error));
  error = fmin(error, hopeless);
  for (size_t index = begin; index < end; index++) {
    add_steps(self, weights->items[index], error * error / (double)(end - begin));
  }
  return FER_OK;
}

static bool gains_more(const void* first, const void* second, const void* context) {
  (void)context;
  const step* a = first;
  const step* b = second;
  return a->gain != b->gain ? a->gain > b->gain : a->format > b->format;
}

static void take_steps(const search* self, size_t count) {
  for (size_t index = 0; index < self->weights->count; index++) {
    self->weights->items[index]->format = self->weights->items[index]->wanted;
  }
  for (const step* next = self->steps; next < self->steps + count; next++) {
    next->weight->format =
        next->format < next->weight->format ? next->format : next->weight->format;
  }
}

static fer_status bisect(const search* self) {
  size_t too_few = 0;
  size_t enough = self->step_count;
  while (too_few + 1 < enough) {
    const size_t middle = (too_few + enough) / 2;
    double error = 0;
    take_steps(self, middle);
    FER_TRY(measure(self, &error));
    if (error <= self->job->settings->max_error) {
      enough = middle;
    } else {
      too_few = middle;
    }
  }
  take_steps(self, enough);
  return FER_OK;
}

fer_status fer_meet_error_bound(fer_job* job, const fer_trial* trial, const fer_weights* weights) {
  search self = {job, trial, .weights = weights};
  const size_t count = weights->count;
  const size_t probes = (size_t)fer_min((int64_t)count, MOST_PROBES);
  const size_t most_steps = count * (FER_STORE_FORMAT_COUNT - 1);
  FER_TRY(
      fer_job_begin(job, "measuring layers", 1 + probes + (size_t)log2((double)most_steps + 1)));
  double error = 0;
  FER_TRY(measure(&self, &error));
  if (error <= job->settings->max_error) {
    return FER_OK;
  }
  FER_TRY(fer_arena_new(&job->arena, most_steps, &self.steps));
  for (size_t index = 0; index < probes; index++) {
    FER_TRY(probe(&self, index * count / probes, (index + 1) * count / probes));
  }
  fer_sort(self.steps, self.step_count, sizeof(step), gains_more, NULL);
  return bisect(&self);
}
