/* A large pool's blocks, which come from huge pages. */
#include "state/allocator.h"
#include "state_rig.h"

#include <sys/mman.h>
#include <unistd.h>

enum { LIMIT = 64 << 20, BLOCK = 64 << 10, COUNT = 256 };

typedef struct fixture {
    weir_heap heap;
    weir_allocator allocator;
    uint8_t *blocks[COUNT];
} fixture;

static void fill(fixture *f, size_t limit_bytes) {
    *f = (fixture){.allocator = {.heap = &f->heap, .limit_bytes = limit_bytes}};
    weir_heap_init(&f->heap, (size_t)COUNT * BLOCK);
    for (size_t i = 0; i < COUNT; i++) {
        assert_non_null(f->blocks[i] = weir_allocator_alloc(&f->allocator, BLOCK));
        memset(f->blocks[i], (int)i, BLOCK);
    }
    assert_null(weir_allocator_alloc(&f->allocator, BLOCK)); /* the budget covers them all */
}

static void empty(fixture *f) {
    for (size_t i = 0; i < COUNT; i++) {
        assert_true(!f->blocks[i] || (f->blocks[i][0] == i && f->blocks[i][BLOCK - 1] == i));
        weir_allocator_free(&f->allocator, f->blocks[i], BLOCK);
    }
    weir_allocator_release(&f->allocator);
    assert_int_equal(weir_heap_used(&f->heap), 0);
}

static bool is_resident(void *page) {
    unsigned char flags = 0;
    assert_int_equal(mincore(page, (size_t)sysconf(_SC_PAGESIZE), &flags), 0);
    return flags & 1;
}

static void a_block_that_is_given_back_leaves_memory_and_spares_its_neighbours(void **unused) {
    (void)unused;
    fixture f;
    fill(&f, LIMIT);
    uint8_t *block = f.blocks[COUNT - 10];
    assert_false(weir_huge_pages_own(&f.allocator.huge, f.blocks[0]));
    assert_true(weir_huge_pages_own(&f.allocator.huge, block));
    weir_allocator_free(&f.allocator, block, BLOCK);
    f.blocks[COUNT - 10] = NULL;
    assert_true(is_resident(block));
    weir_allocator_free_spares(&f.allocator, 0);
    assert_false(is_resident(block));
    assert_int_equal(weir_heap_room(&f.heap), BLOCK);
    empty(&f);
}

static void a_small_pool_takes_no_huge_pages(void **unused) {
    (void)unused;
    fixture f;
    fill(&f, LIMIT / 2);
    assert_null(f.allocator.huge.start);
    empty(&f);
}

static void malloc_serves_if_the_system_refuses_the_range(void **unused) {
    (void)unused;
    fixture f;
    fill(&f, SIZE_MAX / 2);
    assert_true(f.allocator.huge.is_refused);
    empty(&f);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_block_that_is_given_back_leaves_memory_and_spares_its_neighbours),
        cmocka_unit_test(a_small_pool_takes_no_huge_pages),
        cmocka_unit_test(malloc_serves_if_the_system_refuses_the_range)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
