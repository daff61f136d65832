/* The storage engine on RocksDB: one database with one column family, in a state folder. If the
 * database is damaged when it is opened, it is emptied, and the states are rebuilt from their
 * changelogs. */
#ifndef WEIR_STATE_ROCKS_H
#define WEIR_STATE_ROCKS_H
#include "state/storage_engine.h"

/* If `temporary` is set, the database is in a new folder inside the options' folder, has no
 * write-ahead log, and is removed when it is freed. */
weir_status weir_rocks_open(const weir_disk_options *options, bool temporary,
                            weir_storage_engine **storage, weir_error **error);
/* Accepts NULL. */
void weir_rocks_free(weir_storage_engine *storage);
#endif
