/* SIGINT, SIGTERM and SIGHUP ask a run to stop; a later one ends the process at once. */
#ifndef WEIR_CLI_SIGNALS_H
#define WEIR_CLI_SIGNALS_H
#include <weir/app.h>

/* From here on a closed pipe is a failed write, too. */
void weir_signals_catch(void);
/* A signal stops this application, or none. Set it back before freeing one. */
void weir_signals_stop(weir_app *app);
/* The signal that has come, or 0. */
int weir_signal_caught(void);
/* Ends the process by that signal, if there was one, so that a calling shell stops too. */
void weir_signals_resend(void);
#endif
