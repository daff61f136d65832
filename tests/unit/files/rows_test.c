/* Rows must not depend on where a pipe happens to split its bytes. */
#include "files/rows.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <unistd.h>

#include <cmocka.h>

typedef struct example {
    const char *bytes;
    size_t size;
    const char *rows; /* each as line=text; with ! in place of = if it is bad */
} example;

#define BYTES(literal) literal, sizeof(literal) - 1

static const example examples[] = {
    {BYTES("\xef\xbb\xbfsep=;\r\nTitle\r\na;b\r\n\"x\r\ny\";\"\"\"\"\r\n;\r\n\xc3\xa9;2"),
     "4=\"x\r\ny\";\"\"\"\" 7=\xc3\xa9;2 "},
    {BYTES("a,b\r1,\"open\r2,\"shut\"\r3,\"never\r"), "2!1,\"open 3=2,\"shut\" 4!3,\"never "},
    {BYTES("a\tb\n\"Big\" Al\t1\n"), "2=\"Big\" Al\t1 "},
    {BYTES("a,b\ncaf\xe9,\x80\n"), "2!caf\xe9,\x80 "},
    {BYTES("a,b\nx,1\nTotal,1\ny,2\nTotal,4\n\n"), "2=x,1 3=Total,1 4=y,2 5!Total,4 "},
    {BYTES("CreateTime:5\tk\t{}\nProcessed a total of 1 messages\n"), "1=CreateTime:5\tk\t{} "},
    {BYTES("\xff\xfe"
           "a\0,\0b\0\n\0\x3d\xd8\x00\xde,\0"
           "1\0"),
     "2=\xf0\x9f\x98\x80,1 "},
    {BYTES("{\"a\":1}\r\n\n  \n{\"a\":\n{\"b\":\"\xe2\x82\xac\"}"),
     "1={\"a\":1} 4={\"a\": 5={\"b\":\"\xe2\x82\xac\"} "},
    {BYTES("oops\n{\"a\":1}\n"), "1=oops 2={\"a\":1} "},
    {BYTES("[\n {\"a\":\"}\\\"]\"},\n 7, {\"b\":[{}]}\n]\n"),
     "2={\"a\":\"}\\\"]\"} 3=7 3={\"b\":[{}]} "},
    {BYTES("{\n \"a\": 1\n}\n{\n \"a\": 2\n}\n"), "1={\n \"a\": 1\n} 4={\n \"a\": 2\n} "},
    {BYTES("\x1f\x8b\x08\0\0\0\0\0\0\x03\x01\x08\0\xf7\xff"
           "a,b\n1,2\n"
           "\x7b\x07\x97\x0a\x08\0\0\0"),
     "2=1,2 "},
};

/* Gives the reader `step` more bytes whenever it has to wait. */
static void check(const example *e, size_t step, const weir_type *columns) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    weir_rows rows;
    assert_int_equal(
        weir_rows_open(&rows, &(weir_input_options){"pipe", NULL, ends[0], true}, NULL), WEIR_OK);
    rows.hints.columns = columns;
    weir_buf *seen = weir_buf_new();
    bool started = false;
    for (size_t sent = 0;;) {
        weir_raw_row row = {0};
        weir_status status =
            started ? weir_rows_next(&rows, &row, NULL) : weir_rows_start(&rows, NULL);
        if (status == WEIR_UNAVAILABLE) {
            size_t size = e->size - sent < step ? e->size - sent : step;
            assert_int_equal(size ? write(ends[1], e->bytes + sent, size) : close(ends[1]), size);
            sent += size;
            continue;
        }
        assert_int_equal(status, WEIR_OK);
        if (started && !row.text.data) break;
        if (started)
            weir_buf_add_format(seen, "%" PRId64 "%c%.*s ", row.line, row.fault ? '!' : '=',
                                (int)row.text.size, row.text.data);
        started = true;
    }
    assert_string_equal(weir_buf_c_text(seen), e->rows);
    weir_buf_free(seen);
    weir_rows_close(&rows);
    close(ends[0]);
}

static void cuts_the_same_rows_however_bytes_arrive(void **state) {
    (void)state;
    weir_pool pool = {0};
    const weir_type *text = weir_type_of(WEIR_TYPE_STRING);
    const weir_type *columns = weir_type_struct(
        &pool, (weir_field[]){{.name = "A", .type = text}, {.name = "B", .type = text}}, 2);
    for (size_t i = 0; i < WEIR_COUNT(examples); i++) {
        for (size_t step = 1; step <= examples[i].size; step++) check(&examples[i], step, columns);
    }
    weir_pool_release(&pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(cuts_the_same_rows_however_bytes_arrive)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
