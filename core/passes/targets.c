#include "core/passes/targets.h"

int fer_first_opset_of(const char* type) {
  static const struct {
    const char* type;
    int opset;
  } operators[] = {
      {"HardSwish", 14},          {"LayerNormalization", 17}, {"Mish", 18},  {"Gelu", 20},
      {"GroupNormalization", 21}, {"RMSNormalization", 23},   {"Swish", 24},
  };
  for (size_t index = 0; index < FER_COUNT_OF(operators); index++) {
    if (fer_text_equal(type, operators[index].type)) {
      return operators[index].opset;
    }
  }
  return 0;
}
