/* A storage engine in memory, for tests and the simulation. It can lose its latest writes or refuse
 * new ones on request. It outlives the disks that are opened on it, which must set `no_thread`. To
 * simulate a lost disk, make a new one with another seed. */
#ifndef WEIR_TESTS_RAMDISK_H
#define WEIR_TESTS_RAMDISK_H
#include "state/disk.h"

/* The seed gives its uuid. NULL when out of memory. */
weir_storage_engine *weir_ramdisk_new(uint64_t seed);
/* Accepts NULL. */
void weir_ramdisk_free(weir_storage_engine *storage);

/* Undoes up to `count` of the latest writes that were not synced, as a power cut would. Each key
 * counts as one, so a batch may be cut anywhere. No disk may be open on it. */
void weir_ramdisk_crash(weir_storage_engine *storage, size_t count);

/* Lets `count` more keys be written, then fails once, as a full disk does. */
void weir_ramdisk_fail_after(weir_storage_engine *storage, size_t count);
#endif
