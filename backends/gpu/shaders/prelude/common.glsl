/* What every kernel has, in both APIs. */
#include "core/graph/dtype.h"

/* As in launch.h: a float32 tensor that is written as float16, which saturates. */
#define FER_HALVED 31

#define GROUP_SIZE (GROUP_X * GROUP_Y * GROUP_Z)
#define INFINITE uintBitsToFloat(0x7f800000u)
#define NOT_A_NUMBER uintBitsToFloat(0x7fc00000u)

#define ONLY(type) (1u << (type))
#define IS_AMONG(type, types) ((ONLY(type) & (types)) != 0u)
#define HALVES (ONLY(FER_FLOAT16) | ONLY(FER_HALVED))
#define IS_HALF(type) IS_AMONG(type, HALVES)
#define IS_FLOAT(type) IS_AMONG(type, ONLY(FER_FLOAT32) | ONLY(FER_BFLOAT16) | HALVES)
#define HAS_1_BYTE(type) IS_AMONG(type, ONLY(FER_BOOL) | ONLY(FER_UINT8) | ONLY(FER_INT8))
#define HAS_4_BYTES(type) IS_AMONG(type, ONLY(FER_FLOAT32) | ONLY(FER_INT32) | ONLY(FER_UINT32))
#define HAS_8_BYTES(type) IS_AMONG(type, ONLY(FER_INT64) | ONLY(FER_UINT64))

/* These two suit a grid from fer_grid_of_groups() or fer_grid_of_items(), which may be too large. */
uint group_index() { return GROUP_ID.y * GROUP_COUNT.x + GROUP_ID.x; }
uint item_index() { return group_index() * GROUP_X + LOCAL_ID.x; }

/* By the bits, since a driver may assume that floats are finite. */
bool is_nan(float x) { return (floatBitsToUint(x) & 0x7fffffffu) > 0x7f800000u; }
bool is_infinite(float x) { return (floatBitsToUint(x) & 0x7fffffffu) == 0x7f800000u; }

float component(vec4 v, uint index) {
  return index == 0u ? v.x : index == 1u ? v.y : index == 2u ? v.z : v.w;
}

vec4 floats_of_bits(uvec4 bits) {
  return vec4(uintBitsToFloat(bits.x), uintBitsToFloat(bits.y), uintBitsToFloat(bits.z),
              uintBitsToFloat(bits.w));
}

uvec4 bits_of_floats(vec4 v) {
  return uvec4(floatBitsToUint(v.x), floatBitsToUint(v.y), floatBitsToUint(v.z),
               floatBitsToUint(v.w));
}

vec4 unpack_halves(uvec2 bits) { return vec4(unpackHalf2x16(bits.x), unpackHalf2x16(bits.y)); }
uvec2 pack_halves(vec4 v) { return uvec2(packHalf2x16(v.xy), packHalf2x16(v.zw)); }

/* Brings a finite value within the range of float16. */
float saturate_half(float x) {
  const uint bits = floatBitsToUint(x);
  const bool is_too_large = (bits & 0x7fffffffu) - 0x477fe000u < 0x7f800000u - 0x477fe000u;
  return is_too_large ? uintBitsToFloat((bits & 0x80000000u) | 0x477fe000u) : x;
}

/* A quick test that all four are numbers within the range of float16. */
bool are_modest(vec4 v) {
  return floatBitsToUint((fabs(v.x) + fabs(v.y)) + (fabs(v.z) + fabs(v.w))) < 0x477fe000u;
}

vec4 saturate_halves(vec4 v) {
  if (are_modest(v)) {
    return v;
  }
  return vec4(saturate_half(v.x), saturate_half(v.y), saturate_half(v.z), saturate_half(v.w));
}

#define load(b, i) b##_load(i)
#define load4(b, i) b##_load4(i)
#define load_bits(b, i) b##_load_bits(i)
#define store(b, i, value) b##_store(i, value)
#define store4(b, i, value) b##_store4(i, value)
#define store_bits(b, i, value) b##_store_bits(i, value)
#define TYPE(b) b##_type
