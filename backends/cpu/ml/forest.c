/* Both of ONNX's encodings are first read into one list of vertices, which is then checked for
 * cycles and laid out. A vertex may have several parents. */
#include "backends/cpu/ml/forest.h"

#include <math.h>

#include "core/base/checked.h"
#include "core/base/sort.h"
#include "core/graph/convert.h"

enum { MAX_VERTICES = 1 << 28 };

typedef enum mode { LEQ, LT, GTE, GT, EQ, NEQ, MEMBER, LEAF } mode;

typedef struct vertex {
  fer_tree_slot slot;
  bool is_branch;
  uint32_t children[2]; /* where a test that passes leads, then one that fails */
  uint32_t parents;
  fer_tree_leaf leaf;
} vertex;

typedef struct reader {
  const fer_node* node;
  fer_arena* arena;
  fer_arena temporary;
  fer_forest* forest;
  int64_t node_count; /* the length of the nodes_* attributes */
  const int64_t* features;
  const int64_t* nan_is_true; /* or NULL */
  fer_column thresholds;
  int64_t vertex_count;
  vertex* vertices;
  uint32_t* roots;

  /* Of the encoding that numbers nodes within trees. */
  const int64_t* tree_ids;
  const int64_t* node_ids;
  uint32_t* order; /* by tree, then by node */
} reader;

#define refuse(reader, ...) fer_node_fail((reader)->node, FER_INVALID_MODEL, __VA_ARGS__)

static fer_status read_integers(const reader* reader, const char* name, int64_t count,
                                bool optional, const int64_t** out_items) {
  const fer_integers list = fer_node_integers(reader->node, name);
  *out_items = list.count > 0 ? list.items : NULL;
  return fer_require_length(reader->node, name, (int64_t)list.count, count, optional);
}

static fer_status read_numbers(const reader* reader, const char* name, fer_column* out_column) {
  FER_TRY(fer_node_column(reader->node, name, out_column));
  if (out_column->dtype == FER_STRING || out_column->count > MAX_VERTICES) {
    return refuse(reader, "%s must hold at most %d numbers", name, MAX_VERTICES);
  }
  return FER_OK;
}

static double number_at(fer_column column, int64_t index) {
  return fer_load_double(column.dtype, column.data, index);
}

static fer_status read_nodes(reader* reader, const char* thresholds, int64_t extra_vertices) {
  FER_TRY(read_numbers(reader, thresholds, &reader->thresholds));
  const int64_t count = reader->thresholds.count;
  reader->node_count = count;
  reader->vertex_count = count + extra_vertices;
  FER_TRY(read_integers(reader, "nodes_featureids", count, false, &reader->features));
  FER_TRY(
      read_integers(reader, "nodes_missing_value_tracks_true", count, true, &reader->nan_is_true));
  return fer_arena_new(&reader->temporary, reader->vertex_count, &reader->vertices);
}

/* Turns each ordered comparison into "at most", and "not equal" into "equal". */
static fer_status set_branch(reader* reader, int64_t index, mode mode, double threshold,
                             uint32_t if_true, uint32_t if_false) {
  const int64_t feature = reader->features[index];
  if (feature < 0 || feature >= 1 << FER_TREE_FEATURE_BITS) {
    return refuse(reader, "nodes_featureids holds %lld", (long long)feature);
  }
  if (mode == LT || mode == GTE) {
    threshold = threshold == -INFINITY ? NAN : nextafter(threshold, -INFINITY);
  }
  const bool swapped = mode == GT || mode == GTE || mode == NEQ;
  const bool nan_is_true =
      mode == NEQ || (reader->nan_is_true != NULL && reader->nan_is_true[index] != 0);
  const fer_tree_test unordered = mode == MEMBER ? FER_TREE_MEMBER : FER_TREE_EQUAL;
  vertex* vertex = &reader->vertices[index];
  vertex->is_branch = true;
  vertex->slot = (fer_tree_slot){.threshold = threshold,
                                 .feature = (uint32_t)feature,
                                 .test = mode <= GT ? FER_TREE_AT_MOST : unordered,
                                 .nan_passes = nan_is_true != swapped};
  vertex->children[swapped] = if_true;
  vertex->children[!swapped] = if_false;
  fer_forest* forest = reader->forest;
  forest->features = fer_max(forest->features, feature + 1);
  forest->only_thresholds = forest->only_thresholds && mode <= GT;
  forest->routes_nan = forest->routes_nan || vertex->slot.nan_passes;
  return FER_OK;
}

