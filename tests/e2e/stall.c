/* Stands between Weir and librdkafka. With STALL_OFFSETS_S set, the second call that sends offsets
 * first sleeps for so many seconds, as the real one can when the group's coordinator has died. */
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef void *send_offsets(void *producer, const void *offsets, const void *group, int timeout_ms);
__attribute__((visibility("default"))) send_offsets rd_kafka_send_offsets_to_transaction;

void *rd_kafka_send_offsets_to_transaction(void *producer, const void *offsets, const void *group,
                                           int timeout_ms) {
    static atomic_int calls;
    const char *seconds = getenv("STALL_OFFSETS_S");
    if (seconds && ++calls == 2) sleep((unsigned)strtoul(seconds, NULL, 10));
    void *address = dlsym(RTLD_NEXT, __func__);
    send_offsets *real = NULL;
    memcpy((void *)&real, (const void *)&address, sizeof real);
    return real(producer, offsets, group, timeout_ms);
}
