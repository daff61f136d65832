/* Weir's threads block signals, so that a signal sent to the process reaches one of the
 * application's own threads. The exceptions are the signals that a thread raises by crashing. If
 * one of those is blocked when it occurs, the kernel ends the process without running the
 * application's handler, and so without a message or a stack trace. */
#ifndef WEIR_BASE_SIGNALS_H
#define WEIR_BASE_SIGNALS_H
#include <pthread.h>
#include <signal.h>

/* A thread calls this after it has blocked all signals. */
static inline void weir_unblock_crash_signals(void) {
    static const int numbers[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS};
    sigset_t crashes;
    sigemptyset(&crashes);
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) sigaddset(&crashes, numbers[i]);
    pthread_sigmask(SIG_UNBLOCK, &crashes, NULL);
}
#endif
