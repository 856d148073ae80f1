/* Names, domains and opset imports. */
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "core/formats/onnx/loader.h"
#include "core/formats/onnx/reader.h"

enum { MAX_TYPE_SIZE = 1024 };

fer_status fer_onnx_copy_name(fer_arena* arena, fer_string name, const char** out_name) {
  if (name.size == 0) {
    *out_name = "";
    return FER_OK;
  }
  FER_TRY(fer_arena_copy_text(arena, name.bytes, name.size, out_name));
  char* copy = (char*)*out_name;
  for (size_t i = 0; i < name.size; i++) {
    if (copy[i] == '\0') {
      copy[i] = '?';
    }
  }
  fer_text_make_utf8(copy);
  return FER_OK;
}

fer_string fer_onnx_domain(fer_string domain) {
  return domain.size == 0 || fer_string_is(domain, "ai.onnx") ? (fer_string){"", 0} : domain;
}

static void append(char* buffer, size_t* size, fer_string part) {
  if (part.size > 0) {
    memcpy(buffer + *size, part.bytes, part.size);
    *size += part.size;
  }
}

fer_status fer_onnx_type_name(fer_loader* loader, fer_string domain, fer_string name,
                              fer_string overload, const char** out_type) {
  domain = fer_onnx_domain(domain);
  if ((uint64_t)domain.size + name.size + overload.size > MAX_TYPE_SIZE) {
    return fer_fail(FER_INVALID_MODEL, "an operator's type and domain pass the limit of %d bytes",
                    MAX_TYPE_SIZE);
  }
  char text[MAX_TYPE_SIZE + 2] = "";
  size_t size = 0;
  append(text, &size, domain);
  append(text, &size, (fer_string){".", domain.size > 0});
  append(text, &size, name);
  append(text, &size, (fer_string){":", overload.size > 0});
  append(text, &size, overload);

  *out_type = fer_table_find(&loader->types, text, size);
  if (*out_type != NULL) {
    return FER_OK;
  }
  FER_TRY(fer_onnx_copy_name(loader->names, (fer_string){text, size}, out_type));
  return fer_table_put(&loader->types, &loader->scratch, *out_type, size, (void*)*out_type);
}

static fer_status read_opset(fer_loader* loader, fer_string message, fer_opset* out_opset) {
  FER_TRY(fer_message_check(message, "an opset import"));
  const fer_string domain = fer_onnx_domain(fer_message_bytes(message, ONNX_OPSET_DOMAIN));
  const int64_t version = fer_message_integer(message, ONNX_OPSET_VERSION, 0);
  if (version < 1 || version > INT_MAX) {
    return fer_fail(FER_INVALID_MODEL, "the domain \"%.*s\" is imported at opset %" PRId64,
                    FER_NAME(domain), version);
  }
  out_opset->version = (int)version;
  return fer_onnx_copy_name(loader->names, domain, &out_opset->domain);
}

fer_status fer_onnx_read_opsets(fer_loader* loader, fer_string message, int number,
                                fer_table* table, fer_opset** out_opsets, size_t* out_count) {
  const size_t capacity = fer_message_count(message, number);
  fer_opset* opsets = NULL;
  FER_TRY(fer_arena_new(loader->names, capacity, &opsets));
  size_t count = 0;
  for (fer_string item; count < capacity && fer_message_next(&message, number, &item);) {
    fer_opset* opset = &opsets[count];
    FER_TRY(read_opset(loader, item, opset));
    const size_t size = strlen(opset->domain);
    fer_opset* earlier = fer_table_find(table, opset->domain, size);
    if (earlier == NULL) {
      FER_TRY(fer_table_put(table, &loader->scratch, opset->domain, size, opset));
      count++;
    } else if (earlier->version < opset->version) {
      /* ONNX binds nodes to the highest version of a domain that is imported twice. */
      earlier->version = opset->version;
    }
  }
  *out_opsets = opsets;
  *out_count = count;
  return FER_OK;
}

int fer_onnx_opset_of(const fer_scope* scope, const char* domain) {
  const size_t size = strlen(domain);
  const fer_opset* opset = NULL;
  if (scope->function_opsets != NULL) {
    opset = fer_table_find(scope->function_opsets, domain, size);
  }
  if (opset == NULL) {
    opset = fer_table_find(&scope->loader->opsets, domain, size);
  }
  if (opset != NULL) {
    return opset->version;
  }
  return size == 0 ? FER_NEWEST_OPSET : 1;
}
