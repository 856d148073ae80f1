/* What the parts of the ONNX reader share. */
#ifndef FERRULE_CORE_FORMATS_ONNX_LOADER_H_
#define FERRULE_CORE_FORMATS_ONNX_LOADER_H_

#include "core/base/file.h"
#include "core/formats/data_file.h"
#include "core/formats/onnx/protobuf.h"
#include "core/formats/onnx/schema.h"
#include "core/formats/source.h"
#include "core/graph/attribute.h"

/* The state of reading one file. */
typedef struct fer_loader {
  fer_pool* pool;
  const fer_source* source;
  fer_document* document;
  fer_mapping* mapping; /* holds the file's bytes; NULL if they do not outlast the reading */
  fer_arena scratch;
  fer_table data_files; /* location -> fer_mapping */
  fer_table opsets;     /* the model's: domain -> fer_opset */
  fer_table types;      /* interned operator types and domains */
  fer_arena* names;     /* where those live */
  uint64_t weight_bytes;
  uint64_t sparse_bytes;
  size_t node_count;
  bool node_is_named; /* in the current error */
} fer_loader;

/* The names that the nodes of one graph can see. */
typedef struct fer_scope {
  fer_loader* loader;
  fer_module* module;
  const fer_table* function_opsets; /* NULL outside a function */
  fer_table edges;                  /* name -> fer_edge */
  int depth;
  struct fer_owner* owner; /* NULL unless this is a subgraph */
  fer_graph* graph;
} fer_scope;

enum { FER_MAX_SUBGRAPHS = 16, FER_MAX_ATTRIBUTES = 256 }; /* of one node */

/* An edge from outside that some subgraph of a node reads. */
typedef struct fer_capture {
  fer_edge* outer;
  fer_edge* inner[FER_MAX_SUBGRAPHS]; /* NULL for a subgraph that does not read it */
} fer_capture;

/* A node whose attributes are being read. */
typedef struct fer_owner {
  fer_scope* scope;
  bool is_constant; /* its tensor becomes a constant edge, and so may stay in the file */
  fer_graph* subgraphs[FER_MAX_SUBGRAPHS];
  int subgraph_count; /* those that are finished */
  fer_table capture_of_name;
  fer_capture** captures;
  size_t capture_count;
} fer_owner;

/* The arguments for "%.*s" that print a name from the file. */
#define FER_NAME(string) \
  (int)((string).size < 200 ? (string).size : 200), ((string).size > 0 ? (string).bytes : "")

/* ---- names.c ---- */

/* Copies text from the file as valid UTF-8, with '?' for any NUL. */
fer_status fer_onnx_copy_name(fer_arena* arena, fer_string name, const char** out_name);

/* "" for "ai.onnx"; any other domain as it is. */
fer_string fer_onnx_domain(fer_string domain);

/* "domain.name:overload", without the parts that are empty. Equal texts share their memory. */
fer_status fer_onnx_type_name(fer_loader* loader, fer_string domain, fer_string name,
                              fer_string overload, const char** out_type);

/* Reads the imports in a field of a model or a function into a table and an array. */
fer_status fer_onnx_read_opsets(fer_loader* loader, fer_string message, int number,
                                fer_table* table, fer_opset** out_opsets, size_t* out_count);

/* The version of `domain` that the nodes of a scope have. */
int fer_onnx_opset_of(const fer_scope* scope, const char* domain);

/* ---- tensor.c: each gives the caller a reference ---- */

/* `in_place` lets a large tensor point into the file, perhaps misaligned. */
fer_status fer_onnx_read_tensor(fer_loader* loader, fer_string message, bool in_place,
                                fer_tensor** out_tensor);

/* Gives the dense form of a sparse tensor. */
fer_status fer_onnx_read_sparse(fer_loader* loader, fer_string message, fer_tensor** out_tensor);

/* ---- external.c ---- */

fer_status fer_onnx_read_external(fer_loader* loader, fer_string message, const fer_type* type,
                                  bool in_place, fer_tensor** out_tensor);

/* ---- type.c ---- */

/* Fills in a port's type and dimension names. Unless `required`, a type or a size that Ferrule
 * cannot hold is left unknown. */
fer_status fer_onnx_read_type(fer_arena* arena, fer_string message, bool required, fer_port* port);

/* Refuses a rank, a known dimension or a product of them beyond the limits. */
fer_status fer_onnx_check_rank(size_t rank);
fer_status fer_onnx_check_size(const fer_shape* shape);

/* ---- attribute.c ---- */

/* Reads the attributes in a field of `message` as a list. Their tensors live as long as the module.
 */
fer_status fer_onnx_read_attributes(fer_owner* owner, fer_string message, int number,
                                    fer_attribute** out_first);

/* The value of a Constant node with these attributes, as a constant edge. */
fer_status fer_onnx_constant_edge(fer_module* module, const char* name,
                                  const fer_attribute* attributes, fer_edge** out_edge);

/* ---- scope.c ---- */

/* Gives `name` a meaning, which it must not have yet in this scope. */
fer_status fer_scope_define(fer_scope* scope, fer_string name, fer_edge* edge);

/* The same, with a new edge; a constant one if `tensor` is not NULL. */
fer_status fer_scope_define_new(fer_scope* scope, fer_string name, fer_tensor* tensor,
                                fer_edge** out_edge);

/* What `name` means in this scope alone, or NULL. */
fer_edge* fer_scope_find(const fer_scope* scope, fer_string name);

/* Finds `name` here or further out, capturing it on the way. Fails if it is nowhere. */
fer_status fer_scope_resolve(fer_scope* scope, fer_string name, fer_edge** out_edge);

/* Sets the last inputs of `node` to its captures, and appends them to its subgraphs' inputs. */
fer_status fer_owner_attach_captures(const fer_owner* owner, fer_node* node);

/* ---- nodes.c ---- */

/* Reads the nodes in a field of `message` into the scope's graph, in an order that can run. */
fer_status fer_onnx_read_nodes(fer_scope* scope, fer_string message, int number);

/* ---- graph.c ---- */

/* Sets the document's main graph and its ports. */
fer_status fer_onnx_read_main_graph(fer_loader* loader, fer_string message, fer_document* document);

fer_status fer_onnx_read_subgraph(fer_owner* owner, fer_string message, fer_graph** out_graph);

/* Gives the scope a graph with that many inputs and outputs, which must be within the limits. */
fer_status fer_onnx_start_graph(fer_scope* scope, size_t input_count, size_t output_count);

fer_status fer_onnx_set_graph_output(fer_scope* scope, int index, fer_string name);

/* ---- function.c ---- */

/* Replaces each call of one of the model's own functions by its body. */
fer_status fer_onnx_inline_functions(fer_loader* loader, fer_string model, fer_module* module);

#endif
