/* The sorters and the table of latest values, with budgets that make them spill, against models. */
#include "files/latest.h"
#include "files/near_sorter.h"
#include "files/sorter.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

enum { ITEMS = 20000, KEYS = 9000 };

static const size_t budgets[] = {0, 300 << 10, 64 << 20};

static uint64_t mixed(uint64_t number) {
    number = (number + 1) * 0x9e3779b97f4a7c15U;
    return (number ^ number >> 29) * 0xbf58476d1ce4e5b9U;
}

static int64_t key_of(int pattern, uint32_t index) {
    switch (pattern) {
    case 0: return index;
    case 1: return -(int64_t)(index / 3);
    case 2: return (int64_t)(mixed(index) >> 58);
    default: return (int64_t)mixed(index);
    }
}

/* Now and then, one is larger than the whole budget. */
static size_t size_of(uint32_t index) {
    return index % 4999 == 0 ? 400 << 10 : sizeof index + mixed(index) % 60;
}

static void check_sort(size_t budget, int pattern) {
    weir_sorter *sorter = weir_sorter_new(NULL, budget);
    for (uint32_t i = 0; i < ITEMS; i++) {
        uint8_t *item = NULL;
        assert_int_equal(weir_sorter_add(sorter, key_of(pattern, i), size_of(i), &item, NULL),
                         WEIR_OK);
        memset(item, (int)(i & 0xff), size_of(i));
        memcpy(item, &i, sizeof i);
    }
    int64_t key = 0;
    weir_bytes item;
    for (uint32_t count = 0, previous = 0, i = 0; count < ITEMS; count++, previous = i) {
        assert_int_equal(weir_sorter_take(sorter, &key, &item, NULL), WEIR_OK);
        memcpy(&i, item.data, sizeof i);
        assert_int_equal(key, key_of(pattern, i));
        assert_int_equal(item.size, size_of(i));
        assert_true(item.size == sizeof i || item.data[item.size - 1] == (i & 0xff));
        int64_t before = key_of(pattern, previous);
        assert_true(count == 0 || before < key || (before == key && previous < i));
    }
    assert_int_equal(weir_sorter_take(sorter, &key, &item, NULL), WEIR_OK);
    assert_null(item.data);
    weir_sorter_free(sorter);
}

static void sorts_stably_within_any_budget(void **state) {
    (void)state;
    for (size_t i = 0; i < WEIR_COUNT(budgets); i++) {
        for (int pattern = 0; pattern < 4; pattern++) check_sort(budgets[i], pattern);
    }
}

typedef struct taken_items {
    const uint8_t *lent[64];
    size_t lent_count;
    uint32_t count, previous;
    int64_t key;
} taken_items;

/* Equal keys are common, and one item in four is up to `lateness` keys late. */
static int64_t near_key_of(uint32_t index, uint32_t lateness) {
    return (int64_t)(index / 3) - (mixed(index) >> 62 ? 0 : (int64_t)(mixed(index) % lateness));
}

static size_t near_size_of(uint32_t index) {
    return index % 4999 == 1 ? 70 << 10 : sizeof index + mixed(index) % 60;
}

/* Items are checked only just before they are recycled, so they must have stayed as they were. */
static void take_near(weir_near_sorter *sorter, taken_items *t, uint32_t lateness) {
    int64_t before = t->key;
    uint32_t i = 0;
    const uint8_t *item = t->lent[t->lent_count++] = weir_near_sorter_take(sorter, &t->key);
    memcpy(&i, item, sizeof i);
    assert_int_equal(t->key, near_key_of(i, lateness));
    assert_true(t->count++ == 0 || before < t->key || (before == t->key && t->previous < i));
    t->previous = i;
    if (t->lent_count < WEIR_COUNT(t->lent)) return;
    while (t->lent_count) {
        item = t->lent[--t->lent_count];
        memcpy(&i, item, sizeof i);
        assert_true(near_size_of(i) == sizeof i || item[near_size_of(i) - 1] == (i & 0xff));
    }
    weir_near_sorter_recycle(sorter);
}

static void check_near_sort(size_t budget, uint32_t lateness) {
    enum { COUNT = 5 * ITEMS };
    weir_heap heap;
    weir_heap_init(&heap, 1 << 30);
    weir_near_sorter *sorter = weir_near_sorter_new(&heap, budget);
    taken_items taken = {.key = INT64_MIN};
    for (uint32_t i = 0; i < COUNT; i++) {
        while (weir_near_sorter_is_full(sorter)) take_near(sorter, &taken, lateness);
        assert_true(near_key_of(i, lateness) >= taken.key);
        uint8_t *item = weir_near_sorter_add(sorter, near_key_of(i, lateness), near_size_of(i));
        memset(item, (int)(i & 0xff), near_size_of(i));
        memcpy(item, &i, sizeof i);
        assert_in_range(heap.limit_bytes - weir_heap_room(&heap), 1, budget + (400 << 10));
    }
    while (taken.count < COUNT) take_near(sorter, &taken, lateness);
    assert_null(weir_near_sorter_take(sorter, &taken.key));
    weir_near_sorter_free(sorter);
    assert_int_equal(weir_heap_room(&heap), heap.limit_bytes);
}

