#include "core/ops/math/binary.h"

#include "core/ops/families.h"
#include "core/ops/math/composite.h"

fer_binary_kind fer_binary_kind_of(const fer_node* node) {
  const fer_binary_kind kind = *(const fer_binary_kind*)node->op->detail;
  if (kind == FER_BINARY_MOD && fer_node_integer(node, "fmod", 0) != 0) {
    return FER_BINARY_FMOD;
  }
  if (kind == FER_BINARY_SHIFT_LEFT &&
      fer_text_equal(fer_node_string(node, "direction", ""), "RIGHT")) {
    return FER_BINARY_SHIFT_RIGHT;
  }
  return kind;
}

/* Gives input 1 trailing axes, so that its first axis meets `axis` of input 0. */
static fer_status align_second_input(fer_node* node, int64_t axis) {
  fer_edge* first = fer_node_input(node, 0);
  fer_edge* second = fer_node_input(node, 1);
  const int rank = fer_edge_shape(first)->rank;
  const int second_rank = fer_edge_shape(second)->rank;
  if (second_rank == 0) {
    return FER_OK;
  }
  if (second_rank == FER_RANK_UNKNOWN || (rank == FER_RANK_UNKNOWN && axis < 0)) {
    return fer_node_fail(node, FER_UNSUPPORTED,
                         "broadcasting along an axis needs inputs of known rank; declare their "
                         "shapes, or export with opset 7 or later");
  }
  int start = 0;
  FER_TRY(fer_resolve_axis(node, axis, rank == FER_RANK_UNKNOWN ? FER_MAX_RANK : rank, &start));
  if (rank != FER_RANK_UNKNOWN && start + second_rank >= rank) {
    return FER_OK;
  }
  fer_builder builder = fer_builder_before(node);
  fer_edge* axes = fer_build_axes_from(&builder, first, second_rank, start);
  fer_set_input(&builder, node, 1, fer_build(&builder, "Unsqueeze", second, axes));
  return builder.status;
}

static bool is_early(const fer_node* node) {
  return node->opset < 7 && fer_node_input(node, 0) != NULL && fer_node_input(node, 1) != NULL;
}

static fer_status upgrade_broadcast(fer_node* node) {
  if (is_early(node) && fer_node_integer(node, "broadcast", 0) != 0 &&
      fer_node_attribute(node, "axis") != NULL) {
    FER_TRY(align_second_input(node, fer_node_integer(node, "axis", 0)));
  }
  fer_node_remove_attribute(node, "broadcast");
  fer_node_remove_attribute(node, "axis");
  return FER_OK;
}

/* Before opset 7, a vector of slopes has one for each channel. */
static fer_status upgrade_prelu(fer_node* node) {
  if (!is_early(node) || fer_edge_shape(fer_node_input(node, 1))->rank != 1) {
    return FER_OK;
  }
  const int rank = fer_edge_shape(fer_node_input(node, 0))->rank;
  return rank > 2 || rank == FER_RANK_UNKNOWN ? align_second_input(node, 1) : FER_OK;
}

static fer_status prelu_shape(const fer_inference* inference) {
  FER_TRY(fer_require_broadcast_to(inference, 1, "slope", fer_input_shape(inference, 0)));
  return fer_shape_like_input(inference);
}

static fer_status pow_types(const fer_inference* inference) {
  const fer_dtype exponent = fer_input_dtype(inference, 1);
  if (!fer_dtype_in(exponent, FER_NUMBERS)) {
    return fer_reject(inference, "the exponent must be a number, not %s", fer_dtype_name(exponent));
  }
  return FER_OK;
}

static fer_status check_fmod(const fer_inference* inference) {
  const int64_t fmod = fer_node_integer(inference->node, "fmod", 0);
  if (fmod != 0 && fmod != 1) {
    return fer_reject(inference, "fmod must be 0 or 1, not %lld", (long long)fmod);
  }
  return FER_OK;
}

static fer_status check_direction(const fer_inference* inference) {
  static const char* const choices[] = {"LEFT", "RIGHT", NULL};
  int choice = 0;
  return fer_node_choice(inference->node, "direction", choices, &choice);
}

static fer_status require_every_input(const fer_inference* inference) {
  for (int i = 0; i < inference->node->input_count; i++) {
    if (fer_input(inference, i) == NULL) {
      return fer_reject(inference, "input %d is missing", i);
    }
  }
  return FER_OK;
}

/* Joins all the anchor's inputs, two at a time. */
static fer_edge* build_chain(fer_builder* builder, const char* type, fer_dtype dtype) {
  fer_edge* result = fer_build_input_as(builder, 0, dtype);
  for (int i = 1; i < builder->anchor->input_count; i++) {
    result = fer_build(builder, type, result, fer_build_input_as(builder, i, dtype));
  }
  return result;
}

