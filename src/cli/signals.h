/* Handles SIGINT, SIGTERM and SIGHUP. The first of them asks the run to stop cleanly, and a later
 * one ends the process at once. */
#ifndef WEIR_CLI_SIGNALS_H
#define WEIR_CLI_SIGNALS_H
#include <weir/app.h>

/* Installs the handlers. From then on, writing to a closed pipe fails instead of ending the
 * process. */
void weir_signals_catch(void);
/* Sets the application that a signal will stop. Set NULL before freeing it. */
void weir_signals_stop(weir_app *app);
/* The signal that has come, or 0. */
int weir_signal_caught(void);
/* Ends the process by that signal, if there was one, so that a calling shell stops too. */
void weir_signals_resend(void);
#endif
