/* The state folder, which is Kafka Streams' `state.dir`. Besides the database it holds a lock file,
 * so that only one process uses it, an identity file with the format's version and a uuid, and
 * perhaps a file that marks it as damaged. docs/state.md lists them. */
#ifndef WEIR_STATE_FOLDER_H
#define WEIR_STATE_FOLDER_H
#include "state/storage_engine.h"

#include <limits.h>

typedef struct weir_folder {
    char path[PATH_MAX];
    char database[PATH_MAX + 16];
    char uuid[WEIR_UUID_DIGITS + 1];
    int directory;
    int lock;
    bool temporary;
    bool damaged; /* so its database must be emptied before use */
} weir_folder;

/* If this function or the next fails, there is nothing to close. */
weir_status weir_folder_open(weir_folder *folder, const char *path, weir_error **error);
/* Makes a folder in `parent` (NULL: $TMPDIR), and removes any that killed runs left there. */
weir_status weir_folder_open_temporary(weir_folder *folder, const char *parent, weir_error **error);
/* Releases the lock, and removes the folder if it is temporary. */
void weir_folder_close(weir_folder *folder);

/* Leaves a file that makes the next open empty the database. */
void weir_folder_mark_damaged(const weir_folder *folder);
weir_status weir_folder_empty(weir_folder *folder, weir_error **error);

/* Fails with WEIR_IO. If `cause` says that the disk is full, the message gives the remedy for
 * that. */
weir_status weir_folder_fail(const char *path, const char *action, const char *cause,
                             weir_error **error);
#endif
