#version 450
// Draws three balls over a scrolling floor, in RGBA8.
#include "frame.glsl"

layout(local_size_x = 8, local_size_y = 8) in;

const vec3 BALL_COLOURS[] = {vec3(0.9, 0.2, 0.2), vec3(0.2, 0.8, 0.3), vec3(1.0, 0.8, 0.1)};

vec3 scene(vec2 at, float time) {
  const ivec2 tile = ivec2((at + vec2(time * 0.2, 0)) * 5);
  vec3 colour = mix(vec3(0.1, 0.2, 0.4), vec3(0.3, 0.45, 0.7), (tile.x + tile.y) % 2);
  for (int ball = 0; ball < BALL_COLOURS.length(); ball++) {
    const float angle = time + 2.1 * ball;
    const float reach = distance(at, vec2(0.67 + 0.4 * cos(angle), 0.55 + 0.25 * sin(angle))) / 0.16;
    colour = reach < 1 ? BALL_COLOURS[ball] * (1 - 0.4 * reach * reach) : colour;
  }
  return colour;
}

void main() {
  const uvec2 at = gl_GlobalInvocationID.xy;
  const vec3 bar = vec3((frame.number >> (at.x * BITS / frame.width)) & 1);
  const vec3 colour = at.y < STRIP_HEIGHT ? bar : scene(vec2(at) / frame.height, frame.number * 0.02);
  pixels[at.y * frame.width + at.x] = packUnorm4x8(vec4(colour, 1));
}
