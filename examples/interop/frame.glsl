// What both shaders know of a frame. Its number stands in a strip of bars along the top.

const uint BITS = 16;
const uint STRIP_HEIGHT = 12;

layout(push_constant) uniform Frame {
  uint number;
  uint width;
  uint height;
} frame;

layout(binding = 0) buffer Picture { uint pixels[]; };
