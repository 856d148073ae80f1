#include "core/ops/append.h"

#include "core/ops/families.h"

fer_shape fer_shape_with_axis_first(const fer_shape* shape, int axis) {
  fer_shape moved = *shape;
  moved.dims[0] = shape->dims[axis];
  for (int before = 0; before < axis; before++) {
    moved.dims[before + 1] = shape->dims[before];
  }
  return moved;
}

fer_shape fer_shape_with_axis_restored(const fer_shape* shape, int axis) {
  fer_shape restored = *shape;
  restored.dims[axis] = shape->dims[0];
  for (int before = 0; before < axis; before++) {
    restored.dims[before] = shape->dims[before + 1];
  }
  return restored;
}

static int axis_of(const fer_node* node) { return (int)fer_node_integer(node, "axis", 0); }

fer_append_geometry fer_append_geometry_of(const fer_node* node, const fer_shape* fresh) {
  const int axis = axis_of(node);
  return (fer_append_geometry){.rows = fer_shape_product(fresh, 0, axis),
                               .rows_per_item = axis > 0 ? fer_shape_product(fresh, 1, axis) : 1,
                               .positions = fresh->dims[axis],
                               .width = fer_shape_product(fresh, axis + 1, fresh->rank)};
}

static fer_status refuse_from_a_file(fer_node* node) {
  return fer_node_fail(node, FER_INVALID_MODEL, "only Ferrule itself may use this operator");
}

static fer_status find_growth(const fer_inference* inference, const fer_shape* fresh,
                              fer_dim* out_growth) {
  *out_growth = fresh->dims[axis_of(inference->node)];
  if (fer_input(inference, FER_APPEND_GROWTH) == NULL) {
    return FER_OK;
  }
  FER_TRY(fer_require_shape(inference, FER_APPEND_GROWTH, "the growth", &FER_SHAPE(1)));
  *out_growth = fer_input_element(inference, FER_APPEND_GROWTH, 0);
  if (fer_dim_is_known(*out_growth) && *out_growth < 0) {
    return fer_reject(inference, "a cache in a state cannot shrink in a run");
  }
  return fer_require_shape(inference, FER_APPEND_STARTS, "the list of write positions",
                           &FER_SHAPE(fresh->dims[0]));
}

static fer_status shape(const fer_inference* inference) {
  const int axis = axis_of(inference->node);
  fer_shape cache = *fer_input_shape(inference, FER_APPEND_PAST);
  FER_TRY(fer_require_rank(inference, FER_APPEND_FRESH, "the new part of a cache", cache.rank));
  const fer_shape* fresh = fer_input_shape(inference, FER_APPEND_FRESH);
  const fer_shape added = fer_shape_with_axis_first(fresh, axis);
  for (int other = 1; other < cache.rank; other++) {
    if (fer_dims_conflict(cache.dims[other], added.dims[other])) {
      const fer_shape held = fer_shape_with_axis_restored(&cache, axis);
      return fer_reject(inference,
                        "cannot add %s to the state's %s on axis %d; was the state made for "
                        "another size of batch?",
                        fer_shape_text(fresh).chars, fer_shape_text(&held).chars, axis);
    }
    cache.dims[other] = fer_dims_merge(cache.dims[other], added.dims[other]);
  }
  fer_dim growth = 0;
  FER_TRY(find_growth(inference, fresh, &growth));
  cache.dims[0] = fer_dim_add(inference->symbols, cache.dims[0], growth);
  fer_set_output_shape(inference, 0, &cache);
  return FER_OK;
}

const fer_op fer_append_ops[] = {
    {.type = "ferrule.Append",
     .inputs = "T T int64? int64?",
     .outputs = "T",
     .dtypes = FER_FLOATS,
     .attributes = "axis:int!",
     .shape_inputs = FER_INPUT(FER_APPEND_GROWTH),
     .upgrade = refuse_from_a_file,
     .shape = shape},
    {0},
};
