/* Elementwise operators on 8-bit tensors, with no floats in memory:
 *
 *   ferrule.QuantisedAdd(a, b) = quantise(activation(dequantise(a) + dequantise(b)))
 *   ferrule.MapBytes(x, table) = table[the bits of x]
 *
 * `a` and `b` have one shape and dtype. `scales` and `zeros` each hold the values for a, b and the
 * sum. The activation is Relu or Clip.
 */
#ifndef FERRULE_CORE_OPS_QUANTISED_BYTES_H_
#define FERRULE_CORE_OPS_QUANTISED_BYTES_H_

enum { FER_QUANTISED_SUM = 2, FER_QUANTISED_ADD_PARAMETERS };
enum { FER_BYTE_LEVELS = 256 };

#endif