static fer_status check_index(const reader* reader, const char* what, int64_t index,
                              int64_t count) {
  if (index < 0 || index >= count) {
    return refuse(reader, "%s is %lld, but there are %lld", what, (long long)index,
                  (long long)count);
  }
  return FER_OK;
}

/* ---- TreeEnsemble: branches, then leaves, each found by position ---- */

static fer_status read_members(reader* reader, int64_t* out_count) {
  fer_column members;
  FER_TRY(read_numbers(reader, "membership_values", &members));
  FER_TRY(fer_arena_new(reader->arena, members.count + 1, &reader->forest->members));
  for (int64_t i = 0; i <= members.count; i++) {
    reader->forest->members[i] = i < members.count ? number_at(members, i) : NAN;
  }
  *out_count = members.count;
  return FER_OK;
}

static fer_status read_positioned_branches(reader* reader) {
  static const char* const id_names[] = {"nodes_truenodeids", "nodes_falsenodeids"};
  static const char* const leaf_names[] = {"nodes_trueleafs", "nodes_falseleafs"};
  const int64_t count = reader->node_count;
  const int64_t* ids[2];
  const int64_t* is_leaf[2];
  for (int side = 0; side < 2; side++) {
    FER_TRY(read_integers(reader, id_names[side], count, false, &ids[side]));
    FER_TRY(read_integers(reader, leaf_names[side], count, false, &is_leaf[side]));
  }
  fer_column modes;
  FER_TRY(read_numbers(reader, "nodes_modes", &modes));
  FER_TRY(fer_require_length(reader->node, "nodes_modes", modes.count, count, false));
  int64_t member_count = 0;
  FER_TRY(read_members(reader, &member_count));
  for (int64_t i = 0, set = 0; i < count; i++) {
    uint32_t children[2];
    for (int side = 0; side < 2; side++) {
      const bool leaf = is_leaf[side][i] != 0;
      FER_TRY(check_index(reader, leaf ? "a leaf's position" : "a child's position", ids[side][i],
                          leaf ? reader->vertex_count - count : count));
      children[side] = (uint32_t)(ids[side][i] + (leaf ? count : 0));
    }
    const int64_t code = fer_load_integer(modes.dtype, modes.data, i);
    FER_TRY(check_index(reader, "a node's mode", code, LEAF));
    const double threshold = code == MEMBER ? (double)set : number_at(reader->thresholds, i);
    if (code == MEMBER) {
      FER_TRY(check_index(reader, "the next of membership_values", set, member_count));
      while (!isnan(reader->forest->members[set++])) {
      }
    }
    FER_TRY(set_branch(reader, i, (mode)code, threshold, children[0], children[1]));
  }
  return FER_OK;
}

static fer_status read_positioned(reader* reader) {
  fer_forest* forest = reader->forest;
  const int64_t aggregate = fer_node_integer(reader->node, "aggregate_function", FER_AGGREGATE_SUM);
  FER_TRY(check_index(reader, "aggregate_function", aggregate, FER_AGGREGATE_MAX + 1));
  forest->aggregate = (fer_aggregate)aggregate;
  fer_column weights;
  const int64_t* targets = NULL;
  FER_TRY(read_numbers(reader, "leaf_weights", &weights));
  FER_TRY(read_integers(reader, "leaf_targetids", weights.count, false, &targets));
  FER_TRY(read_nodes(reader, "nodes_splits", weights.count));
  FER_TRY(read_positioned_branches(reader));
  FER_TRY(fer_arena_new(reader->arena, weights.count, &forest->weights));
  for (int64_t i = 0; i < weights.count; i++) {
    FER_TRY(check_index(reader, "a leaf's target", targets[i], forest->predictor.width));
    forest->weights[i] = (fer_tree_weight){number_at(weights, i), targets[i]};
    reader->vertices[reader->node_count + i].leaf = (fer_tree_leaf){(uint32_t)i, 1};
  }
  const fer_integers roots = fer_node_integers(reader->node, "tree_roots");
  FER_TRY(check_index(reader, "the number of trees", (int64_t)roots.count, MAX_VERTICES));
  FER_TRY(fer_arena_new(&reader->temporary, roots.count, &reader->roots));
  for (size_t i = 0; i < roots.count; i++) {
    FER_TRY(check_index(reader, "a root's position", roots.items[i], reader->node_count));
    reader->roots[forest->tree_count++] = (uint32_t)roots.items[i];
  }
  return FER_OK;
}

