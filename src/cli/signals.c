#include "cli/signals.h"

#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

static atomic_int caught;
static atomic_long caught_at_s;
static weir_app *_Atomic stopped;

static void end_by(int number) {
    (void)sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    (void)raise(number);
}

/* A signal interrupts a write to a full pipe only if that write has begun. So once a run is asked
 * to stop, an alarm interrupts it every second, and no later write can block for good either. */
static void on_alarm(int number) {
    (void)number;
    (void)alarm(1);
}

/* timeout(1) and some supervisors send the same signal twice in a row. So a second signal ends the
 * process only if it comes more than a second after the first. */
static void on_signal(int number) {
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    if (caught && now.tv_sec - caught_at_s > 1) end_by(number);
    if (!caught) {
        caught_at_s = now.tv_sec;
        (void)sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
        (void)alarm(1);
    }
    caught = number;
    weir_app *app = stopped;
    if (app) weir_app_stop(app);
}

void weir_signals_catch(void) {
    const struct sigaction ignored = {.sa_handler = SIG_IGN};
    const struct sigaction handled = {.sa_handler = on_signal};
    struct sigaction hangup;
    (void)sigaction(SIGPIPE, &ignored, NULL);
    (void)sigaction(SIGXFSZ, &ignored, NULL);
    (void)sigaction(SIGINT, &handled, NULL);
    (void)sigaction(SIGTERM, &handled, NULL);
    /* If SIGHUP is ignored, as it is under nohup, it stays ignored. */
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        (void)sigaction(SIGHUP, &handled, NULL);
}

void weir_signals_stop(weir_app *app) {
    stopped = app;
    if (app && caught) weir_app_stop(app);
}

int weir_signal_caught(void) {
    return caught;
}

void weir_signals_resend(void) {
    if (caught) end_by(caught);
}
