/* The outlet through which a slot's results, hop blocks and changelogs reach the transaction. */
#ifndef WEIR_WORKER_OUTPUT_H
#define WEIR_WORKER_OUTPUT_H
#include "worker/runner.h"

bool weir_output_init(weir_worker *worker, weir_arena *arena);
weir_outlet weir_runner_outlet(weir_runner *runner);
#endif
