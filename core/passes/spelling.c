#include "core/passes/spelling.h"

#include <string.h>

#include "core/base/checked.h"
#include "core/ops/ncnn/layer.h"

enum { MAX_NAME = 63, MAX_EDITS = 3, SHORTEST_ABBREVIATION = 8, FAR = 1000 };

static bool same_letter(char a, char b) { return (a | 0x20) == (b | 0x20); }

/* Letters to add, remove, change or swap with a neighbour. Case is free. */
static int64_t edit_distance(const char* a, int a_size, const char* b, int b_size) {
  uint8_t edits[MAX_NAME + 1][MAX_NAME + 1];
  for (int i = 0; i <= a_size; i++) {
    for (int j = 0; j <= b_size; j++) {
      int64_t best = i + j;
      if (i > 0 && j > 0) {
        best = fer_min(edits[i - 1][j], edits[i][j - 1]) + 1;
        best = fer_min(best, edits[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
      }
      if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) && same_letter(a[i - 2], b[j - 1])) {
        best = fer_min(best, edits[i - 2][j - 2] + 1);
      }
      edits[i][j] = (uint8_t)best;
    }
  }
  return edits[a_size][b_size];
}

/* Longer names may be further off, and may be cut short, as "LayerNorm" is. */
static int64_t distance(const char* name, const char* known) {
  const size_t size = strlen(name);
  const size_t known_size = strlen(known);
  if (size > MAX_NAME || known_size > MAX_NAME) {
    return FAR;
  }
  const int64_t edits = edit_distance(name, (int)size, known, (int)known_size);
  if (edits <= fer_min(((int64_t)size + 2) / 5, MAX_EDITS)) {
    return edits;
  }
  return size >= SHORTEST_ABBREVIATION && strncmp(name, known, size) == 0 ? MAX_EDITS + edits : FAR;
}

const char* fer_nearest_op_type(const char* name, const char* domain) {
  static const char private_prefix[] = "ferrule.";
  const char* nearest = "";
  int64_t least = 2 * FAR;
  for (size_t i = 0; i < fer_op_count(); i++) {
    const char* type = fer_op_at(i)->type;
    const char* dot = strrchr(type, '.');
    const int64_t score = (2 * distance(name, dot != NULL ? dot + 1 : type)) + (dot != NULL);
    const bool same_format =
        fer_text_matches(FER_NCNN_DOMAIN ".*", type) == fer_text_equal(domain, FER_NCNN_DOMAIN);
    if (score < least && same_format &&
        strncmp(type, private_prefix, sizeof(private_prefix) - 1) != 0) {
      least = score;
      nearest = type;
    }
  }
  return nearest;
}
