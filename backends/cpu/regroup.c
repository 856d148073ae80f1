/* ferrule.Regroup. Each vector of an output is put together from a few vectors of the inputs. */
#include "backends/cpu/simd/regroup.h"

#include <string.h>

#include "backends/cpu/families.h"
#include "core/base/checked.h"

enum { CACHED_FLOATS = 4096, ROW_MULTIPLE = 8 };

typedef struct regroup_plan {
  fer_picked_vector* vectors;
  int64_t vector_count;
  int64_t rows;
  int64_t row_floats; /* read and written */
  const float** sources;
} regroup_plan;

static int64_t width_of(const fer_operand* operand) {
  return operand->shape.dims[operand->shape.rank - 1];
}

/* The pick that reaches a column of a source, which is added if there is none. */
static fer_pick* pick_for(fer_picked_vector* vector, int source, int64_t width, int64_t column) {
  const int lanes = FER_SIMD_SELECT(fer_regroup)->lanes;
  for (fer_pick* pick = vector->picks; pick < vector->picks + vector->pick_count; pick++) {
    if (pick->source == source && column >= pick->column && column < pick->column + lanes) {
      return pick;
    }
  }
  fer_pick* pick = &vector->picks[vector->pick_count++];
  *pick = (fer_pick){
      .source = source, .step = width, .column = fer_max(fer_min(column, width - lanes), 0)};
  memset(pick->lanes, -1, sizeof pick->lanes);
  return pick;
}

static fer_status find_picks(fer_call* call, const int64_t* sources, fer_picked_vector* vector) {
  fer_pick picks[FER_MOST_LANES];
  fer_picked_vector found = {.picks = picks};
  for (int lane = 0; lane < vector->lanes; lane++) {
    int source = 0;
    int64_t column = sources[lane];
    for (; column >= width_of(&call->inputs[source]); source++) {
      column -= width_of(&call->inputs[source]);
    }
    fer_pick* pick = pick_for(&found, source, width_of(&call->inputs[source]), column);
    pick->lanes[lane] = (int32_t)(column - pick->column);
  }
  vector->pick_count = found.pick_count;
  FER_TRY(fer_arena_new(call->arena, found.pick_count, &vector->picks));
  memcpy(vector->picks, picks, (size_t)found.pick_count * sizeof *picks);
  return FER_OK;
}

static fer_status reshape(fer_call* call) {
  regroup_plan* plan = call->prepared;
  const int lanes = FER_SIMD_SELECT(fer_regroup)->lanes;
  const fer_integers sources = fer_node_integers(call->node, "sources");
  const int64_t* widths = fer_node_integers(call->node, "widths").items;
  plan->rows = call->inputs[0].count / width_of(&call->inputs[0]);
  plan->row_floats = 2 * (int64_t)sources.count;
  FER_TRY(fer_arena_new(call->arena, call->input_count, &plan->sources));
  FER_TRY(fer_arena_new(call->arena, (sources.count / lanes) + call->output_count, &plan->vectors));
  const int64_t* next = sources.items;
  for (int output = 0; output < call->output_count; next += widths[output++]) {
    const int64_t width = fer_call_output(call, output) != NULL ? widths[output] : 0;
    for (int64_t column = 0; column < width; column += lanes) {
      fer_picked_vector* vector = &plan->vectors[plan->vector_count++];
      *vector = (fer_picked_vector){.lanes = (int)fer_min(width - column, lanes),
                                    .output = output,
                                    .step = width,
                                    .column = column};
      FER_TRY(find_picks(call, next + column, vector));
    }
  }
  return FER_OK;
}

static void regroup_rows(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const fer_call* call = context;
  const regroup_plan* plan = call->prepared;
  const fer_regroup_routines* routines = FER_SIMD_SELECT(fer_regroup);
  const int64_t step = fer_divide_up(CACHED_FLOATS / ROW_MULTIPLE, plan->row_floats) * ROW_MULTIPLE;
  for (int64_t row = begin; row < end; row += step) {
    for (int64_t index = 0; index < plan->vector_count; index++) {
      const fer_picked_vector* vector = &plan->vectors[index];
      routines->fill(vector, plan->sources, call->outputs[vector->output].data, row,
                     fer_min(row + step, end));
    }
  }
}

static fer_status run(fer_call* call) {
  regroup_plan* plan = call->prepared;
  for (int index = 0; index < call->input_count; index++) {
    plan->sources[index] = call->inputs[index].data;
  }
  fer_threads_split(call->threads, plan->rows, plan->row_floats, regroup_rows, call);
  return FER_OK;
}

const fer_kernel fer_cpu_regroup_kernels[] = {
    {"ferrule.Regroup", .prepared_size = sizeof(regroup_plan), .reshape = reshape, .run = run},
    {0},
};
