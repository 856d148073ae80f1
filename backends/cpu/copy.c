#include "backends/cpu/copy.h"

#include <string.h>

#include "backends/cpu/transpose.h"
#include "core/base/checked.h"

enum {
  LONGEST_UNIT = 4096, /* bytes; a longer run stays an axis, so that threads can share it */
  TILE_SIDE = 64,
  PATTERN_SIZE = 32,
};

const char fer_cpu_zero_element[16] = {0};

/* A copy of units of `unit` bytes, whose strides count bytes. It has at least one axis. */
typedef struct copy_job {
  char* to;
  const char* from;
  int64_t unit;
  int rank;
  fer_copy_axis axes[FER_MAX_COPY_RANK];
  int64_t tile_rows; /* of a transposition, whose last two axes are the columns and the rows */
  int64_t tile_columns;
} copy_job;

/* These are inlined with constant sizes, which turns each memcpy into one move. */
static inline void repeat_unit(char* to, const char* from, size_t total, size_t size) {
  char pattern[PATTERN_SIZE];
  for (size_t done = 0; done < PATTERN_SIZE; done += size) {
    memcpy(pattern + done, from, size);
  }
  size_t done = 0;
  for (; done + PATTERN_SIZE <= total; done += PATTERN_SIZE) {
    memcpy(to + done, pattern, PATTERN_SIZE);
  }
  for (; done < total; done += size) {
    memcpy(to + done, pattern, size);
  }
}

static inline void copy_units(char* to, const char* from, const fer_copy_axis* axis, int64_t count,
                              size_t size) {
  const int64_t from_stride = axis->from_stride;
  const int64_t to_stride = axis->to_stride;
  if (from_stride == 0 && to_stride == (int64_t)size && count >= 16 && PATTERN_SIZE % size == 0) {
    repeat_unit(to, from, (size_t)count * size, size);
    return;
  }
  for (int64_t index = 0; index < count; index++) {
    memcpy(to + (index * to_stride), from + (index * from_stride), size);
  }
}

static inline void gather_units(char* to, const char* from, const int64_t* offsets, int64_t count,
                                size_t size) {
  for (int64_t index = 0; index < count; index++) {
    memcpy(to + (index * size), from + offsets[index], size);
  }
}

static void copy_line(char* to, const char* from, const fer_copy_axis* axis, int64_t count,
                      int64_t unit) {
  if (axis->from_stride == unit && axis->to_stride == unit) {
    memcpy(to, from, (size_t)(count * unit));
  } else if (unit == 4) {
    copy_units(to, from, axis, count, 4);
  } else if (unit == 8) {
    copy_units(to, from, axis, count, 8);
  } else if (unit == 1) {
    copy_units(to, from, axis, count, 1);
  } else if (unit == 2) {
    copy_units(to, from, axis, count, 2);
  } else if (unit == 12) {
    copy_units(to, from, axis, count, 12);
  } else if (unit == 16) {
    copy_units(to, from, axis, count, 16);
  } else {
    copy_units(to, from, axis, count, (size_t)unit);
  }
}

void fer_cpu_gather_units(void* to, const void* from, const int64_t* offsets, int64_t count,
                          size_t size) {
  if (size == 4) {
    gather_units(to, from, offsets, count, 4);
  } else if (size == 8) {
    gather_units(to, from, offsets, count, 8);
  } else if (size == 1) {
    gather_units(to, from, offsets, count, 1);
  } else if (size == 2) {
    gather_units(to, from, offsets, count, 2);
  } else if (size == 12) {
    gather_units(to, from, offsets, count, 12);
  } else {
    gather_units(to, from, offsets, count, size);
  }
}

/* A position along the first `rank` axes of a job. */
typedef struct cursor {
  int rank;
  int64_t to;
  int64_t from;
  int64_t indices[FER_MAX_COPY_RANK];
} cursor;

static void cursor_start(cursor* at, const copy_job* job, int rank, int64_t position) {
  at->rank = rank;
  at->to = 0;
  at->from = 0;
  for (int axis = rank - 1; axis >= 0; axis--) {
    at->indices[axis] = 0;
    if (position != 0) {
      at->indices[axis] = position % job->axes[axis].size;
      position /= job->axes[axis].size;
      at->to += at->indices[axis] * job->axes[axis].to_stride;
      at->from += at->indices[axis] * job->axes[axis].from_stride;
    }
  }
}

static inline void cursor_advance(cursor* at, const copy_job* job) {
  for (int index = at->rank - 1; index >= 0; index--) {
    const fer_copy_axis* axis = &job->axes[index];
    at->to += axis->to_stride;
    at->from += axis->from_stride;
    if (++at->indices[index] < axis->size) {
      return;
    }
    at->indices[index] = 0;
    at->to -= axis->size * axis->to_stride;
    at->from -= axis->size * axis->from_stride;
  }
}

static void copy_task(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const copy_job* job = context;
  const fer_copy_axis* line = &job->axes[job->rank - 1];
  int64_t skipped = begin % line->size;
  cursor at;
  cursor_start(&at, job, job->rank - 1, begin / line->size);
  while (begin < end) {
    const int64_t count = fer_min(line->size - skipped, end - begin);
    copy_line(job->to + (at.to + (skipped * line->to_stride)),
              job->from + (at.from + (skipped * line->from_stride)), line, count, job->unit);
    begin += count;
    skipped = 0;
    cursor_advance(&at, job);
  }
}

