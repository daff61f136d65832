#include "state/folder.h"

#include "base/error.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOCK_FILE "weir.lock"
#define IDENTITY_FILE "weir.id"
#define NEW_IDENTITY_FILE "weir.id.new"
#define DAMAGE_FILE "weir.damaged"
#define DATABASE "weir.db"
#define IDENTITY_LEAD "weir state "
#define TEMPORARY_LEAD "weir-spill-"

enum { FOLDER_VERSION = 2, OPEN_DIRECTORY = O_RDONLY | O_DIRECTORY | O_CLOEXEC };

weir_status weir_folder_fail(const char *path, const char *action, const char *cause,
                             weir_error **error) {
    if (strstr(cause, strerror(ENOSPC)) || strstr(cause, strerror(EDQUOT)))
        return weir_fail(error, WEIR_IO,
                         "the disk that holds the state folder %s is full (%s); free some space or "
                         "choose a folder on a larger disk, then start again",
                         path, cause);
    return weir_fail(error, WEIR_IO,
                     "cannot %s the state folder %s: %s; repair that or choose another folder",
                     action, path, cause);
}

static weir_status fail(const weir_folder *folder, const char *action, weir_error **error) {
    if (errno == ENOMEM) return weir_fail_memory(error);
    return weir_folder_fail(folder->path, action, strerror(errno), error);
}

static DIR *list_directory(int parent, const char *name, int flags) {
    int directory = openat(parent, name, OPEN_DIRECTORY | flags);
    if (directory < 0) return NULL;
    DIR *listing = fdopendir(directory);
    if (!listing) close(directory);
    return listing;
}

/* RocksDB makes no folders inside its own. */
static bool remove_database(int directory) {
    DIR *listing = list_directory(directory, DATABASE, O_NOFOLLOW);
    if (!listing) return errno == ENOENT || unlinkat(directory, DATABASE, 0) == 0;
    for (const struct dirent *file = readdir(listing); file; file = readdir(listing))
        (void)unlinkat(dirfd(listing), file->d_name, 0);
    closedir(listing);
    return unlinkat(directory, DATABASE, AT_REMOVEDIR) == 0;
}

/* The identity file is removed late, so that if this is cut short, a later run still sees an orphan
 * and finishes the job. */
static void remove_temporary(int directory, int parent, const char *name) {
    static const char *const files[] = {DAMAGE_FILE, NEW_IDENTITY_FILE, IDENTITY_FILE, LOCK_FILE};
    (void)remove_database(directory);
    for (size_t i = 0; i < WEIR_COUNT(files); i++) (void)unlinkat(directory, files[i], 0);
    (void)unlinkat(parent, name, AT_REMOVEDIR);
}

static bool make_directories(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        (void)mkdir(path, 0777);
        *slash = '/';
    }
    return mkdir(path, 0700) == 0 || errno == EEXIST;
}

