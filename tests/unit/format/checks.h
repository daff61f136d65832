/* What the tests of formats and of expressions share. */
#ifndef WEIR_TESTS_FORMAT_CHECKS_H
#define WEIR_TESTS_FORMAT_CHECKS_H
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

/* An input, and its exact outcome; or, after a '!', words that its failure must hold. */
typedef struct example {
    const char *input, *expected;
} example;

/* `outcome` gives a failure as '!' and its message. Reports every example that differs. */
static inline void check_examples(const char *(*outcome)(const char *), const example *examples,
                                  size_t count) {
    size_t wrong = 0;
    for (const example *each = examples; each < examples + count; each++) {
        const char *actual = outcome(each->input);
        if (each->expected[0] == '!' ? actual[0] == '!' && strstr(actual, each->expected + 1)
                                     : strcmp(actual, each->expected) == 0)
            continue;
        print_error("%.200s\n  expected: %s\n  actual:   %.400s\n", each->input, each->expected,
                    actual);
        wrong++;
    }
    assert_int_equal(wrong, 0);
}

#define CHECK(outcome, ...)                                                                        \
    check_examples(outcome, (const example[]){__VA_ARGS__},                                        \
                   sizeof((const example[]){__VA_ARGS__}) / sizeof(example))
#endif
