#include "backends/gpu/kernels/walk.h"

#include <stdlib.h>
#include <string.h>

#include "backends/gpu/kernels/operands.h"
#include "core/base/checked.h"
#include "shaders/copy.h"

enum { MOST_PARTS = 4096 };

void fer_walk_add_axis(fer_walk* walk, const fer_walk_axis* axis) {
  if (axis->size == 1) {
    return;
  }
  bool continues = walk->rank > 0;
  for (int operand = 0; continues && operand < FER_WALK_OPERANDS; operand++) {
    continues = walk->axes[walk->rank - 1].strides[operand] == axis->size * axis->strides[operand];
  }
  const int64_t outer = continues ? walk->axes[--walk->rank].size : 1;
  walk->axes[walk->rank] = *axis;
  walk->axes[walk->rank++].size *= outer;
}

void fer_walk_broadcast(fer_walk* walk, const fer_shape* const shapes[FER_WALK_OPERANDS]) {
  for (int position = 0; position < shapes[0]->rank; position++) {
    fer_walk_axis axis = {.size = shapes[0]->dims[position]};
    for (int operand = 0; operand < FER_WALK_OPERANDS && shapes[operand] != NULL; operand++) {
      const fer_shape* shape = shapes[operand];
      const int own = position - (shapes[0]->rank - shape->rank);
      if (own >= 0 && shape->dims[own] != 1) {
        axis.strides[operand] = fer_shape_product(shape, own + 1, shape->rank);
      }
    }
    fer_walk_add_axis(walk, &axis);
  }
}

/* ---- One part ---- */

/* The bytes of an operand that a walk touches, from an offset that a binding may have. */
typedef struct span {
  int64_t offset;
  int64_t size;
} span;

static span span_of(const fer_call* call, const fer_walk* walk, int operand) {
  int64_t first = walk->starts[operand];
  int64_t last = first;
  for (const fer_walk_axis* axis = walk->axes; axis < walk->axes + walk->rank; axis++) {
    const int64_t reach = (axis->size - 1) * axis->strides[operand];
    first += fer_min(reach, 0);
    last += fer_max(reach, 0);
  }
  const int64_t element = (int64_t)fer_binding_element_size(call, &walk->bindings[operand]);
  /* An offset of 32 bytes keeps every element where it was within its quad. */
  const int64_t alignment = fer_max((int64_t)fer_call_limits(call)->alignment, 32);
  const int64_t offset = first * element / alignment * alignment;
  return (span){offset, ((last + 1) * element) - offset};
}

static bool takes_quads(const fer_walk* walk) {
  if (walk->quads == FER_QUADS_NEVER || walk->rank == 0) {
    return false;
  }
  const fer_walk_axis* innermost = &walk->axes[walk->rank - 1];
  bool takes = innermost->size % 4 == 0;
  for (int operand = 0; operand < FER_WALK_OPERANDS; operand++) {
    if (walk->bindings[operand].kind == FER_BIND_NOTHING ||
        (walk->quads == FER_QUADS_BROADCAST && innermost->strides[operand] == 0)) {
      continue;
    }
    takes = takes && innermost->strides[operand] == 1 && walk->starts[operand] % 4 == 0;
    for (const fer_walk_axis* axis = walk->axes; axis < innermost; axis++) {
      takes = takes && axis->strides[operand] % 4 == 0;
    }
  }
  return takes;
}

static fer_walk_part encode(const fer_call* call, const fer_walk* walk) {
  fer_walk_part part = {.quads = takes_quads(walk), .words = {1, 1, 1, 1, 1}};
  for (int place = 0; place < walk->rank; place++) {
    const fer_walk_axis* axis = &walk->axes[walk->rank - 1 - place];
    const int64_t width = place == 0 && part.quads ? 4 : 1;
    part.words[0] *= (uint32_t)(axis->size / width);
    if (place < FER_WALK_RANK - 1) {
      part.words[FER_WALK_SIZES + place] = (uint32_t)(axis->size / width);
    }
    for (int operand = 0; operand < FER_WALK_OPERANDS; operand++) {
      part.words[FER_WALK_STRIDES + (place * FER_WALK_OPERANDS) + operand] =
          (uint32_t)(axis->strides[operand] * width);
    }
  }
  for (int operand = 0; operand < FER_WALK_OPERANDS; operand++) {
    const int64_t element = (int64_t)fer_binding_element_size(call, &walk->bindings[operand]);
    if (element > 0) {
      const span touched = span_of(call, walk, operand);
      part.bindings[operand] = walk->bindings[operand];
      part.bindings[operand].offset += (size_t)touched.offset;
      part.bindings[operand].size = (size_t)touched.size;
      part.words[FER_WALK_STARTS + operand] =
          (uint32_t)(walk->starts[operand] - (touched.offset / element));
    }
  }
  part.grid = fer_grid_of_items(call, part.words[0]);
  return part;
}

/* ---- Cutting ---- */

/* The axis that spans most of an operand that is too large, or else the shortest of too many; -1 if
 * the walk can be one part. */
