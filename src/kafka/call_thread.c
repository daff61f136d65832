#include "kafka/call_thread.h"

#include "base/signals.h"
#include <assert.h>
#include <errno.h>
#include <time.h>

static void *make_calls(void *user) {
    weir_call_thread *calls = user;
    weir_unblock_crash_signals();
    for (;;) {
        while (sem_wait(&calls->asked) != 0) continue;
        if (!calls->call.run) return NULL;
        calls->call.run(calls->call.user);
        sem_post(&calls->returned);
    }
}

static void start(weir_call_thread *calls) {
    sem_init(&calls->asked, 0, 0);
    sem_init(&calls->returned, 0, 0);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    calls->has_started = pthread_create(&calls->thread, NULL, make_calls, calls) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

bool weir_call_thread_run(weir_call_thread *calls, const weir_blocking_call *call, int limit_s) {
    assert(call->run && !calls->is_overdue);
    if (!calls->has_started) start(calls);
    if (!calls->has_started) {
        call->run(call->user);
        return true;
    }
    calls->call = *call;
    sem_post(&calls->asked);
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += limit_s;
    while (!calls->is_overdue && sem_timedwait(&calls->returned, &until) != 0)
        calls->is_overdue = errno != EINTR;
    return !calls->is_overdue;
}

void weir_call_thread_stop(weir_call_thread *calls) {
    if (!calls->has_started) return;
    if (calls->is_overdue) {
        while (sem_wait(&calls->returned) != 0) continue;
        calls->call.release(calls->call.user);
    }
    calls->call = (weir_blocking_call){0};
    sem_post(&calls->asked);
    pthread_join(calls->thread, NULL);
    sem_destroy(&calls->asked);
    sem_destroy(&calls->returned);
}
