/* The signals that a thread brings on itself. */
#ifndef WEIR_BASE_FAULTS_H
#define WEIR_BASE_FAULTS_H
#include <pthread.h>
#include <signal.h>

/* Call it in a thread that blocks all signals. If one of these is blocked when it occurs, the
 * kernel ends the process without calling the program's handler, and so without a message. */
static inline void weir_unblock_faults(void) {
    static const int numbers[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS};
    sigset_t faults;
    sigemptyset(&faults);
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) sigaddset(&faults, numbers[i]);
    pthread_sigmask(SIG_UNBLOCK, &faults, NULL);
}
#endif
