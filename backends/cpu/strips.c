#include "backends/cpu/strips.h"

#include <string.h>

#include "core/base/checked.h"

typedef struct packing {
  const fer_call* call;
  const fer_strips* strips;
  char* to;
} packing;

static void pack_range(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const packing* job = context;
  const fer_strips* strips = job->strips;
  const fer_strip_layout* layout = &strips->layout;
  for (int64_t index = begin; index < end; index++) {
    const int64_t column = index % strips->per_matrix * layout->width;
    const int64_t first =
        (index / strips->per_matrix * layout->matrix_stride) + (column * layout->column_stride);
    char* strip = job->to + (index * layout->strip_bytes);
    memset(strip, 0, (size_t)layout->strip_bytes);
    strips->pack(layout, job->call->inputs[strips->input].data, first,
                 fer_min(layout->width, layout->columns - column), strip);
  }
}

static fer_status pack_all(void* context, void* data) {
  packing* job = context;
  job->to = data;
  const fer_strips* strips = job->strips;
  fer_threads_split(job->call->threads, strips->layout.matrices * strips->per_matrix,
                    strips->layout.strip_bytes, pack_range, job);
  const fer_tensor* constant = fer_node_constant(job->call->node, strips->input);
  if (constant != NULL) {
    fer_tensor_drop_pages(constant);
  }
  return FER_OK;
}

fer_status fer_strips_prepare(fer_call* call, int input, const fer_strip_layout* layout,
                              fer_strip_packer pack, fer_strips* out_strips) {
  *out_strips = (fer_strips){.layout = *layout,
                             .pack = pack,
                             .input = input,
                             .per_matrix = fer_divide_up(layout->columns, layout->width)};
  size_t size = 0;
  if (!fer_checked_multiply(layout->matrices * out_strips->per_matrix, layout->strip_bytes,
                            &size)) {
    return fer_node_fail(call->node, FER_OUT_OF_MEMORY, "its weights are too large to pack");
  }
  if (!call->inputs[input].constant) {
    return fer_call_reserve_scratch(call, (int64_t)size, 1, &out_strips->scratch_offset);
  }
  const struct {
    fer_strip_layout layout;
    uint64_t packer;
  } key = {*layout, (uintptr_t)pack};
  packing job = {.call = call, .strips = out_strips};
  const fer_shared_request request = {.source = call->inputs[input].data,
                                      .key = &key,
                                      .key_size = sizeof key,
                                      .size = size,
                                      .purpose = FER_FOR_PACKED_WEIGHTS,
                                      .context = &job,
                                      .fill = pack_all};
  return fer_call_share(call, &request, (void*)&out_strips->data);
}

static void pack_words(const fer_strip_layout* layout, const void* source, int64_t first,
                       int64_t count, void* strip) {
  for (int64_t row = 0; row < layout->depth; row++) {
    uint32_t* to = (uint32_t*)strip + (row * layout->width);
    const char* from = (const char*)source + ((first + (row * layout->depth_stride)) * sizeof *to);
    for (int64_t column = 0; column < count; column++) {
      memcpy(&to[column], from + (column * layout->column_stride * sizeof *to), sizeof *to);
    }
  }
}

fer_status fer_strips_prepare_words(fer_call* call, int input, fer_strip_layout layout,
                                    fer_strips* out_strips) {
  layout.strip_bytes = layout.depth * layout.width * (int64_t)sizeof(uint32_t);
  return fer_strips_prepare(call, input, &layout, pack_words, out_strips);
}

static void expand_range(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const packing* job = context;
  const fer_strip_layout* layout = &job->strips->layout;
  for (int64_t index = begin; index < end; index++) {
    job->strips->expand(job->strips, index, 0, layout->depth,
                        job->to + (index * layout->strip_bytes));
  }
}

void fer_strips_update(const fer_call* call, fer_strips* strips) {
  if (strips->expand == NULL && call->inputs[strips->input].constant) {
    return;
  }
  packing job = {call, strips, (char*)call->scratch + strips->scratch_offset};
  fer_threads_split(call->threads, strips->layout.matrices * strips->per_matrix,
                    strips->layout.strip_bytes, strips->expand != NULL ? expand_range : pack_range,
                    &job);
  strips->data = job.to;
}
