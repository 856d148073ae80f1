/* A headless renderer that knows nothing of Ferrule. It draws frames into a ring of buffers, and
 * reads back from each result only the frame number that it shows. */
#ifndef INTEROP_RENDERER_H_
#define INTEROP_RENDERER_H_

#include "gpu.h"

enum { WIDTH = 320, HEIGHT = 240, PICTURE_BYTES = WIDTH * HEIGHT * 4, RING = 3, FRAMES = 1000 };

/* One of the two things that are done for each frame: drawing it, and checking its result. */
typedef struct pass {
  gpu_buffer picture;
  VkDescriptorSet set;
  VkCommandBuffer commands;
} pass;

typedef struct slot {
  pass frame;
  pass result;
  VkSemaphore drawn;     /* the renderer signals it */
  VkSemaphore processed; /* the renderer waits on it */
  VkFence checked;
} slot;

typedef struct renderer {
  const gpu* gpu;
  VkDescriptorSetLayout set_layout;
  VkPipelineLayout layout;
  VkDescriptorPool descriptor_pool;
  VkCommandPool command_pool;
  VkPipeline drawing;
  VkPipeline checking;
  gpu_buffer log; /* the number that each frame's result showed */
  slot slots[RING];
} renderer;

void renderer_open(renderer* self, const gpu* device);
void renderer_close(const renderer* self);

/* Submits the drawing of a frame, once its slot of the ring is free, and returns that slot. */
const slot* renderer_draw(const renderer* self, uint32_t number);

/* Submits the reading of that frame's result. */
void renderer_check(const renderer* self, uint32_t number);

/* Waits for all frames, and counts the results that showed their own frame's number. */
int renderer_count_matches(const renderer* self);

/* After that: writes a frame and its result side by side, as a PPM file. */
bool renderer_save(const renderer* self, uint32_t number, const char* path);

#endif