static int axis_to_cut(const fer_call* call, const fer_walk* walk) {
  int chosen = -1;
  int64_t longest = 0;
  for (int operand = 0; operand < FER_WALK_OPERANDS; operand++) {
    const bool fits =
        (uint64_t)span_of(call, walk, operand).size <= fer_call_limits(call)->binding_size;
    for (int index = 0; !fits && index < walk->rank; index++) {
      const int64_t reach =
          (walk->axes[index].size - 1) * llabs(walk->axes[index].strides[operand]);
      chosen = reach > longest ? index : chosen;
      longest = fer_max(longest, reach);
    }
  }
  for (int index = 0; longest == 0 && walk->rank > FER_WALK_RANK && index < walk->rank; index++) {
    chosen = chosen < 0 || walk->axes[index].size < walk->axes[chosen].size ? index : chosen;
  }
  return chosen;
}

/* Narrows an axis to `size` positions from `first` on. */
static void narrow(fer_walk* walk, int index, int64_t first, int64_t size) {
  fer_walk_axis* axis = &walk->axes[index];
  for (int operand = 0; operand < FER_WALK_OPERANDS; operand++) {
    walk->starts[operand] += first * axis->strides[operand];
  }
  axis->size = size;
  if (size == 1) {
    walk->rank--;
    memmove(axis, axis + 1, (size_t)(walk->rank - index) * sizeof *axis);
  }
}

typedef struct walker {
  fer_call* call;
  fer_walk_launcher launch;
  const void* context;
  int parts;
} walker;

/* Each level halves an axis of fewer than 2^31 elements in all, which bounds the depth. */
static fer_status walk_in_parts(walker* self, fer_walk walk) {
  for (int index = axis_to_cut(self->call, &walk); index >= 0;
       index = axis_to_cut(self->call, &walk)) {
    const int64_t size = walk.axes[index].size;
    const int64_t cut = size >= 8 ? size / 8 * 4 : size / 2;
    fer_walk first = walk;
    narrow(&first, index, 0, cut);
    FER_TRY(walk_in_parts(self, first));
    narrow(&walk, index, cut, size - cut);
  }
  if (++self->parts > MOST_PARTS) {
    return fer_node_fail(self->call->node, FER_UNSUPPORTED,
                         "at these shapes it needs more than %d dispatches; give the node to the "
                         "CPU in the device map",
                         MOST_PARTS);
  }
  const fer_walk_part part = encode(self->call, &walk);
  return self->launch(self->call, &part, self->context);
}

fer_status fer_gpu_walk(fer_call* call, const fer_walk* walk, fer_walk_launcher launch,
                        const void* context) {
  for (int index = 0; index < walk->rank; index++) {
    if (walk->axes[index].size == 0) {
      return FER_OK;
    }
  }
  return walk_in_parts(&(walker){call, launch, context, 0}, *walk);
}

/* ---- Copies ---- */

static fer_status launch_copy(fer_call* call, const fer_walk_part* part, const void* context) {
  (void)context;
  fer_copy_job job = {
      .grid = part->grid, .y = part->bindings[0], .x = part->bindings[1], .quads = part->quads};
  memcpy(job.walk, part->words, sizeof job.walk);
  fer_bind_as_bits(call, (fer_binding*[]){&job.y, &job.x}, 2);
  return fer_launch_copy(call, &job);
}

fer_status fer_gpu_copy_walk(fer_call* call, const fer_walk* walk) {
  fer_walk dense = *walk;
  dense.quads = FER_QUADS_DENSE;
  return fer_gpu_walk(call, &dense, launch_copy, NULL);
}

fer_status fer_gpu_copy(fer_call* call, fer_binding to, fer_binding from, const fer_copy* copy) {
  fer_walk walk = {.bindings = {to, from}, .starts = {copy->to_offset, copy->from_offset}};
  for (const fer_copy_axis* axis = copy->axes; axis < copy->axes + copy->rank; axis++) {
    fer_walk_add_axis(&walk, &(fer_walk_axis){axis->size, {axis->to_stride, axis->from_stride}});
  }
  return fer_gpu_copy_walk(call, &walk);
}

fer_status fer_gpu_fill(fer_call* call, fer_binding to, int64_t count, float value) {
  fer_binding filler;
  FER_TRY(fer_gpu_share_number(call, FER_FLOAT32, value, &filler));
  fer_copy copy = {0};
  fer_copy_add_axis(&copy, count, 0, 1);
  return fer_gpu_copy(call, to, filler, &copy);
}

fer_status fer_gpu_copy_whole(fer_call* call) {
  fer_binding to = fer_bind_output(0);
  to.offered = true;
  fer_copy copy;
  fer_copy_of_rows(&copy, 1, call->outputs[0].count, 0, 0);
  return fer_gpu_copy(call, to, fer_bind_input(0), &copy);
}

fer_status fer_gpu_view(fer_call* call) {
  fer_call_offer_view(call, 0, 0);
  return fer_gpu_copy_whole(call);
}
