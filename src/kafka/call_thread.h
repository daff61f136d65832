/* Makes calls that may never return, on a thread of its own, so that their caller can give up on
 * them. The thread starts with the first call and serves all later ones. One thread at a time uses
 * these functions. */
#ifndef WEIR_KAFKA_CALL_THREAD_H
#define WEIR_KAFKA_CALL_THREAD_H
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>

typedef struct weir_blocking_call {
    void (*run)(void *user);
    void (*release)(void *user); /* is called only if the caller has given up */
    void *user;
} weir_blocking_call;

/* A zeroed one is ready. It must not move. */
typedef struct weir_call_thread {
    bool has_started;
    bool is_overdue; /* the caller has given up on `call`, and may make no other */
    pthread_t thread;
    sem_t asked;
    sem_t returned;
    weir_blocking_call call; /* zeroed to ask the thread to end */
} weir_call_thread;

/* Waits for the call, and returns false if it has not ended in time. If no thread can be started,
 * the caller's own makes the call, with no limit. */
bool weir_call_thread_run(weir_call_thread *calls, const weir_blocking_call *call, int limit_s);
/* Waits for an overdue call for as long as that takes. */
void weir_call_thread_stop(weir_call_thread *calls);
#endif