static weir_status take_lock(weir_folder *folder, weir_error **error) {
    folder->lock = openat(folder->directory, LOCK_FILE, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (folder->lock < 0) return fail(folder, "write to", error);
    if (flock(folder->lock, LOCK_EX | LOCK_NB) == 0) {
        /* The process id is only for the message below. */
        if (ftruncate(folder->lock, 0) == 0) (void)dprintf(folder->lock, "%d\n", (int)getpid());
        return WEIR_OK;
    }
    if (errno != EWOULDBLOCK) return fail(folder, "lock", error);
    char owner_pid[16] = "";
    if (read(folder->lock, owner_pid, sizeof owner_pid - 1) < 0) owner_pid[0] = '\0';
    owner_pid[strspn(owner_pid, "0123456789")] = '\0';
    return weir_fail(error, WEIR_UNAVAILABLE,
                     "the state folder %s is in use by %s%s; stop it, or give each instance a "
                     "state folder of its own",
                     folder->path, owner_pid[0] ? "process " : "another process", owner_pid);
}

static weir_status write_identity(weir_folder *folder, weir_error **error) {
    int flags = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC;
    int file = openat(folder->directory, NEW_IDENTITY_FILE, flags, 0600);
    if (file < 0) return fail(folder, "write to", error);
    bool written =
        dprintf(file, IDENTITY_LEAD "%d\n%s\n", FOLDER_VERSION, folder->uuid) > 0 &&
        (folder->temporary || fsync(file) == 0) &&
        renameat(folder->directory, NEW_IDENTITY_FILE, folder->directory, IDENTITY_FILE) == 0;
    weir_status status = written ? WEIR_OK : fail(folder, "write to", error);
    close(file);
    return status;
}

static weir_status make_identity(weir_folder *folder, weir_error **error) {
    unsigned long long random[2];
    if (getrandom(random, sizeof random, 0) != (ssize_t)sizeof random)
        return fail(folder, "make a name for", error);
    (void)snprintf(folder->uuid, sizeof folder->uuid, "%016llx%016llx", random[0], random[1]);
    return write_identity(folder, error);
}

static bool has_file(int directory, const char *name) {
    return faccessat(directory, name, F_OK, 0) == 0;
}

static weir_status read_identity(weir_folder *folder, weir_error **error) {
    char text[128] = "";
    int file = openat(folder->directory, IDENTITY_FILE, O_RDONLY | O_CLOEXEC);
    if (file < 0 && errno != ENOENT) return fail(folder, "read", error);
    if (file >= 0) {
        if (read(file, text, sizeof text - 1) < 0) text[0] = '\0';
        close(file);
    }
    char *rest = text;
    long version = 0;
    if (strncmp(text, IDENTITY_LEAD, strlen(IDENTITY_LEAD)) == 0)
        version = strtol(text + strlen(IDENTITY_LEAD), &rest, 10);
    if (version > FOLDER_VERSION)
        return weir_fail(error, WEIR_INCOMPATIBLE,
                         "the state folder %s has format %ld, and this release reads only %d; "
                         "use a later release, or delete the folder to have it rebuilt",
                         folder->path, version, FOLDER_VERSION);
    if (version > 0 && *rest == '\n' && strspn(rest + 1, "0123456789abcdef") == WEIR_UUID_DIGITS) {
        memcpy(folder->uuid, rest + 1, WEIR_UUID_DIGITS);
        /* A folder of an earlier version can be read as it is. Its version is raised so that the
         * earlier release does not open it again. */
        return version < FOLDER_VERSION ? write_identity(folder, error) : WEIR_OK;
    }
    /* Without an identity, the database's format is unknown. */
    if (has_file(folder->directory, DATABASE)) weir_folder_mark_damaged(folder);
    return make_identity(folder, error);
}

static weir_status enter(weir_folder *folder, weir_error **error) {
    (void)snprintf(folder->database, sizeof folder->database, "%s/" DATABASE, folder->path);
    folder->directory = open(folder->path, OPEN_DIRECTORY);
    weir_status status =
        folder->directory < 0 ? fail(folder, "open", error) : take_lock(folder, error);
    if (status == WEIR_OK) status = read_identity(folder, error);
    if (status == WEIR_OK)
        folder->damaged = has_file(folder->directory, DAMAGE_FILE);
    else
        weir_folder_close(folder);
    return status;
}

static weir_status set_path(weir_folder *folder, const char *path, const char *suffix,
                            weir_error **error) {
    *folder = (weir_folder){.directory = -1, .lock = -1};
    if (!path || !path[0]) return weir_fail(error, WEIR_INVALID, "the state folder has no name");
    if ((size_t)snprintf(folder->path, sizeof folder->path, "%s%s", path, suffix) <
        sizeof folder->path)
        return WEIR_OK;
    return weir_folder_fail(path, "make", strerror(ENAMETOOLONG), error);
}

weir_status weir_folder_open(weir_folder *folder, const char *path, weir_error **error) {
    WEIR_TRY(set_path(folder, path, "", error));
    if (!make_directories(folder->path)) return fail(folder, "make", error);
    return enter(folder, error);
}

/* A folder gets its identity file while its lock is held. So if it has that file and nobody holds
 * the lock, the process that made it has died. */
static void remove_if_orphaned(int parent, const char *name) {
    int directory = openat(parent, name, OPEN_DIRECTORY | O_NOFOLLOW);
    if (directory < 0) return;
    struct stat about;
    if (fstat(directory, &about) == 0 && about.st_uid == geteuid() &&
        has_file(directory, IDENTITY_FILE)) {
        int lock = openat(directory, LOCK_FILE, O_RDWR | O_CLOEXEC);
        if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) == 0)
            remove_temporary(directory, parent, name);
        if (lock >= 0) close(lock);
    }
    close(directory);
}

static void remove_orphans(const char *parent) {
    DIR *listing = list_directory(AT_FDCWD, parent, 0);
    if (!listing) return;
    for (const struct dirent *file = readdir(listing); file; file = readdir(listing))
        if (strncmp(file->d_name, TEMPORARY_LEAD, strlen(TEMPORARY_LEAD)) == 0 &&
            strlen(file->d_name) == strlen(TEMPORARY_LEAD "XXXXXX"))
            remove_if_orphaned(dirfd(listing), file->d_name);
    closedir(listing);
}

weir_status weir_folder_open_temporary(weir_folder *folder, const char *parent,
                                       weir_error **error) {
    if (!parent) parent = getenv("TMPDIR");
    if (!parent || !parent[0]) parent = "/tmp";
    WEIR_TRY(set_path(folder, parent, "", error));
    if (!make_directories(folder->path)) return fail(folder, "make", error);
    remove_orphans(parent);
    WEIR_TRY(set_path(folder, parent, "/" TEMPORARY_LEAD "XXXXXX", error));
    if (!mkdtemp(folder->path)) return fail(folder, "make", error);
    folder->temporary = true;
    return enter(folder, error);
}

void weir_folder_close(weir_folder *folder) {
    if (folder->temporary) remove_temporary(folder->directory, AT_FDCWD, folder->path);
    if (folder->lock >= 0) close(folder->lock);
    if (folder->directory >= 0) close(folder->directory);
}

void weir_folder_mark_damaged(const weir_folder *folder) {
    int file = openat(folder->directory, DAMAGE_FILE, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (file >= 0) close(file);
}

weir_status weir_folder_empty(weir_folder *folder, weir_error **error) {
    weir_folder_mark_damaged(folder); /* in case a crash leaves it half emptied */
    if (!remove_database(folder->directory)) return fail(folder, "empty", error);
    if (unlinkat(folder->directory, DAMAGE_FILE, 0) != 0 && errno != ENOENT)
        return fail(folder, "empty", error);
    folder->damaged = false;
    return WEIR_OK;
}
