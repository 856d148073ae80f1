#include "core/base/signals.h"

#include <signal.h>
#include <stddef.h>

enum { STANDARD_SIGNALS = 32 };

void fer_call_keeping_signals(void (*step)(void)) {
  struct sigaction before[STANDARD_SIGNALS] = {0};
  for (int number = 1; number < STANDARD_SIGNALS; number++) {
    sigaction(number, NULL, &before[number]);
  }
  step();
  for (int number = 1; number < STANDARD_SIGNALS; number++) {
    struct sigaction after;
    if (before[number].sa_handler != SIG_DFL && sigaction(number, NULL, &after) == 0 &&
        after.sa_handler != before[number].sa_handler) {
      sigaction(number, &before[number], NULL);
    }
  }
}
