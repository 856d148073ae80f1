/* The sum of two 8-bit tensors of one shape and dtype, with no floats in memory:
 *
 *   ferrule.QuantisedAdd(a, b) = quantise(activation(dequantise(a) + dequantise(b)))
 *
 * `scales` and `zeros` each hold the values for a, b and the sum. The activation is Relu or Clip.
 */
#ifndef FERRULE_CORE_OPS_QUANTISED_ADD_H_
#define FERRULE_CORE_OPS_QUANTISED_ADD_H_

enum { FER_QUANTISED_SUM = 2, FER_QUANTISED_ADD_PARAMETERS };

#endif
