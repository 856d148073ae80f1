#include "backends/cpu/onednn/primitive.h"

#include <string.h>

/* Matrix products of any height use the weight layout that oneDNN chooses for this one. */
enum { TYPICAL_ROWS = 128 };

/* Everything that compiling creates on the way, so that it is freed in one place. */
typedef struct compilation {
  const fer_node* node;
  const fer_onednn_problem* problem;
  dnnl_memory_desc_t source;
  dnnl_memory_desc_t weights;
  dnnl_memory_desc_t bias;
  dnnl_memory_desc_t result;
  dnnl_memory_desc_t typical_source;
  dnnl_memory_desc_t typical_result;
  dnnl_post_ops_t post_ops;
  dnnl_primitive_attr_t attributes;
  dnnl_primitive_desc_t typical;
  dnnl_primitive_desc_t description;
  dnnl_primitive_t primitive;
} compilation;

static const dnnl_alg_kind_t algorithms[FER_ACTIVATION_COUNT] = {
    [FER_ACTIVATION_RELU] = dnnl_eltwise_relu,
    [FER_ACTIVATION_CLIP] = dnnl_eltwise_clip,
    [FER_ACTIVATION_LEAKY_RELU] = dnnl_eltwise_relu,
    [FER_ACTIVATION_HARD_SIGMOID] = dnnl_eltwise_hardsigmoid,
    [FER_ACTIVATION_HARD_SWISH] = dnnl_eltwise_hardswish,
    [FER_ACTIVATION_SIGMOID] = dnnl_eltwise_logistic,
    [FER_ACTIVATION_TANH] = dnnl_eltwise_tanh,
    [FER_ACTIVATION_SWISH] = dnnl_eltwise_swish,
    [FER_ACTIVATION_GELU] = dnnl_eltwise_gelu_erf,
    [FER_ACTIVATION_GELU_TANH] = dnnl_eltwise_gelu_tanh,
    [FER_ACTIVATION_ELU] = dnnl_eltwise_elu,
    [FER_ACTIVATION_MISH] = dnnl_eltwise_mish,
};

bool fer_onednn_fuses(const fer_activation* activation) {
  if (activation->kind == FER_ACTIVATION_CLIP) {
    return activation->alpha <= activation->beta;
  }
  return algorithms[activation->kind] != dnnl_alg_kind_undef;
}

static dnnl_data_type_t type_of(const fer_onednn_tensor* tensor) {
  return tensor->is_bfloat16 ? dnnl_bf16 : dnnl_f32;
}

dnnl_status_t fer_onednn_layout_new(const fer_onednn_tensor* tensor,
                                    dnnl_memory_desc_t* out_layout) {
  if (tensor->rank == 0) {
    return dnnl_success;
  }
  return dnnl_memory_desc_create_with_strides(out_layout, (int)tensor->rank, tensor->dims,
                                              type_of(tensor), tensor->strides);
}

static dnnl_status_t make_layouts(compilation* work) {
  const fer_onednn_problem* problem = work->problem;
  const fer_onednn_tensor* weights = &problem->weights;
  dnnl_status_t status =
      problem->packs_weights
          ? dnnl_memory_desc_create_with_tag(&work->weights, (int)weights->rank, weights->dims,
                                             type_of(&problem->source), dnnl_format_tag_any)
          : fer_onednn_layout_new(weights, &work->weights);
  if (status == dnnl_success) {
    status = fer_onednn_layout_new(&problem->source, &work->source);
  }
  if (status == dnnl_success) {
    status = fer_onednn_layout_new(&problem->bias, &work->bias);
  }
  return status == dnnl_success ? fer_onednn_layout_new(&problem->result, &work->result) : status;
}

static dnnl_status_t make_post_ops(compilation* work) {
  const fer_activation* activation = &work->problem->activation;
  dnnl_status_t status = dnnl_post_ops_create(&work->post_ops);
  if (status == dnnl_success && work->problem->accumulates) {
    status = dnnl_post_ops_append_sum(work->post_ops, 1, 0, dnnl_data_type_undef);
  }
  if (status == dnnl_success && activation->kind != FER_ACTIVATION_NONE) {
    const float alpha = activation->kind == FER_ACTIVATION_RELU ? 0 : activation->alpha;
    status = dnnl_post_ops_append_eltwise(work->post_ops, algorithms[activation->kind], alpha,
                                          activation->beta);
  }
  return status;
}

static dnnl_status_t make_attributes(compilation* work) {
  dnnl_status_t status = dnnl_primitive_attr_create(&work->attributes);
  if (status == dnnl_success) {
    status = dnnl_primitive_attr_set_scratchpad_mode(work->attributes, dnnl_scratchpad_mode_user);
  }
  if (status == dnnl_success) {
    status = dnnl_primitive_attr_set_fpmath_mode(work->attributes, dnnl_fpmath_mode_strict);
  }
  if (status == dnnl_success && work->problem->scales) {
    status = dnnl_primitive_attr_set_scales_mask(work->attributes, DNNL_ARG_WEIGHTS, 0);
  }
  if (status == dnnl_success) {
    status = make_post_ops(work);
  }
  return status == dnnl_success ? dnnl_primitive_attr_set_post_ops(work->attributes, work->post_ops)
                                : status;
}

