/* RocksDB in a state folder, as a medium. */
#ifndef WEIR_STATE_ROCKS_H
#define WEIR_STATE_ROCKS_H
#include "state/storage_engine.h"

/* If `temporary`, the options' folder is only where its own is made, and nothing is durable. */
weir_status weir_rocks_open(const weir_disk_options *options, bool temporary,
                            weir_storage_engine **storage, weir_error **error);
/* Accepts NULL. */
void weir_rocks_free(weir_storage_engine *storage);
#endif
