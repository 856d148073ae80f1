/* What Ferrule knows of an operator, whatever the device: one table row each.
 *
 * Analysis takes each node through `upgrade`, the signature, `types`, `shape` and `elements`, in
 * that order. A node that no kernel accepts is then handed to `expand`. `shape` runs again, on
 * concrete shapes, before every kernel's reshape: what it has checked, a kernel can trust. */
#ifndef FERRULE_CORE_OPS_OP_H_
#define FERRULE_CORE_OPS_OP_H_

#include "core/graph/attribute.h"

/* The state of one call of a rule. */
typedef struct fer_inference {
  const fer_node* node;
  fer_symbols* symbols;          /* for dim.h; NULL when shapes are concrete */
  const fer_fact* const* inputs; /* the node's input_count; NULL for an omitted one */
  fer_type* outputs; /* the node's output_count, omitted ones too; ranks start unknown */
} fer_inference;

#define FER_INPUT(index) ((uint32_t)1 << (index))

static inline bool fer_input_is_in(int index, uint32_t inputs) {
  return index < 32 && (inputs & FER_INPUT(index)) != 0;
}

enum {
  /* Its kernel creates its outputs, since their shapes depend on more data than a plan should be
   * keyed by, or since it takes or gives something other than tensors. Ends a stretch. */
  FER_OP_DYNAMIC = 1 << 0,
  /* Never folded or merged: its results may differ from call to call. */
  FER_OP_RANDOM = 1 << 1,
  /* Reads its inputs' shapes and not their contents. */
  FER_OP_SHAPE_ONLY = 1 << 2,
  /* Each output element depends only on the input elements at its own (broadcast) position. */
  FER_OP_ELEMENTWISE = 1 << 3,
};

typedef struct fer_op {
  const char* type; /* with its domain, as in fer_node */

  /* The signature, as words between spaces: "T T T?" or "T index int64...".
   *   T, U, V, ...   a tensor; all uses of one letter have one dtype
   *   float32, bool  a tensor of that dtype (see fer_dtype_name)
   *   index          an int32 or int64 tensor
   *   tensor         any tensor
   *   value          anything, sequences, maps and optionals too
   * A "?" marks an optional one, and "..." any number at the end ("T T..." is at least one).
   * An output takes its dtype from its word where it can; `types` sets the rest. */
  const char* inputs;
  const char* outputs;
  fer_dtype_set dtypes; /* what T may be; 0 for anything */

  /* Attribute kinds, where "!" marks a required one: "axis:int! perm:ints mode:string". The kinds
   * are int, ints, float, floats, string, strings, tensor, graph and type. */
  const char* attributes;

  uint32_t flags;

  /* FER_INPUT() of each input whose contents the `shape` rule needs. With concrete shapes, their
   * `data` is always there. */
  uint32_t shape_inputs;

  /* All the functions are optional. */

  /* Rewrites a node of an old `node->opset` to the newest meaning, by editing or replacing it.
   * It comes before every check, though the types of the inputs are known. */
  fer_status (*upgrade)(fer_node* node);

  /* Sets the types of the subgraph's own inputs, before analysis enters it. */
  fer_status (*enter)(const fer_inference* inference, fer_graph* subgraph);

  /* Sets the output types that the signature cannot, and checks further type constraints. */
  fer_status (*types)(const fer_inference* inference);

  /* Checks attributes and input shapes, and sets the output shapes as far as they can be known.
   * Called only when every input tensor's rank is known. Fails with FER_INVALID_MODEL. */
  fer_status (*shape)(const fer_inference* inference);

  /* Gives the symbolic contents of output 0, an int64, int32 or bool tensor of known shape with at
   * most FER_MAX_TRACKED elements. They start as FER_DIM_UNKNOWN. */
  void (*elements)(const fer_inference* inference, fer_dim* out_elements);

  /* Replaces the node by simpler ones (see builder.h). An operator with no kernel on any device
   * needs only its signature and this; its outputs then take the types of their replacements. */
  fer_status (*expand)(fer_node* node);

  const void* detail;              /* for rules that serve several rows */
  const struct fer_kernel* kernel; /* a custom operator's own CPU kernel */
} fer_op;

/* A built-in operator by its type; NULL if there is none. */
const fer_op* fer_op_find(const char* type);

/* All built-in operators, in order of type. */
size_t fer_op_count(void);
const fer_op* fer_op_at(size_t index);

/* Checks arity, input types and attribute kinds, and sets the output dtypes that follow. */
fer_status fer_op_check_signature(const fer_op* op, const fer_inference* inference);

#endif