static dnnl_status_t describe_typical_matmul(compilation* work) {
  const int64_t depth = work->problem->weights.dims[0];
  const int64_t columns = work->problem->weights.dims[1];
  const fer_onednn_tensor source = {
      2, {TYPICAL_ROWS, depth}, {depth, 1}, work->problem->source.is_bfloat16};
  const fer_onednn_tensor result = {2, {TYPICAL_ROWS, columns}, {columns, 1}, false};
  dnnl_status_t status = fer_onednn_layout_new(&source, &work->typical_source);
  if (status == dnnl_success) {
    status = fer_onednn_layout_new(&result, &work->typical_result);
  }
  if (status == dnnl_success) {
    status =
        dnnl_matmul_primitive_desc_create(&work->typical, fer_onednn_engine(), work->typical_source,
                                          work->weights, NULL, work->typical_result, NULL);
  }
  return status;
}

static dnnl_status_t describe_matmul(compilation* work) {
  const_dnnl_memory_desc_t weights = work->weights;
  if (work->problem->packs_weights) {
    const dnnl_status_t status = describe_typical_matmul(work);
    if (status != dnnl_success) {
      return status;
    }
    weights = dnnl_primitive_desc_query_md(work->typical, dnnl_query_weights_md, 0);
  }
  return dnnl_matmul_primitive_desc_create(&work->description, fer_onednn_engine(), work->source,
                                           weights, work->bias, work->result, work->attributes);
}

static dnnl_status_t describe_convolution(compilation* work) {
  const fer_onednn_problem* problem = work->problem;
  const bool transposed = problem->kind == FER_ONEDNN_DECONVOLUTION;
  return (transposed ? dnnl_deconvolution_forward_primitive_desc_create
                     : dnnl_convolution_forward_primitive_desc_create)(
      &work->description, fer_onednn_engine(), dnnl_forward_inference,
      transposed ? dnnl_deconvolution_direct : dnnl_convolution_direct, work->source, work->weights,
      work->bias, work->result, problem->strides, problem->gaps, problem->pads_begin,
      problem->pads_end, work->attributes);
}

static bool is_reference(const_dnnl_primitive_desc_t description) {
  const char* name = NULL;
  return dnnl_primitive_desc_query(description, dnnl_query_impl_info_str, 0, (void*)&name) !=
             dnnl_success ||
         strstr(name, "ref") != NULL;
}

static dnnl_status_t compile(void* context) {
  compilation* work = context;
  dnnl_status_t status = fer_onednn_plan_for_threads(work->problem->threads);
  if (status == dnnl_success) {
    status = make_layouts(work);
  }
  if (status == dnnl_success) {
    status = make_attributes(work);
  }
  if (status == dnnl_success) {
    status = work->problem->kind == FER_ONEDNN_MATMUL ? describe_matmul(work)
                                                      : describe_convolution(work);
  }
  if (status == dnnl_success && !is_reference(work->description)) {
    status = dnnl_primitive_create(&work->primitive, work->description);
  }
  return status;
}

static void release_compilation(const compilation* work) {
  dnnl_primitive_desc_destroy(work->description);
  dnnl_primitive_desc_destroy(work->typical);
  dnnl_primitive_attr_destroy(work->attributes);
  dnnl_post_ops_destroy(work->post_ops);
  const dnnl_memory_desc_t layouts[] = {work->source, work->weights,        work->bias,
                                        work->result, work->typical_source, work->typical_result};
  for (size_t i = 0; i < FER_COUNT_OF(layouts); i++) {
    dnnl_memory_desc_destroy(layouts[i]);
  }
}

/* A refusal is kept too, as NULL, so that oneDNN is asked only once. */
static fer_status fill_primitive(void* context, void* data) {
  compilation* work = context;
  const dnnl_status_t status =
      fer_onednn_engine() != NULL ? fer_onednn_guard(compile, work) : dnnl_out_of_memory;
  release_compilation(work);
  *(dnnl_primitive_t*)data = work->primitive;
  return status == dnnl_out_of_memory ? fer_onednn_check(work->node, "compile", status) : FER_OK;
}

static void destroy_primitive(void* data) { dnnl_primitive_destroy(*(dnnl_primitive_t*)data); }

fer_status fer_onednn_compile(fer_call* call, const fer_onednn_problem* problem,
                              const_dnnl_primitive_t* out_primitive) {
  compilation work = {.node = call->node, .problem = problem};
  const fer_shared_request request = {.key = problem,
                                      .key_size = sizeof *problem,
                                      .size = sizeof(dnnl_primitive_t),
                                      .purpose = FER_FOR_PLANS,
                                      .context = &work,
                                      .fill = fill_primitive,
                                      .destroy = destroy_primitive};
  const dnnl_primitive_t* shared = NULL;
  FER_TRY(fer_call_share(call, &request, (void*)&shared));
  *out_primitive = *shared;
  return FER_OK;
}

const_dnnl_memory_desc_t fer_onednn_layout_of(const_dnnl_primitive_t primitive, int argument) {
  const_dnnl_primitive_desc_t description = NULL;
  dnnl_primitive_get_primitive_desc(primitive, &description);
  return dnnl_primitive_desc_query_md(description, dnnl_query_exec_arg_md, argument);
}
