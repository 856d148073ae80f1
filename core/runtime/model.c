#include "core/runtime/model.h"

#include "core/formats/read.h"
#include "core/ops/ncnn/layer.h"
#include "core/runtime/input_form.h"

static void destroy_model(void* self) {
  fer_model* model = self;
  fer_module_free(model->document.module);
  fer_guarded_mutex_destroy(&model->guard);
  fer_free(model);
}

fer_status fer_model_new_by(fer_pool* pool, fer_document_writer write, const void* context,
                            fer_model** out_model) {
  fer_meter meter;
  fer_document document;
  fer_model* model = NULL;
  fer_meter_start(&meter);
  fer_status status = write(pool, context, &document);
  if (status == FER_OK) {
    status = fer_allocate(pool, sizeof *model, FER_FOR_GRAPH, (void*)&model);
    if (status != FER_OK) {
      fer_module_free(document.module);
    }
  }
  fer_meter_stop(&meter);
  FER_TRY(status);
  fer_object_init(&model->object, destroy_model);
  model->pool = pool;
  model->document = document;
  model->footprint = meter;
  fer_guarded_mutex_init(&model->lock, &model->guard);
  *out_model = model;
  return FER_OK;
}

static fer_status read_source(fer_pool* pool, const void* source, fer_document* out_document) {
  return fer_read_document(pool, source, out_document);
}

fer_status fer_model_new(fer_pool* pool, const fer_source* source, fer_model** out_model) {
  return fer_model_new_by(pool, read_source, source, out_model);
}

static fer_status find_port(const fer_port* ports, int count, int listed_count, const char* what,
                            const char* name, int* out_index) {
  enum { MOST_LISTED = 16 };
  for (int index = 0; index < count; index++) {
    if (fer_text_equal(ports[index].name, name)) {
      *out_index = index;
      return FER_OK;
    }
  }
  char names[FER_MESSAGE_CAPACITY / 2] = "";
  for (int index = 0; index < listed_count && index < MOST_LISTED; index++) {
    fer_text_append(names, sizeof names, "%s\"%.100s\"", index > 0 ? ", " : "", ports[index].name);
  }
  if (listed_count > MOST_LISTED) {
    fer_text_append(names, sizeof names, " and %d more", listed_count - MOST_LISTED);
  }
  return fer_fail(FER_INVALID_INPUT, "the model has no %s \"%.200s\"; its %ss are: %s", what, name,
                  what, listed_count > 0 ? names : "none");
}

fer_status fer_model_input_index(const fer_model* model, const char* name, int* out_index) {
  const fer_document* document = &model->document;
  return find_port(document->inputs, document->input_count, document->required_input_count, "input",
                   name, out_index);
}

fer_status fer_model_output_index(const fer_model* model, const char* name, int* out_index) {
  const fer_document* document = &model->document;
  return find_port(document->outputs, document->output_count, document->output_count, "output",
                   name, out_index);
}

static bool shape_fits(const fer_port* port, const fer_shape* given) {
  const fer_shape binding = fer_port_binding_shape(port);
  return !fer_shapes_conflict(given, &binding) &&
         (!port->is_hint || (given->rank >= 1 && given->rank <= FER_NCNN_MAX_RANK));
}

fer_status fer_port_check(const fer_port* port, const char* what, const fer_type* given) {
  const fer_type* expected = &port->type;
  const bool keys_fit = given->key_dtype == expected->key_dtype || given->key_dtype == FER_NO_DTYPE;
  const bool fits = given->kind == FER_KIND_NOTHING
                        ? expected->optional
                        : given->kind == expected->kind && given->dtype == expected->dtype &&
                              keys_fit && shape_fits(port, &given->shape);
  if (!fits) {
    const bool is_rank = port->is_hint && given->shape.rank != expected->shape.rank;
    return fer_fail(FER_INVALID_INPUT, "%s \"%.200s\": expected %s, got %s%s", what, port->name,
                    fer_type_text(expected).chars, fer_type_text(given).chars,
                    is_rank ? "; an ncnn blob has 1 to 4 axes, and no batch axis" : "");
  }
  return FER_OK;
}

void fer_port_refine(fer_port* port, const fer_type* found) {
  const fer_shape declared = port->type.shape;
  port->type = *found;
  fer_shape* shape = &port->type.shape;
  if (shape->rank == FER_RANK_UNKNOWN && found->kind == FER_KIND_TENSOR) {
    *shape = declared;
    return;
  }
  for (int axis = 0; axis < shape->rank; axis++) {
    const bool known = fer_dim_is_known(shape->dims[axis]);
    if (known || declared.rank != shape->rank) {
      port->dim_names[axis] = NULL;
    }
    if (!known) {
      shape->dims[axis] = declared.rank == shape->rank ? declared.dims[axis] : FER_DIM_UNKNOWN;
    }
  }
}
