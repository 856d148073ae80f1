/* The tags that say how an array in a .bin is stored. Any other stands for a table. */
#ifndef FERRULE_CORE_FORMATS_NCNN_BIN_H_
#define FERRULE_CORE_FORMATS_NCNN_BIN_H_

enum {
  FER_TAG_FLOAT32 = 0,
  FER_TAG_SCALED_FLOAT32 = 0x0002C056,
  FER_TAG_FLOAT16 = 0x01306B47,
  FER_TAG_INT8 = 0x000D4B38,
  FER_BIN_ALIGNMENT = 4, /* of each array */
};

#endif
