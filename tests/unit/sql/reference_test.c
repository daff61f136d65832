#include "unit/format/checks.h"

#include "sql/functions/function.h"

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

TEST(the_function_reference_is_current) {
    static const char self[] = "tests/unit/sql/reference_test.c";
    char path[4096];
    (void)snprintf(path, sizeof path, "%.*sdocs/functions.md", (int)(sizeof __FILE__ - sizeof self),
                   __FILE__);
    weir_scratch scratch = {0};
    weir_text text = weir_text_on(&scratch);
    weir_function_reference_print(&text);
    bool updates = getenv("WEIR_UPDATE") != NULL;
    FILE *file = fopen(path, updates ? "w+" : "r");
    assert_non_null(file);
    if (updates) assert_int_equal(fwrite(text.data, 1, text.size, file), text.size);
    rewind(file);
    uint8_t *found = weir_scratch_alloc(&scratch, text.size + 1);
    bool same = weir_bytes_equal(weir_bytes_of(found, fread(found, 1, text.size + 1, file)),
                                 weir_text_bytes(&text));
    assert_int_equal(fclose(file), 0);
    weir_pool_release(&scratch.pool);
    if (!same) fail_msg("%s is out of date; run this test with WEIR_UPDATE=1", path);
}

int main(int count, char **arguments) {
    /* If __FILE__ is relative, it starts at the build folder, above this program's own. */
    if (count < 1 || chdir(dirname(arguments[0])) != 0 || chdir("..") != 0) return 1;
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_function_reference_is_current)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