static void sorts_nearly_sorted_items_as_they_come(void **state) {
    (void)state;
    check_near_sort(0, 1);
    check_near_sort(300 << 10, 2);
    check_near_sort(300 << 10, 500);
    check_near_sort(64 << 20, 1000000);
}

static void names_a_temporary_folder_that_fails(void **state) {
    (void)state;
    setenv("TMPDIR", "/dev/null/none", 1);
    weir_sorter *sorter = weir_sorter_new(NULL, 0);
    weir_error *error = NULL;
    uint8_t *item = NULL;
    for (int i = 0; i < ITEMS && !error; i++) weir_sorter_add(sorter, i, 100, &item, &error);
    assert_non_null(strstr(weir_error_message(error), "/dev/null/none"));
    weir_error_free(error);
    weir_sorter_free(sorter);
    unsetenv("TMPDIR");
}

/* The model holds the number of each key's last update, from 1; or 0. */
static weir_status strike_off(void *user, weir_bytes key, weir_bytes value, weir_error **error) {
    (void)error;
    uint32_t *model = user;
    uint32_t name = 0;
    uint32_t update = 0;
    memcpy(&name, key.data, sizeof name);
    memcpy(&update, value.data, sizeof update);
    assert_int_equal(update, model[name]);
    assert_int_equal(value.size, sizeof update + update % 50);
    model[name] = 0;
    return WEIR_OK;
}

static void keeps_each_keys_last_value_within_any_budget(void **state) {
    (void)state;
    static uint32_t model[KEYS];
    for (size_t i = 0; i < WEIR_COUNT(budgets); i++) {
        weir_latest *latest = weir_latest_new(NULL, budgets[i] + 4096);
        for (uint32_t update = 1; update <= 2 * ITEMS; update++) {
            uint32_t name = (uint32_t)(mixed(update) >> 32) % KEYS;
            uint32_t content[16] = {update};
            model[name] = update % 5 ? update : 0;
            weir_bytes value =
                model[name] ? weir_bytes_of(content, sizeof update + update % 50) : (weir_bytes){0};
            assert_int_equal(
                weir_latest_put(latest, weir_bytes_of(&name, sizeof name), value, NULL), WEIR_OK);
        }
        assert_int_equal(weir_latest_drain(latest, strike_off, model, NULL), WEIR_OK);
        for (size_t name = 0; name < KEYS; name++) assert_int_equal(model[name], 0);
        weir_latest_free(latest);
    }
}

static void put_keys(weir_latest *latest, uint32_t from, uint32_t to) {
    static const uint8_t value[1000];
    for (uint32_t name = from; name < to; name++)
        assert_int_equal(weir_latest_put(latest, weir_bytes_of(&name, sizeof name),
                                         weir_bytes_of(value, sizeof value), NULL),
                         WEIR_OK);
}

static void final_rows_borrow_only_while_the_heap_has_room(void **state) {
    (void)state;
    enum { BUDGET = 8 << 20, OWN = BUDGET / 4 };
    weir_heap heap;
    weir_heap_init(&heap, BUDGET);
    weir_latest *latest = weir_latest_new(&heap, OWN);
    put_keys(latest, 0, 2500);
    assert_in_range(BUDGET - weir_heap_room(&heap), 2500 * 1000, 2 * OWN);
    void *taken = weir_heap_alloc(&heap, BUDGET / 2);
    put_keys(latest, 2500, 2501);
    assert_in_range(BUDGET - weir_heap_capacity(&heap), OWN / 4, OWN / 2); /* its sorter */
    weir_heap_free(&heap, taken, BUDGET / 2);
    weir_latest_free(latest);
    assert_int_equal(weir_heap_room(&heap), BUDGET);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sorts_stably_within_any_budget),
        cmocka_unit_test(sorts_nearly_sorted_items_as_they_come),
        cmocka_unit_test(names_a_temporary_folder_that_fails),
        cmocka_unit_test(keeps_each_keys_last_value_within_any_budget),
        cmocka_unit_test(final_rows_borrow_only_while_the_heap_has_room)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