static fer_status expand_extreme(fer_node* node) {
  if (node->input_count == 2) {
    return fer_node_fail(node, FER_UNSUPPORTED, "it has no simpler form");
  }
  fer_builder builder = fer_builder_before(node);
  const fer_dtype dtype = fer_edge_dtype(fer_node_input(node, 0));
  return fer_builder_replace(&builder, build_chain(&builder, node->type, dtype));
}

static fer_status expand_sum(fer_node* node) {
  fer_builder builder = fer_builder_before(node);
  const fer_dtype dtype = fer_edge_dtype(fer_node_input(node, 0));
  if (fer_dtype_in(dtype, FER_INTEGERS)) {
    return fer_builder_replace(&builder, build_chain(&builder, "Add", dtype));
  }
  return fer_builder_replace_narrowed(&builder,
                                      build_chain(&builder, "Add", fer_working_dtype(dtype)));
}

static fer_status expand_mean(fer_node* node) {
  fer_builder builder = fer_builder_before(node);
  const fer_dtype dtype = fer_working_dtype(fer_edge_dtype(fer_node_input(node, 0)));
  fer_edge* sum = build_chain(&builder, "Add", dtype);
  fer_edge* count = fer_build_scalar(&builder, dtype, node->input_count);
  return fer_builder_replace_narrowed(&builder, fer_build(&builder, "Div", sum, count));
}

#define BOOLEANS FER_ONLY(FER_BOOL)
#define KIND(kind) \
  .detail = &(const fer_binary_kind) { FER_BINARY_##kind }
#define BROADCAST(name, takes, gives, allowed)                                \
  .type = (name), .inputs = (takes), .outputs = (gives), .dtypes = (allowed), \
  .flags = FER_OP_ELEMENTWISE, .shape = fer_shape_of_broadcast
#define PLAIN(name, kind, allowed) BROADCAST(name, "T T", "T", allowed), KIND(kind)
#define TRACKED .upgrade = upgrade_broadcast, .elements = fer_binary_elements
#define COMPARISON(name, kind, allowed) BROADCAST(name, "T T", "bool", allowed), KIND(kind), TRACKED
#define VARIADIC(name, allowed) \
  BROADCAST(name, "T T...", "T", allowed), .types = require_every_input

const fer_op fer_binary_ops[] = {
    {PLAIN("Add", ADD, FER_NUMBERS), TRACKED},
    {PLAIN("Sub", SUB, FER_NUMBERS), TRACKED},
    {PLAIN("Mul", MUL, FER_NUMBERS), TRACKED},
    {PLAIN("Div", DIV, FER_NUMBERS), TRACKED},
    {PLAIN("Mod", MOD, FER_NUMBERS), TRACKED, .attributes = "fmod:int", .types = check_fmod},
    {BROADCAST("Pow", "T U", "T", FER_NUMBERS), KIND(POW), .upgrade = upgrade_broadcast,
     .types = pow_types},
    {PLAIN("And", AND, BOOLEANS), TRACKED},
    {PLAIN("Or", OR, BOOLEANS), TRACKED},
    {PLAIN("Xor", XOR, BOOLEANS), .upgrade = upgrade_broadcast},
    {PLAIN("BitwiseAnd", AND, FER_INTEGERS)},
    {PLAIN("BitwiseOr", OR, FER_INTEGERS)},
    {PLAIN("BitwiseXor", XOR, FER_INTEGERS)},
    {PLAIN("BitShift", SHIFT_LEFT, FER_INTEGERS), .attributes = "direction:string!",
     .types = check_direction},
    {COMPARISON("Equal", EQUAL, FER_NUMBERS | BOOLEANS | FER_ONLY(FER_STRING))},
    {COMPARISON("Less", LESS, FER_NUMBERS)},
    {COMPARISON("LessOrEqual", LESS_OR_EQUAL, FER_NUMBERS)},
    {COMPARISON("Greater", GREATER, FER_NUMBERS)},
    {COMPARISON("GreaterOrEqual", GREATER_OR_EQUAL, FER_NUMBERS)},
    {VARIADIC("Min", FER_NUMBERS), KIND(MIN), .elements = fer_binary_elements,
     .expand = expand_extreme},
    {VARIADIC("Max", FER_NUMBERS), KIND(MAX), .elements = fer_binary_elements,
     .expand = expand_extreme},
    {VARIADIC("Sum", FER_NUMBERS), .expand = expand_sum},
    {VARIADIC("Mean", FER_FLOATS), .expand = expand_mean},
    {BROADCAST("Where", "bool T T", "T", FER_UNPACKED_DTYPES), .elements = fer_where_elements},
    {.type = "PRelu",
     .inputs = "T T",
     .outputs = "T",
     .dtypes = FER_NUMBERS,
     .flags = FER_OP_ELEMENTWISE,
     .upgrade = upgrade_prelu,
     .shape = prelu_shape,
     KIND(PRELU)},
    {0},
};
