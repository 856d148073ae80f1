/* A window over three axes, the outermost first, as kernels/window.c encodes it. */
#include "backends/gpu/kernels/window.h"

PARAMETER int window[21];

#define WINDOW_WORD(axis, field) p.window[(axis) * FER_GPU_WINDOW_AXIS_WORDS + (field)]
#define INPUT_SIZE(axis) WINDOW_WORD(axis, 0)
#define OUTPUT_SIZE(axis) WINDOW_WORD(axis, 1)
#define KERNEL_SIZE(axis) WINDOW_WORD(axis, 2)
#define STRIDE(axis) WINDOW_WORD(axis, 3)
#define DILATION(axis) WINDOW_WORD(axis, 4)
#define PAD_BEGIN(axis) WINDOW_WORD(axis, 5)
#define PAD_END(axis) WINDOW_WORD(axis, 6)

#define PIXELS (INPUT_SIZE(0) * INPUT_SIZE(1) * INPUT_SIZE(2))
#define POSITIONS (OUTPUT_SIZE(0) * OUTPUT_SIZE(1) * OUTPUT_SIZE(2))
#define TAPS (KERNEL_SIZE(0) * KERNEL_SIZE(1) * KERNEL_SIZE(2))
