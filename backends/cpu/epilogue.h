/* The last step of the plain convolution and matrix kernels, which turns sums into results:
 * activation(alpha * sum + beta * bias + residual). */
#ifndef FERRULE_BACKENDS_CPU_EPILOGUE_H_
#define FERRULE_BACKENDS_CPU_EPILOGUE_H_

#include "core/ops/activation.h"
#include "core/runtime/kernel.h"

/* The inputs that all of those operators share. */
enum { FER_WEIGHTS_INPUT = 1, FER_BIAS_INPUT = 2, FER_RESIDUAL_INPUT = 3 };

typedef struct fer_epilogue {
  fer_dtype dtype;
  float alpha;
  float beta;
  fer_activation activation;
  const void* bias;     /* or NULL */
  const void* residual; /* or NULL; laid out as `output`, which it may be */
  void* output;
} fer_epilogue;

/* Evenly spaced elements of a tensor. */
typedef struct fer_line {
  int64_t first;
  int64_t step;
} fer_line;

/* Takes the dtype and the addresses from a running call. */
fer_epilogue fer_epilogue_of_call(const fer_call* call, const fer_activation* activation);

/* Finishes `count` adjacent sums, which it overwrites, and stores them along `output`. */
void fer_epilogue_store(const fer_epilogue* epilogue, void* sums, int64_t count, fer_line bias,
                        fer_line output);

#endif
