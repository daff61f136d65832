/* The thread that makes librdkafka's blocking calls. */
#include "kafka/call_thread.h"
#include "support/script.h"

#include <signal.h>
#include <unistd.h>

typedef struct witness {
    pid_t thread;
    sigset_t blocked;
    sem_t may_return;
    int released_count;
} witness;

static void look_around(void *user) {
    witness *seen = user;
    seen->thread = gettid();
    pthread_sigmask(SIG_BLOCK, NULL, &seen->blocked);
}

static void hang(void *user) {
    sem_wait(&((witness *)user)->may_return);
}

static void release(void *user) {
    ((witness *)user)->released_count++;
}

static void one_thread_makes_every_call_and_takes_no_signals(void **state) {
    (void)state;
    weir_call_thread calls = {0};
    witness seen[2] = {0};
    for (size_t i = 0; i < WEIR_COUNT(seen); i++)
        assert_true(weir_call_thread_run(
            &calls, &(weir_blocking_call){look_around, release, &seen[i]}, 600));
    weir_call_thread_stop(&calls);
    assert_int_not_equal(seen[0].thread, gettid());
    assert_int_equal(seen[0].thread, seen[1].thread);
    assert_true(sigismember(&seen[0].blocked, SIGTERM) && !sigismember(&seen[0].blocked, SIGSEGV));
    assert_int_equal(seen[0].released_count + seen[1].released_count, 0);
}

static void a_call_that_was_given_up_is_released_once_it_returns(void **state) {
    (void)state;
    weir_call_thread calls = {0};
    witness seen = {0};
    sem_init(&seen.may_return, 0, 0);
    assert_false(weir_call_thread_run(&calls, &(weir_blocking_call){hang, release, &seen}, 0));
    assert_int_equal(seen.released_count, 0);
    sem_post(&seen.may_return);
    weir_call_thread_stop(&calls);
    assert_int_equal(seen.released_count, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_thread_makes_every_call_and_takes_no_signals),
        cmocka_unit_test(a_call_that_was_given_up_is_released_once_it_returns)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
