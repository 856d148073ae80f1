/* The kernel language, in OpenCL C 1.2. ../README.md describes it. */
#define OPENCL 1

typedef float2 vec2;
typedef float3 vec3;
typedef float4 vec4;
typedef int2 ivec2;
typedef int3 ivec3;
typedef int4 ivec4;
typedef uint2 uvec2;
typedef uint3 uvec3;
typedef uint4 uvec4;

#define GROUP_X ((uint)CONSTANT_0)
#define GROUP_Y ((uint)CONSTANT_1)
#define GROUP_Z ((uint)CONSTANT_2)
#define ALONG_AXES(get) ((uint3)((uint)get(0), (uint)get(1), (uint)get(2)))
#define LOCAL_ID ALONG_AXES(get_local_id)
#define GROUP_ID ALONG_AXES(get_group_id)
#define GLOBAL_ID ALONG_AXES(get_global_id)
#define GROUP_COUNT ALONG_AXES(get_num_groups)
#define UNROLL _Pragma("unroll")
#define precise const
#define FUNCTION static inline __attribute__((always_inline))

#define group_barrier() barrier(CLK_LOCAL_MEM_FENCE)
#define to_vec4 convert_float4
#define to_ivec4 convert_int4
#define to_uvec4 convert_uint4
#define floatBitsToUint as_uint
#define uintBitsToFloat as_float
#define inversesqrt rsqrt
#define roundEven rint
#define high_product mul_hi
#define findMSB(x) (31 - (int)clz(x))

FUNCTION float2 unpackHalf2x16(uint bits) {
  const ushort2 halves = as_ushort2(bits);
  return vload_half2(0, (const half*)&halves);
}

FUNCTION uint packHalf2x16(float2 value) {
  ushort2 halves;
  vstore_half2_rte(value, 0, (half*)&halves);
  return as_uint(halves);
}

#define load_word(b, i) ((global uint*)b##_buffer)[i]
#define load_words2(b, i) ((global uint2*)b##_buffer)[i]
#define load_words4(b, i) ((global uint4*)b##_buffer)[i]
#define store_word(b, i, value) ((global uint*)b##_buffer)[i] = (value)
#define store_words2(b, i, value) ((global uint2*)b##_buffer)[i] = (value)
#define store_words4(b, i, value) ((global uint4*)b##_buffer)[i] = (value)
#define swap_word(b, i, expected, value) atomic_cmpxchg((global uint*)b##_buffer + (i), expected, value)
#define load_short(b, i) (uint)((global ushort*)b##_buffer)[i]
#define load_byte(b, i) (uint) b##_buffer[i]
#define store_short(b, i, value) ((global ushort*)b##_buffer)[i] = (ushort)(value)
#define store_byte(b, i, value) b##_buffer[i] = (uchar)(value)
#define load_half(b, i) vload_half(i, (global half*)b##_buffer)
#define load_halves4(b, i) vloada_half4(i, (global half*)b##_buffer)
#define store_half(b, i, value) vstore_half_rte(value, i, (global half*)b##_buffer)
#define store_halves4(b, i, value) vstorea_half4_rte(value, i, (global half*)b##_buffer)
