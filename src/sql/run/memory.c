/* Frees an executor's scratch memory, and charges what it takes afterwards to the memory budget.
 * executor.h declares this function. */
#include "format/format.h"
#include "sql/run/executor.h"
#include "sql/run/wire.h"

static void empty_pool(weir_executor *executor, weir_pool *pool) {
    weir_pool_release(pool);
    pool->account = &executor->account;
}

static void empty_codec(weir_executor *executor, weir_codec *codec) {
    if (!codec) return;
    empty_pool(executor, &codec->reading.pool);
    empty_pool(executor, &codec->writing.pool);
}

static void empty_converter(weir_executor *executor, weir_sql_converter *converter) {
    if (!converter) return;
    empty_pool(executor, &converter->scratch.pool);
    empty_codec(executor, converter->topic_key);
    empty_codec(executor, converter->inner_key);
    empty_codec(executor, converter->value);
    empty_codec(executor, converter->value_reader);
}

void weir_executor_shrink(weir_executor *executor) {
    empty_pool(executor, &executor->eval.scratch.pool);
    empty_pool(executor, &executor->row_pool);
    empty_codec(executor, executor->key_reader);
    empty_codec(executor, executor->key_writer);
    empty_codec(executor, executor->key_renderer);
    empty_converter(executor, executor->converter);
    empty_converter(executor, executor->writer);
    weir_eval_shrink(&executor->eval);
    executor->kept_bytes = executor->account.held;
}
