/* The attributes of ai.onnx.ml's operators that look values up. */
#ifndef FERRULE_CORE_OPS_ML_FEATURES_H_
#define FERRULE_CORE_OPS_ML_FEATURES_H_

#include "core/ops/column.h"

/* LabelEncoder of every version, or CategoryMapper. */
typedef struct fer_mapping {
  fer_column keys;     /* none if a key is a position in `values` */
  fer_column values;   /* none if a value is a position in `keys` */
  fer_dtype dtype;     /* of the output */
  fer_column fallback; /* one element of that type */
} fer_mapping;

FER_MUST_CHECK fer_status fer_mapping_of(const fer_node* node, fer_dtype input_dtype,
                                         fer_mapping* out_mapping);

/* The keys of a DictVectorizer whose input has keys of this type. */
fer_column fer_vocabulary_of(const fer_node* node, fer_dtype key_dtype);

#endif
