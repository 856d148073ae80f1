/* Guards the application's signal handlers against the code of others. */
#ifndef FERRULE_CORE_BASE_SIGNALS_H_
#define FERRULE_CORE_BASE_SIGNALS_H_

/* Calls `step`, and then puts back each handler of the application's that it has replaced. A signal
 * that the application had left at its default keeps what `step` gave it. */
void fer_call_keeping_signals(void (*step)(void));

#endif
