/* Keeps the scratch memory of a step's task within the memory budget. */
#include "format/format.h"
#include "sql/run/task.h"
#include "sql/run/wire.h"

static void empty_pool(weir_plan_task *task, weir_pool *pool) {
    weir_pool_release(pool);
    pool->account = &task->account;
}

static void empty_codec(weir_plan_task *task, weir_codec *codec) {
    if (!codec) return;
    empty_pool(task, &codec->reading.pool);
    empty_pool(task, &codec->writing.pool);
}

static void empty_converter(weir_plan_task *task, weir_sql_converter *converter) {
    if (!converter) return;
    empty_pool(task, &converter->scratch.pool);
    empty_codec(task, converter->topic_key);
    empty_codec(task, converter->inner_key);
    empty_codec(task, converter->value);
    empty_codec(task, converter->value_reader);
}

void weir_run_shrink(weir_plan_task *task) {
    empty_pool(task, &task->eval.scratch.pool);
    empty_pool(task, &task->row_pool);
    empty_codec(task, task->key_reader);
    empty_codec(task, task->key_writer);
    empty_codec(task, task->key_shower);
    empty_converter(task, task->converter);
    empty_converter(task, task->writer);
    weir_eval_shrink(&task->eval);
    task->kept_bytes = task->account.held;
}
