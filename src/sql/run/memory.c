/* Frees a runner's scratch memory, and charges what it takes afterwards to the memory budget.
 * runner.h declares this function. */
#include "format/format.h"
#include "sql/run/runner.h"
#include "sql/run/wire.h"

static void empty_pool(weir_runner *runner, weir_pool *pool) {
    weir_pool_release(pool);
    pool->account = &runner->account;
}

static void empty_codec(weir_runner *runner, weir_codec *codec) {
    if (!codec) return;
    empty_pool(runner, &codec->reading.pool);
    empty_pool(runner, &codec->writing.pool);
}

static void empty_converter(weir_runner *runner, weir_sql_converter *converter) {
    if (!converter) return;
    empty_pool(runner, &converter->scratch.pool);
    empty_codec(runner, converter->topic_key);
    empty_codec(runner, converter->inner_key);
    empty_codec(runner, converter->value);
    empty_codec(runner, converter->value_reader);
}

void weir_runner_shrink(weir_runner *runner) {
    empty_pool(runner, &runner->eval.scratch.pool);
    empty_pool(runner, &runner->row_pool);
    empty_codec(runner, runner->key_reader);
    empty_codec(runner, runner->key_writer);
    empty_codec(runner, runner->key_renderer);
    empty_converter(runner, runner->converter);
    empty_converter(runner, runner->writer);
    weir_eval_shrink(&runner->eval);
    runner->kept_bytes = runner->account.held;
}
