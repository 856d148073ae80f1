/* A product or a convolution of one group is narrowed if its weights are constant and large enough
 * to repay a Cast of its input. "bf16" asks for that wherever oneDNN can do it (it emulates
 * convolutions on any AVX-512), and "fast" where the processor makes it faster.
 *
 * A result stays bfloat16 if only such nodes read it. The residual of a MatMul does not count: a
 * transformer carries that sum through all of its layers. */
#include "backends/cpu/onednn/bfloat16.h"

#include "backends/cpu/epilogue.h"
#include "backends/cpu/onednn/primitive.h"
#include "core/ops/compose.h"
#include "core/passes/simplify.h"
#include "core/runtime/backend.h"

enum { FEWEST_WEIGHTS = 4096, FEWEST_CHANNELS = 16 };

/* Each of oneDNN's levels has the bits of those below it. */
static bool reaches(dnnl_cpu_isa_t level) {
  return ((unsigned)dnnl_get_effective_cpu_isa() & (unsigned)level) == (unsigned)level;
}

/* Without AMX, Winograd's method in float32 is as fast as a direct convolution in bfloat16. */
static bool is_wanted(const fer_node* node, bool is_convolution) {
  const fer_place* place = node->place;
  if (place->site != 0 || place->cpu_kernels == FER_CHOOSE_BUILTIN) {
    return false;
  }
  const bool is_fast = place->precision == FER_COMPUTE_FAST;
  if (!is_fast && place->precision != FER_COMPUTE_BF16) {
    return false;
  }
  if (!is_convolution) {
    return reaches(dnnl_cpu_isa_avx512_core_bf16);
  }
  return reaches(is_fast ? dnnl_cpu_isa_avx512_core_amx : dnnl_cpu_isa_avx512_core);
}

static bool is_narrowed(const fer_node* node) {
  const bool is_convolution = fer_node_is(node, "ferrule.Convolution");
  if ((!is_convolution && !fer_node_is(node, "ferrule.MatMul")) ||
      !is_wanted(node, is_convolution)) {
    return false;
  }
  const fer_tensor* weights = fer_node_constant(node, FER_WEIGHTS_INPUT);
  if (weights == NULL || weights->dtype != FER_FLOAT32 ||
      fer_shape_count(&weights->shape) < FEWEST_WEIGHTS) {
    return false;
  }
  return is_convolution ? weights->shape.rank - 2 <= FER_ONEDNN_MAX_SPATIAL &&
                              weights->shape.dims[1] >= FEWEST_CHANNELS &&
                              fer_node_integer(node, "group", 1) == 1
                        : weights->shape.rank == 2;
}

static fer_status has_narrow_result(const fer_node* node, bool* out_narrow) {
  fer_activation activation;
  FER_TRY(fer_node_fused_activation(node, &activation));
  *out_narrow = activation.kind == FER_ACTIVATION_NONE || fer_onednn_fuses(&activation);
  for (const fer_use* use = node->outputs[0]->uses; *out_narrow && use != NULL; use = use->next) {
    const ptrdiff_t input = is_narrowed(use->node) ? use - use->node->inputs : -1;
    *out_narrow = input == 0 ||
                  (input == FER_RESIDUAL_INPUT && fer_node_is(use->node, "ferrule.Convolution"));
  }
  return FER_OK;
}

/* For a float32 edge, which may have been bfloat16 before. */
static fer_edge* narrow(fer_builder* builder, fer_edge* edge) {
  const fer_node* cast = fer_edge_producer_of_type(edge, "Cast");
  if (cast != NULL && fer_edge_dtype(fer_node_input(cast, 0)) == FER_BFLOAT16) {
    return fer_node_input(cast, 0);
  }
  return edge != NULL ? fer_build_cast(builder, edge, FER_BFLOAT16) : NULL;
}

static fer_status replace(fer_node* node) {
  bool narrow_result = false;
  FER_TRY(has_narrow_result(node, &narrow_result));
  fer_builder builder = fer_builder_before(node);
  fer_edge* data = narrow(&builder, fer_node_input(node, 0));
  fer_edge* residual = fer_node_input(node, FER_RESIDUAL_INPUT);
  residual = narrow_result ? narrow(&builder, residual) : residual;
  const char* type = fer_node_is(node, "ferrule.MatMul") ? "ferrule.Bfloat16MatMul"
                                                         : "ferrule.Bfloat16Convolution";
  fer_edge* result = fer_build(&builder, type, data, fer_node_input(node, FER_WEIGHTS_INPUT),
                               fer_node_input(node, FER_BIAS_INPUT), residual);
  fer_copy_attributes(&builder, fer_built(result), node);
  fer_with_integer(&builder, result, "narrow_result", narrow_result);
  FER_TRY(builder.status);
  if (narrow_result) {
    result->fact.type.dtype = FER_BFLOAT16; /* for narrow() to see */
    result = fer_build_cast(&builder, result, FER_FLOAT32);
  }
  return fer_builder_replace(&builder, result);
}

fer_status fer_narrow_to_bfloat16(const fer_compiler* compiler, fer_graph* graph) {
  bool changed = false;
  for (fer_node* node = graph->first; node != NULL; node = node->next) {
    if (is_narrowed(node)) {
      FER_TRY(replace(node));
      changed = true;
    }
  }
  if (!changed) {
    return FER_OK;
  }
  /* The products for queries, keys and values can share one Cast. */
  FER_TRY(fer_analyse(compiler, graph));
  return fer_merge_duplicates(compiler, graph);
}
