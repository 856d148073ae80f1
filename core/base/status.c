#include "core/base/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "core/base/text.h"

static _Thread_local fer_error current;

fer_error* fer_error_current(void) { return &current; }

static void keep(fer_status status, const char* message) {
  current.status = status;
  memcpy(current.message, message, strlen(message) + 1);
  fer_text_make_utf8(current.message);
}

void fer_error_set(fer_status status, const char* format, ...) {
  char message[FER_MESSAGE_CAPACITY];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  current.shortage = (fer_shortage){.purpose = ""};
  keep(status, message);
}

void fer_error_prefix(fer_status status, const char* format, ...) {
  char message[FER_MESSAGE_CAPACITY];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  fer_text_append(message, sizeof message, ": %s", current.message);
  keep(status, message);
}
