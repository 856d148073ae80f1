/* Chooses among the builds of the SIMD code at run time.
 *
 * Each source file of simd/ is compiled once for each instruction set. It keeps its functions
 * static, and exports a table of them:
 *
 *   FER_SIMD_DECLARE(fer_blur_routines, fer_blur);                  in its header
 *   const fer_blur_routines FER_SIMD(fer_blur) = {...};             in the source file
 *   const fer_blur_routines* blur = FER_SIMD_SELECT(fer_blur);      in a kernel
 *
 * One SIMD file reaches another's table of the same build as FER_SIMD(name). */
#ifndef FERRULE_BACKENDS_CPU_ISA_H_
#define FERRULE_BACKENDS_CPU_ISA_H_

#include <stdbool.h>

/* Each includes those before it. */
typedef enum fer_isa {
  FER_CPU_PORTABLE, /* what every CPU of the architecture has: NEON on arm64 */
  FER_CPU_AVX2,     /* with FMA and F16C */
  FER_CPU_AVX512,   /* F, BW, DQ and VL */
} fer_isa;

/* The best that the CPU has. The environment variable FERRULE_MAX_ISA, which is read once, lowers
 * it to "portable" or "avx2". */
fer_isa fer_cpu_isa(void);

/* Whether the CPU has a dot product of bytes (VNNI, or Arm's) for the vectors of `isa`. False once
 * FERRULE_MAX_ISA has lowered the instruction set, which then stands for an older CPU. */
bool fer_cpu_has_byte_dot(fer_isa isa);

const char* fer_isa_name(fer_isa isa);

#define FER_SIMD_JOIN(name, isa) name##_##isa
#define FER_SIMD_NAME(name, isa) FER_SIMD_JOIN(name, isa)
#define FER_SIMD(name) FER_SIMD_NAME(name, FER_ISA)

/* FER_SIMD_FOR() is the table of a given instruction set, which the CPU must have. */
#if defined(__x86_64__)
#define FER_SIMD_DECLARE(type, name) extern const type name##_portable, name##_avx2, name##_avx512
#define FER_SIMD_FOR(name, isa) \
  ((__typeof__ (&name##_portable)[]){&name##_portable, &name##_avx2, &name##_avx512}[isa])
#else
#define FER_SIMD_DECLARE(type, name) extern const type name##_portable
#define FER_SIMD_FOR(name, isa) ((void)(isa), &name##_portable)
#endif

#define FER_SIMD_SELECT(name) FER_SIMD_FOR(name, fer_cpu_isa())

#endif
