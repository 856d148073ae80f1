#include "backends/cpu/onednn/weights.h"

#include <string.h>

#include "backends/cpu/epilogue.h"

/* All that a packed copy depends on, other than the weights themselves. */
typedef struct packing_key {
  fer_onednn_tensor plain;
  dnnl_dims_t padded_dims;
  dnnl_dims_t strides;
  dnnl_dims_t block_sizes;
  dnnl_dims_t block_axes;
} packing_key;

typedef struct packing {
  const fer_call* call;
  const fer_onednn_tensor* plain;
  const_dnnl_memory_desc_t wanted;
  void* packed;
  fer_onednn_threadpool threadpool;
  dnnl_stream_t stream;
  dnnl_memory_desc_t plain_layout;
  dnnl_primitive_desc_t description;
  dnnl_primitive_t reorder;
  dnnl_exec_arg_t arguments[2];
} packing;

static void copy_dims(const_dnnl_memory_desc_t layout, dnnl_query_t what, int64_t count,
                      int64_t* out_dims) {
  const dnnl_dims_t* dims = NULL;
  if (dnnl_memory_desc_query(layout, what, (void*)&dims) == dnnl_success) {
    memcpy(out_dims, *dims, (size_t)count * sizeof(int64_t));
  }
}

static packing_key key_of(const fer_onednn_tensor* plain, const_dnnl_memory_desc_t wanted) {
  packing_key key = {.plain = *plain};
  int32_t blocks = 0;
  dnnl_memory_desc_query(wanted, dnnl_query_inner_nblks_s32, &blocks);
  copy_dims(wanted, dnnl_query_padded_dims, plain->rank, key.padded_dims);
  copy_dims(wanted, dnnl_query_strides, plain->rank, key.strides);
  copy_dims(wanted, dnnl_query_inner_blks, blocks, key.block_sizes);
  copy_dims(wanted, dnnl_query_inner_idxs, blocks, key.block_axes);
  return key;
}

static dnnl_status_t make_reorder(packing* work) {
  dnnl_engine_t engine = fer_onednn_engine();
  dnnl_status_t status = fer_onednn_plan_for_threads(fer_threads_count(work->call->threads));
  if (status == dnnl_success) {
    status = fer_onednn_layout_new(work->plain, &work->plain_layout);
  }
  if (status == dnnl_success) {
    status = dnnl_reorder_primitive_desc_create(&work->description, work->plain_layout, engine,
                                                work->wanted, engine, NULL);
  }
  return status == dnnl_success ? dnnl_primitive_create(&work->reorder, work->description) : status;
}

static dnnl_status_t pack(void* context) {
  packing* work = context;
  dnnl_engine_t engine = fer_onednn_engine();
  dnnl_status_t status = make_reorder(work);
  if (status == dnnl_success) {
    status = dnnl_memory_create(&work->arguments[0].memory, work->plain_layout, engine,
                                work->call->inputs[FER_WEIGHTS_INPUT].data);
  }
  if (status == dnnl_success) {
    status = dnnl_memory_create(&work->arguments[1].memory, work->wanted, engine, work->packed);
  }
  if (status == dnnl_success) {
    status = fer_onednn_stream_new(&work->threadpool, work->call->threads, &work->stream);
  }
  return status == dnnl_success
             ? dnnl_primitive_execute(work->reorder, work->stream, 2, work->arguments)
             : status;
}

static fer_status fill_weights(void* context, void* data) {
  packing* work = context;
  work->packed = data;
  const dnnl_status_t status = fer_onednn_guard(pack, work);
  dnnl_stream_destroy(work->stream);
  dnnl_memory_destroy(work->arguments[0].memory);
  dnnl_memory_destroy(work->arguments[1].memory);
  dnnl_primitive_destroy(work->reorder);
  dnnl_primitive_desc_destroy(work->description);
  dnnl_memory_desc_destroy(work->plain_layout);
  const fer_tensor* weights = fer_node_constant(work->call->node, FER_WEIGHTS_INPUT);
  if (weights != NULL) {
    fer_tensor_drop_pages(weights);
  }
  return fer_onednn_check(work->call->node, "pack the weights", status);
}

fer_status fer_onednn_pack_weights(fer_call* call, const fer_onednn_tensor* plain,
                                   const_dnnl_memory_desc_t wanted, const void** out_weights) {
  const packing_key key = key_of(plain, wanted);
  packing work = {call, plain, wanted, .arguments = {{DNNL_ARG_FROM, NULL}, {DNNL_ARG_TO, NULL}}};
  const fer_shared_request request = {.source = call->inputs[FER_WEIGHTS_INPUT].data,
                                      .key = &key,
                                      .key_size = sizeof key,
                                      .size = dnnl_memory_desc_get_size(wanted),
                                      .purpose = FER_FOR_PACKED_WEIGHTS,
                                      .context = &work,
                                      .fill = fill_weights};
  return fer_call_share(call, &request, (void*)out_weights);
}