/* ---- TreeEnsembleClassifier and TreeEnsembleRegressor: nodes numbered within trees ---- */

static bool precedes(const reader* reader, uint32_t index, int64_t tree, int64_t id) {
  return reader->tree_ids[index] < tree ||
         (reader->tree_ids[index] == tree && reader->node_ids[index] < id);
}

static bool comes_before(const void* a, const void* b, const void* context) {
  const reader* reader = context;
  const uint32_t second = *(const uint32_t*)b;
  return precedes(reader, *(const uint32_t*)a, reader->tree_ids[second], reader->node_ids[second]);
}

static fer_status find_node(const reader* reader, int64_t tree, int64_t id, uint32_t* out_index) {
  int64_t low = 0;
  for (int64_t high = reader->node_count; low < high;) {
    const int64_t middle = low + ((high - low) / 2);
    if (precedes(reader, reader->order[middle], tree, id)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  if (low == reader->node_count || reader->tree_ids[reader->order[low]] != tree ||
      reader->node_ids[reader->order[low]] != id) {
    return refuse(reader, "tree %lld has no node %lld", (long long)tree, (long long)id);
  }
  *out_index = reader->order[low];
  return FER_OK;
}

/* A tree's root is the first of its nodes in the attributes. */
static fer_status order_nodes(reader* reader) {
  const int64_t count = reader->node_count;
  FER_TRY(read_integers(reader, "nodes_treeids", count, false, &reader->tree_ids));
  FER_TRY(read_integers(reader, "nodes_nodeids", count, false, &reader->node_ids));
  FER_TRY(fer_arena_new(&reader->temporary, count, &reader->order));
  FER_TRY(fer_arena_new(&reader->temporary, count, &reader->roots));
  uint32_t* order = reader->order;
  bool sorted = true;
  for (uint32_t i = 0; i < count; i++) {
    order[i] = i;
    sorted = sorted && (i == 0 || comes_before(&order[i - 1], &order[i], reader));
  }
  if (!sorted) {
    fer_sort(order, (size_t)count, sizeof(*order), comes_before, reader);
  }
  uint32_t* root = NULL;
  for (int64_t i = 0; i < count; i++) {
    if (i == 0 || reader->tree_ids[order[i - 1]] != reader->tree_ids[order[i]]) {
      root = &reader->roots[reader->forest->tree_count++];
      *root = order[i];
    } else if (!comes_before(&order[i - 1], &order[i], reader)) {
      return refuse(reader, "tree %lld has node %lld twice", (long long)reader->tree_ids[order[i]],
                    (long long)reader->node_ids[order[i]]);
    }
    *root = order[i] < *root ? order[i] : *root;
  }
  return FER_OK;
}

static fer_status mode_named(const reader* reader, const char* name, mode* out_mode) {
  static const char* const names[] = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                      "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
  *out_mode = LEAF;
  for (size_t i = 0; i < FER_COUNT_OF(names) && name[0] == 'B' && *out_mode == LEAF; i++) {
    *out_mode = fer_text_equal(name, names[i]) ? (mode)i : LEAF;
  }
  if (*out_mode == LEAF && !fer_text_equal(name, "LEAF")) {
    return refuse(reader, "nodes_modes holds \"%s\", which is not LEAF or a BRANCH_* mode", name);
  }
  return FER_OK;
}

static fer_status read_numbered_branches(reader* reader) {
  const int64_t count = reader->node_count;
  const int64_t* true_ids = NULL;
  const int64_t* false_ids = NULL;
  const fer_strings modes = fer_node_strings(reader->node, "nodes_modes");
  FER_TRY(fer_require_length(reader->node, "nodes_modes", (int64_t)modes.count, count, false));
  FER_TRY(read_integers(reader, "nodes_truenodeids", count, false, &true_ids));
  FER_TRY(read_integers(reader, "nodes_falsenodeids", count, false, &false_ids));
  for (int64_t i = 0; i < count; i++) {
    mode mode = LEAF;
    FER_TRY(mode_named(reader, modes.items[i].bytes, &mode));
    if (mode != LEAF) {
      uint32_t if_true = 0;
      uint32_t if_false = 0;
      FER_TRY(find_node(reader, reader->tree_ids[i], true_ids[i], &if_true));
      FER_TRY(find_node(reader, reader->tree_ids[i], false_ids[i], &if_false));
      FER_TRY(set_branch(reader, i, mode, number_at(reader->thresholds, i), if_true, if_false));
    }
  }
  return FER_OK;
}

/* Weights that are all positive, and get no sigmoid, are probabilities; others are margins. */
static void detect_shared_score(fer_forest* forest, fer_column values, const int64_t* targets) {
  const int transform = forest->predictor.transform;
  bool probabilities = transform == FER_SCORES_AS_THEY_ARE || transform == FER_SCORES_PROBIT;
  forest->shares_score = forest->predictor.labels.count == 2 && values.count > 0;
  for (int64_t i = 0; i < values.count && forest->shares_score; i++) {
    forest->shares_score = targets[i] == targets[0];
    probabilities = probabilities && number_at(values, i) >= 0;
  }
  forest->total = probabilities ? 1 : 0;
}

/* Groups the weights by leaf. Zeros, which most of a classifier's are, add nothing to a sum. */
static fer_status place_weights(reader* reader, fer_column values, const int64_t* targets,
                                const uint32_t* owners) {
  fer_forest* forest = reader->forest;
  const bool keep_zeros = forest->aggregate >= FER_AGGREGATE_MIN;
  for (int64_t i = 0; i < values.count; i++) {
    reader->vertices[owners[i]].leaf.weight_count += keep_zeros || number_at(values, i) != 0;
  }
  uint32_t total = 0;
  for (int64_t i = 0; i < reader->vertex_count; i++) {
    const uint32_t count = reader->vertices[i].leaf.weight_count;
    reader->vertices[i].leaf = (fer_tree_leaf){total, 0};
    total += count;
  }
  FER_TRY(fer_arena_new(reader->arena, total, &forest->weights));
  for (int64_t i = 0; i < values.count; i++) {
    fer_tree_leaf* leaf = &reader->vertices[owners[i]].leaf;
    const fer_tree_weight weight = {number_at(values, i), forest->shares_score ? 1 : targets[i]};
    if (keep_zeros || weight.value != 0) {
      forest->weights[leaf->first_weight + leaf->weight_count++] = weight;
    }
  }
  return FER_OK;
}

static fer_status read_numbered_weights(reader* reader) {
  static const char* const all_names[][4] = {
      {"target_weights", "target_treeids", "target_nodeids", "target_ids"},
      {"class_weights", "class_treeids", "class_nodeids", "class_ids"}};
  const fer_predictor* predictor = &reader->forest->predictor;
  const char* const* names = all_names[predictor->labels.count > 0];
  fer_column values;
  const int64_t* trees = NULL;
  const int64_t* ids = NULL;
  const int64_t* targets = NULL;
  FER_TRY(read_numbers(reader, names[0], &values));
  FER_TRY(read_integers(reader, names[1], values.count, false, &trees));
  FER_TRY(read_integers(reader, names[2], values.count, false, &ids));
  FER_TRY(read_integers(reader, names[3], values.count, false, &targets));
  uint32_t* owners = NULL;
  FER_TRY(fer_arena_new(&reader->temporary, values.count, &owners));
  for (int64_t i = 0; i < values.count; i++) {
    FER_TRY(check_index(reader, "a weight's class or target", targets[i], predictor->width));
    FER_TRY(find_node(reader, trees[i], ids[i], &owners[i]));
  }
  detect_shared_score(reader->forest, values, targets);
  return place_weights(reader, values, targets, owners);
}

static fer_status read_base_values(reader* reader) {
  fer_forest* forest = reader->forest;
  fer_column values;
  FER_TRY(read_numbers(reader, "base_values", &values));
  if (forest->predictor.labels.count == 2 && values.count == 1) {
    forest->base_values[forest->shares_score] = number_at(values, 0);
    return FER_OK;
  }
  FER_TRY(
      fer_require_length(reader->node, "base_values", values.count, forest->predictor.width, true));
  for (int64_t i = 0; i < values.count; i++) {
    forest->base_values[i] = number_at(values, i);
  }
  return FER_OK;
}

static fer_status read_numbered(reader* reader) {
  static const char* const names[] = {"SUM", "AVERAGE", "MIN", "MAX", NULL};
  static const fer_aggregate aggregates[] = {FER_AGGREGATE_SUM, FER_AGGREGATE_AVERAGE,
                                             FER_AGGREGATE_MIN, FER_AGGREGATE_MAX};
  int choice = 0;
  FER_TRY(fer_node_choice(reader->node, "aggregate_function", names, &choice));
  reader->forest->aggregate = aggregates[choice];
  FER_TRY(read_nodes(reader, "nodes_values", 0));
  FER_TRY(order_nodes(reader));
  FER_TRY(read_numbered_branches(reader));
  FER_TRY(read_numbered_weights(reader));
  return read_base_values(reader);
}

/* ---- Checking and laying out ---- */

/* Takes away vertices without parents for as long as there are any. Only a cycle leaves some. */
static fer_status refuse_cycles(reader* reader) {
  vertex* vertices = reader->vertices;
  uint32_t* queue = NULL;
  FER_TRY(fer_arena_new(&reader->temporary, reader->vertex_count, &queue));
  for (int64_t i = 0; i < reader->vertex_count; i++) {
    for (int side = 0; side < 2 && vertices[i].is_branch; side++) {
      vertices[vertices[i].children[side]].parents++;
    }
  }
  int64_t queued = 0;
  for (uint32_t i = 0; i < reader->vertex_count; i++) {
    if (vertices[i].parents == 0) {
      queue[queued++] = i;
    }
  }
  for (int64_t next = 0; next < queued; next++) {
    const vertex* taken = &vertices[queue[next]];
    for (int side = 0; side < 2 && taken->is_branch; side++) {
      if (--vertices[taken->children[side]].parents == 0) {
        queue[queued++] = taken->children[side];
      }
    }
  }
  return queued == reader->vertex_count ? FER_OK : refuse(reader, "its trees have a cycle");
}

static void fill_slot(fer_forest* forest, uint32_t slot, const vertex* vertex) {
  const fer_tree_slot leaf = {.threshold = NAN, .children = slot - 1};
  forest->slots[slot] = vertex->is_branch ? vertex->slot : leaf;
  forest->leaves[slot] = vertex->leaf;
}

static fer_status lay_out(reader* reader) {
  fer_forest* forest = reader->forest;
  vertex* vertices = reader->vertices;
  uint32_t slot_count = forest->tree_count;
  for (int64_t i = 0; i < reader->vertex_count; i++) {
    vertices[i].slot.children = slot_count;
    slot_count += vertices[i].is_branch ? 2 : 0;
  }
  FER_TRY(fer_arena_new(reader->arena, slot_count, &forest->slots));
  FER_TRY(fer_arena_new(reader->arena, slot_count, &forest->leaves));
  for (uint32_t tree = 0; tree < forest->tree_count; tree++) {
    fill_slot(forest, tree, &vertices[reader->roots[tree]]);
  }
  for (const vertex* each = vertices; each < vertices + reader->vertex_count; each++) {
    for (uint32_t side = 0; side < 2 && each->is_branch; side++) {
      fill_slot(forest, each->slot.children + side, &vertices[each->children[side]]);
    }
  }
  return FER_OK;
}

static fer_status compile(reader* reader) {
  fer_forest* forest = reader->forest;
  FER_TRY(fer_forest_predictor_of(reader->node, &forest->predictor));
  FER_TRY(fer_arena_new(reader->arena, forest->predictor.width, &forest->base_values));
  const bool positioned = fer_node_is(reader->node, "ai.onnx.ml.TreeEnsemble");
  FER_TRY(positioned ? read_positioned(reader) : read_numbered(reader));
  FER_TRY(refuse_cycles(reader));
  return lay_out(reader);
}

fer_status fer_forest_compile(const fer_node* node, fer_arena* arena, fer_forest* out_forest) {
  *out_forest = (fer_forest){.features = 1, .only_thresholds = true};
  reader reader = {.node = node,
                   .arena = arena,
                   .temporary = fer_arena_make(arena->pool, FER_FOR_SCRATCH),
                   .forest = out_forest};
  const fer_status status = compile(&reader);
  fer_arena_clear(&reader.temporary);
  return status;
}
