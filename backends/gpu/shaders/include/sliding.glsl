/* A window over three spatial axes, the outermost first. Positions are unsigned, so that one before
 * the input's start is also past its end. */
PARAMETER uint geometry[18];

#define INPUT_SIZE(axis) p.geometry[axis]
#define OUTPUT_SIZE(axis) p.geometry[3 + (axis)]
#define KERNEL_SIZE(axis) p.geometry[6 + (axis)]
#define STRIDE(axis) p.geometry[9 + (axis)]
#define DILATION(axis) p.geometry[12 + (axis)]
#define PADDING(axis) p.geometry[15 + (axis)]

/* The three coordinates of an output position, and then its image. With a `rank` of 2 the outermost
 * axis has one element. */
uvec4 output_coordinates(uint position, uint rank) {
  const uint line = position / OUTPUT_SIZE(2);
  const uint plane = line / OUTPUT_SIZE(1);
  const uint image = rank > 2u ? plane / OUTPUT_SIZE(0) : plane;
  return uvec4(rank > 2u ? plane - image * OUTPUT_SIZE(0) : 0u, line - plane * OUTPUT_SIZE(1),
               position - line * OUTPUT_SIZE(2), image);
}

uint input_position(uint image, uint plane, uint line, uint column) {
  return ((image * INPUT_SIZE(0) + plane) * INPUT_SIZE(1) + line) * INPUT_SIZE(2) + column;
}

/* The input coordinates that an output position's first tap reads, and then their position. */
uvec4 window_origin(uint position, uint rank) {
  const uvec4 at = output_coordinates(position, rank);
  const uint plane = rank > 2u ? at.x * STRIDE(0) - PADDING(0) : 0u;
  const uint line = at.y * STRIDE(1) - PADDING(1);
  const uint column = at.z * STRIDE(2) - PADDING(2);
  return uvec4(plane, line, column, input_position(at.w, plane, line, column));
}

/* What a tap adds to an origin. */
uvec4 window_tap(uint tap, uint rank) {
  const uint lines = tap / KERNEL_SIZE(2);
  const uint planes = rank > 2u ? lines / KERNEL_SIZE(1) : 0u;
  const uint plane = planes * DILATION(0);
  const uint line = (lines - planes * KERNEL_SIZE(1)) * DILATION(1);
  const uint column = (tap - lines * KERNEL_SIZE(2)) * DILATION(2);
  return uvec4(plane, line, column, input_position(0u, plane, line, column));
}

/* The same for a square kernel of two axes, whose side is a constant. */
uvec4 square_tap(uint tap, uint side) {
  const uint line = tap / side * DILATION(1);
  const uint column = tap % side * DILATION(2);
  return uvec4(0u, line, column, line * INPUT_SIZE(2) + column);
}

bool is_in_input(uvec4 at, uint rank) {
  return (rank < 3u || at.x < INPUT_SIZE(0)) && at.y < INPUT_SIZE(1) && at.z < INPUT_SIZE(2);
}
