/* Rewrites that keep a statically quantised graph in 8 bits. They serve the CPU. */
#ifndef FERRULE_CORE_PASSES_QUANTISED_H_
#define FERRULE_CORE_PASSES_QUANTISED_H_

#include "core/passes/passes.h"

typedef struct fer_uniform_scaling {
  fer_dtype dtype;
  float scale;
  float zero;
} fer_uniform_scaling;

/* Whether `node`, which may be NULL, is a `type`, QuantizeLinear or DequantizeLinear, between
 * float32 and bytes, with one constant zero point and one constant, positive scale. */
bool fer_scales_uniformly(const fer_node* node, const char* type, fer_uniform_scaling* out_scaling);

/* Whether `node` is a DequantizeLinear that only gives weights to products of dequantised data. */
bool fer_gives_quantised_weights(const fer_node* node);

/* Has levels that are only dequantised again be uint8. */
fer_status fer_unsign_levels(const fer_compiler* compiler, fer_graph* graph);

/* Makes products of dequantised operands the operators of quantised/integer.h. The next pass may
 * join more to them. */
fer_status fer_fuse_dequantised_operands(const fer_compiler* compiler, fer_graph* graph);
fer_status fer_fuse_integer_products(const fer_compiler* compiler, fer_graph* graph);

/* After the layout: has sums and maximum pools between quantised tensors work on the bytes. */
fer_status fer_keep_bytes(const fer_compiler* compiler, fer_graph* graph);

/* Then makes ferrule.MapBytes. */
fer_status fer_tabulate_bytes(const fer_compiler* compiler, fer_graph* graph);

#endif
