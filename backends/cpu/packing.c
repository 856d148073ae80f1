/* Pack and Unpack treat each row of words as a stream of bits, the lowest first. */
#include "core/ops/packing.h"

#include <inttypes.h>
#include <string.h>

#include "backends/cpu/families.h"
#include "core/base/checked.h"
#include "core/ops/indexing.h"

/* One row of digits and its words. In both, neighbours lie `stride` elements apart. */
typedef struct packed_row {
  uint8_t* digits;
  uint8_t* words;
  int64_t length;
  int64_t stride;
  int64_t word_size;
} packed_row;

/* Every target is little-endian. */
static uint8_t* byte_of_bit(const packed_row* row, int64_t bit) {
  const int64_t byte = bit / 8;
  const int64_t within = byte & (row->word_size - 1);
  return row->words + ((byte - within) * row->stride) + within;
}

static fer_status pack_row(const fer_call* call, const packed_row* row) {
  const fer_packing* packing = call->state;
  int64_t bit = 0;
  for (int64_t first = 0; first < row->length; first += packing->group_size) {
    uint64_t code = 0;
    for (int64_t at = fer_min(first + packing->group_size, row->length) - 1; at >= first; at--) {
      const uint8_t digit = row->digits[at * row->stride];
      if (digit >= packing->radix) {
        return fer_node_fail(call->node, FER_INVALID_INPUT,
                             "the input holds %d, and must be below %" PRId64, digit,
                             packing->radix);
      }
      code = (code * (uint64_t)packing->radix) + digit;
    }
    for (int64_t done = 0; done < packing->width; done += 8 - ((bit + done) % 8)) {
      *byte_of_bit(row, bit + done) |= (uint8_t)((code >> done) << ((bit + done) % 8));
    }
    bit += packing->width;
  }
  return FER_OK;
}

static fer_status unpack_row(const fer_call* call, const packed_row* row) {
  const fer_packing* packing = call->state;
  int64_t bit = 0;
  for (int64_t first = 0; first < row->length; first += packing->group_size) {
    uint64_t code = 0;
    for (int64_t done = 0; done < packing->width; done += 8 - ((bit + done) % 8)) {
      code |= (uint64_t)(*byte_of_bit(row, bit + done) >> ((bit + done) % 8)) << done;
    }
    code &= ((uint64_t)1 << packing->width) - 1;
    bit += packing->width;
    if (code >= (uint64_t)packing->code_limit) {
      return fer_node_fail(call->node, FER_INVALID_INPUT,
                           "a packed group is %" PRIu64 ", and must be below %" PRId64, code,
                           packing->code_limit);
    }
    for (int64_t at = first; at < fer_min(first + packing->group_size, row->length); at++) {
      row->digits[at * row->stride] = (uint8_t)(code % (uint64_t)packing->radix);
      code /= (uint64_t)packing->radix;
    }
  }
  return FER_OK;
}

static fer_status convert_rows(const fer_call* call, const fer_operand* digits,
                               const fer_operand* words,
                               fer_status (*convert)(const fer_call*, const packed_row*)) {
  const int axis = fer_checked_axis(call->node, -1, digits->shape.rank);
  packed_row row = {.length = digits->shape.dims[axis],
                    .stride = fer_shape_product(&digits->shape, axis + 1, digits->shape.rank),
                    .word_size = (int64_t)fer_dtype_size(words->dtype)};
  for (int64_t index = 0; index < digits->count / row.length; index++) {
    const int64_t column = index % row.stride;
    const int64_t first_word = ((index - column) * words->shape.dims[axis]) + column;
    row.digits = (uint8_t*)digits->data + ((index - column) * row.length) + column;
    row.words = (uint8_t*)words->data + (first_word * row.word_size);
    FER_TRY(convert(call, &row));
  }
  return FER_OK;
}

static fer_status packing_create(const fer_node* node, fer_arena* arena, void* state) {
  (void)arena;
  return fer_read_packing(node, state);
}

static fer_status pack_run(fer_call* call) {
  memset(call->outputs[0].data, 0, fer_operand_bytes(&call->outputs[0]));
  return convert_rows(call, &call->inputs[0], &call->outputs[0], pack_row);
}

static fer_status unpack_run(fer_call* call) {
  return convert_rows(call, &call->outputs[0], &call->inputs[0], unpack_row);
}

const fer_kernel fer_cpu_packing_kernels[] = {
    {.op = "Pack", .state_size = sizeof(fer_packing), .create = packing_create, .run = pack_run},
    {.op = "Unpack",
     .state_size = sizeof(fer_packing),
     .create = packing_create,
     .run = unpack_run},
    {0},
};
