/* Makes sure that the process does not die silently of a signal, so that its log shows why it
 * ended. */
#ifndef WEIR_CLI_CRASH_H
#define WEIR_CLI_CRASH_H

/* From now on, a crash or an unexpected signal says so on standard error before it takes its usual
 * course. Requests to stop are left to signals.h, and nothing can catch SIGKILL. */
void weir_crash_report_install(void);
#endif
