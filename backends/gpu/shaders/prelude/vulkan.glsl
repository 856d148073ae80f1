/* The kernel language, in Vulkan's GLSL. ../README.md describes it. */
#extension GL_EXT_control_flow_attributes : require
#ifdef FER_GPU_NARROW_STORAGE
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
#endif
#ifdef FER_GPU_HALF_ARITHMETIC
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#endif
#ifdef FER_GPU_SUBGROUPS
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_shuffle : require
#endif
#ifdef FER_GPU_MATRICES
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_shader_subgroup_vote : require
#extension GL_KHR_memory_scope_semantics : require
#endif

layout(local_size_x_id = 0, local_size_y_id = 1, local_size_z_id = 2) in;

#define GROUP_X gl_WorkGroupSize.x
#define GROUP_Y gl_WorkGroupSize.y
#define GROUP_Z gl_WorkGroupSize.z
#define LOCAL_ID gl_LocalInvocationID
#define GROUP_ID gl_WorkGroupID
#define GLOBAL_ID gl_GlobalInvocationID
#define GROUP_COUNT gl_NumWorkGroups
#define UNROLL [[unroll]]

#define group_barrier() barrier()
#define fabs abs
#define to_vec4 vec4
#define to_ivec4 ivec4
#define to_uvec4 uvec4

uint high_product(uint a, uint b) {
  uint high;
  uint low;
  umulExtended(a, b, high, low);
  return high;
}

#define load_word(b, i) b##_words[i]
#define load_words2(b, i) b##_pairs[i]
#define load_words4(b, i) b##_quads[i]
#define store_word(b, i, value) b##_words[i] = (value)
#define store_words2(b, i, value) b##_pairs[i] = (value)
#define store_words4(b, i, value) b##_quads[i] = (value)
#define swap_word(b, i, expected, value) atomicCompSwap(b##_words[i], expected, value)
#define load_short(b, i) bitfieldExtract(b##_words[(i) >> 1], int((i) & 1u) * 16, 16)
#define load_byte(b, i) bitfieldExtract(b##_words[(i) >> 2], int((i) & 3u) * 8, 8)
#define load_half(b, i) unpackHalf2x16(load_short(b, i)).x
#define load_halves4(b, i) unpack_halves(b##_pairs[i])
#define store_half(b, i, value) store_short(b, i, packHalf2x16(vec2(value, 0.0)))
#define store_halves4(b, i, value) b##_pairs[i] = pack_halves(value)

#ifdef FER_GPU_NARROW_STORAGE
#define store_short(b, i, value) b##_shorts[i] = uint16_t(value)
#define store_byte(b, i, value) b##_bytes[i] = uint8_t(value)
#else
/* Another invocation may be writing the rest of the word. The field changes in one step, since a
 * driver may put off loading an input that the output overwrites until the value is needed. */
#define store_field(word, mask, shift, value) \
  atomicXor(word, (((atomicOr(word, 0u) >> (shift)) ^ (value)) & (mask)) << (shift))
#define store_short(b, i, value) store_field(b##_words[(i) >> 1], 0xffffu, ((i) & 1u) * 16u, value)
#define store_byte(b, i, value) store_field(b##_words[(i) >> 2], 0xffu, ((i) & 3u) * 8u, value)
#endif