static void transpose_task(void* context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const copy_job* job = context;
  const fer_copy_axis* columns = &job->axes[job->rank - 2];
  const fer_copy_axis* rows = &job->axes[job->rank - 1];
  const int64_t tiles_down = fer_divide_up(rows->size, job->tile_rows);
  const int64_t tiles = tiles_down * fer_divide_up(columns->size, job->tile_columns);
  int64_t row = begin % tiles_down * job->tile_rows;
  int64_t column = begin % tiles / tiles_down * job->tile_columns;
  cursor at;
  cursor_start(&at, job, job->rank - 2, begin / tiles);
  for (int64_t item = begin; item < end; item++) {
    char* to = job->to + (at.to + (column * columns->to_stride) + (row * job->unit));
    const char* from = job->from + (at.from + (row * rows->from_stride) + (column * job->unit));
    const int64_t row_count = fer_min(job->tile_rows, rows->size - row);
    const int64_t column_count = fer_min(job->tile_columns, columns->size - column);
    fer_cpu_transpose_tile(to, columns->to_stride, from, rows->from_stride, row_count, column_count,
                           job->unit);
    row += job->tile_rows;
    if (row >= rows->size) {
      row = 0;
      column += job->tile_columns;
    }
    if (column >= columns->size) {
      column = 0;
      cursor_advance(&at, job);
    }
  }
}

/* If the source is contiguous along another axis than the destination, puts that next to last. */
static bool arrange_transposition(copy_job* job) {
  const int last = job->rank - 1;
  const int64_t unit = job->unit;
  const bool movable = unit == 1 || unit == 2 || unit == 4 || unit == 8;
  if (!movable || job->axes[last].to_stride != unit || job->axes[last].from_stride == unit ||
      job->axes[last].from_stride == 0) {
    return false;
  }
  for (int axis = last - 1; axis >= 0; axis--) {
    if (job->axes[axis].from_stride == unit) {
      const fer_copy_axis columns = job->axes[axis];
      memmove(&job->axes[axis], &job->axes[axis + 1], (size_t)(last - 1 - axis) * sizeof(columns));
      job->axes[last - 1] = columns;
      return true;
    }
  }
  return false;
}

static int64_t count_positions(const copy_job* job, int rank) {
  int64_t count = 1;
  for (int axis = 0; axis < rank; axis++) {
    count *= job->axes[axis].size;
  }
  return count;
}

static void run_transposition(fer_threads* threads, copy_job* job) {
  const int64_t rows = job->axes[job->rank - 1].size;
  const int64_t columns = job->axes[job->rank - 2].size;
  /* A narrow matrix gets long tiles, so that each is still worth a call. */
  job->tile_rows = fer_min(rows, TILE_SIDE * fer_max(1, TILE_SIDE / columns));
  job->tile_columns = fer_min(columns, TILE_SIDE * fer_max(1, TILE_SIDE / rows));
  const int64_t tiles =
      fer_divide_up(rows, job->tile_rows) * fer_divide_up(columns, job->tile_columns);
  fer_threads_split(threads, count_positions(job, job->rank - 2) * tiles,
                    2 * job->tile_rows * job->tile_columns, transpose_task, job);
}

static void start_job(copy_job* job, const fer_copy* copy, int64_t size) {
  job->unit = size;
  job->rank = copy->rank;
  for (int index = 0; index < copy->rank; index++) {
    const fer_copy_axis* axis = &copy->axes[index];
    job->axes[index] =
        (fer_copy_axis){axis->size, axis->from_stride * size, axis->to_stride * size};
  }
  if (job->rank == 0) {
    job->axes[job->rank++] = (fer_copy_axis){1, size, size};
  }
  const fer_copy_axis* line = &job->axes[job->rank - 1];
  if (job->rank > 1 && line->from_stride == size && line->to_stride == size &&
      line->size * size <= LONGEST_UNIT) {
    job->unit = line->size * size;
    job->rank--;
  }
}

void fer_cpu_copy(fer_threads* threads, const fer_copy* copy, size_t element_size, void* to,
                  const void* from) {
  const int64_t size = (int64_t)element_size;
  if (fer_copy_count(copy) == 0) {
    return;
  }
  copy_job job;
  job.to = (char*)to + (copy->to_offset * size);
  job.from = (const char*)from + (copy->from_offset * size);
  start_job(&job, copy, size);
  if (arrange_transposition(&job)) {
    run_transposition(threads, &job);
  } else {
    fer_threads_split(threads, count_positions(&job, job.rank), fer_divide_up(job.unit, 4),
                      copy_task, &job);
  }
}

void fer_cpu_copy_bytes(fer_threads* threads, void* to, const void* from, size_t size) {
  if (to == from || size == 0) {
    return;
  }
  const size_t pages = size / LONGEST_UNIT;
  if (pages != 0) {
    fer_copy copy;
    fer_copy_of_rows(&copy, 1, (int64_t)pages, 0, 0);
    fer_cpu_copy(threads, &copy, LONGEST_UNIT, to, from);
  }
  const size_t done = pages * LONGEST_UNIT;
  memcpy((char*)to + done, (const char*)from + done, size - done);
}

void fer_cpu_fill(fer_threads* threads, void* to, int64_t count, size_t element_size,
                  const void* value) {
  fer_copy copy;
  fer_copy_to_dense(&copy, 1, &count, (const int64_t[]){0});
  fer_cpu_copy(threads, &copy, element_size, to, value != NULL ? value : fer_cpu_zero_element);
}
