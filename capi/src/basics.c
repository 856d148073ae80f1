/* The version, and the calling thread's last error. */
#include "bodies.h"
#include "capi/src/entry.h"

const char* fer_api_get_version(void) { return FER_VERSION; }

const char* fer_api_error_get_message(void) { return fer_error_current()->message; }

fer_status fer_api_error_get_shortage(fer_shortage_info* out_shortage) {
  const fer_error* error = fer_error_current();
  out_shortage->purpose = "";
  if (error->status == FER_OUT_OF_MEMORY && error->shortage.purpose != NULL) {
    out_shortage->requested = error->shortage.requested;
    out_shortage->limit = error->shortage.limit;
    out_shortage->needed = error->shortage.needed;
    out_shortage->purpose = error->shortage.purpose;
  }
  return FER_OK;
}

fer_status fer_api_error_raise(fer_status status, const char* message) {
  fer_error_current()->shortage = (fer_shortage){0};
  return fer_fail(status, "%s", message);
}
