/* The functions of UnaryOp, BinaryOp and shape expressions, by the names that expressions use. */
#ifndef FERRULE_CORE_OPS_NCNN_FORMULAS_H_
#define FERRULE_CORE_OPS_NCNN_FORMULAS_H_

#include "core/ops/ncnn/layer.h"

typedef struct fer_formula {
  const char* name;
  int arity;
  bool keeps_integers; /* it gives an integer for integers */
  const char* type;    /* the operator that computes it, or NULL if `build` does */
  fer_edge* (*build)(fer_layer* layer, fer_edge* a, fer_edge* b);
} fer_formula;

/* NULL if there is none. */
const fer_formula* fer_formula_named(fer_string name);

/* `b` is NULL for a function of one argument. */
fer_edge* fer_formula_apply(fer_layer* layer, const fer_formula* formula, fer_edge* a, fer_edge* b);

#endif
