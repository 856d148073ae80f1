/* The block formats of DequantizePacked, which are those of GGUF files. */
#ifndef FERRULE_CORE_OPS_QUANTISED_GGUF_H_
#define FERRULE_CORE_OPS_QUANTISED_GGUF_H_

#include "core/graph/attribute.h"

typedef struct fer_gguf_format {
  const char* name; /* after "gguf:" */
  int elements;     /* in a block */
  int bytes;
  float (*decode)(const uint8_t* block, int index);
} fer_gguf_format;

/* Ends with a row of zeros. */
extern const fer_gguf_format fer_gguf_formats[];

/* The format that a DequantizePacked names. */
FER_MUST_CHECK fer_status fer_gguf_format_of(const fer_node* node,
                                             const fer_gguf_format** out_format);

#endif
