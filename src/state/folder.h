/* A state folder: its lock, its identity, and the database's files. */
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

/* After a failure of either there is nothing to close. */
weir_status weir_folder_open(weir_folder *folder, const char *path, weir_error **error);
/* Makes a folder in `parent` (NULL: $TMPDIR), and removes any that killed runs left there. */
weir_status weir_folder_open_temporary(weir_folder *folder, const char *parent, weir_error **error);
/* Removes a temporary one. */
void weir_folder_close(weir_folder *folder);

/* Has the next open empty it. */
void weir_folder_mark_damaged(const weir_folder *folder);
weir_status weir_folder_empty(weir_folder *folder, weir_error **error);

/* WEIR_IO, with the remedy for a full disk if that is what `cause` says. */
weir_status weir_folder_fail(const char *path, const char *action, const char *cause,
                             weir_error **error);
#endif
