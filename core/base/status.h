/* Status codes and the calling thread's last error. */
#ifndef FERRULE_CORE_BASE_STATUS_H_
#define FERRULE_CORE_BASE_STATUS_H_

#include <stddef.h>
#include <stdint.h>

typedef int32_t fer_status;

/* ferrule.h spells these the same way, so the compiler rejects any disagreement. */
#define FER_OK 0
#define FER_INVALID_ARGUMENT 1
#define FER_INVALID_MODEL 2
#define FER_UNSUPPORTED 3
#define FER_INVALID_INPUT 4
#define FER_OUT_OF_MEMORY 5
#define FER_DEVICE_FAILED 6
#define FER_CANCELLED 7
#define FER_FILE_FAILED 8
#define FER_TIMED_OUT 9
#define FER_OPERATOR_FAILED 10

#define FER_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define FER_MUST_CHECK __attribute__((warn_unused_result))
#define FER_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Returns from the enclosing function unless `expression` gives FER_OK. */
#define FER_TRY(expression)                     \
  do {                                          \
    const fer_status try_status = (expression); \
    if (try_status != FER_OK) {                 \
      return try_status;                        \
    }                                           \
  } while (0)

enum { FER_MESSAGE_CAPACITY = 4096 };

/* The figures behind FER_OUT_OF_MEMORY. */
typedef struct fer_shortage {
  uint64_t requested;
  uint64_t limit;      /* 0 when the system refused, not a limit */
  uint64_t needed;     /* the least limit known to be needed */
  const char* purpose; /* a static string */
} fer_shortage;

typedef struct fer_error {
  fer_status status;
  fer_shortage shortage;
  char message[FER_MESSAGE_CAPACITY]; /* always valid UTF-8 */
} fer_error;

/* The calling thread's last error. Copy the struct to hand it to another thread. */
fer_error* fer_error_current(void);

/* Records an error without allocating. The arguments may point into the current message. */
void fer_error_set(fer_status status, const char* format, ...) FER_PRINTF(2);

/* Records an error and evaluates to `status`: `return fer_fail(FER_INVALID_MODEL, "...");` */
#define fer_fail(status, ...) (fer_error_set((status), __VA_ARGS__), (fer_status)(status))

/* Puts "<context>: " before the current message, and sets its status. */
void fer_error_prefix(fer_status status, const char* format, ...) FER_PRINTF(2);

/* Says where the current error happened, and evaluates to `status`. */
#define fer_fail_within(status, ...) (fer_error_prefix((status), __VA_ARGS__), (fer_status)(status))

#endif
