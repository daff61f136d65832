/* An external lookup with a cache. The cache is a store, so it keeps within the memory budget, and
 * it is unlogged, since the service can always fill it again. */
#include "demo.h"

#include <stdio.h>
#include <string.h>

enum { FRESH_MS = 60000 };

/* Stands for a slow call to a database. NULL if it has no such user. */
static const char *fetch_country(const char *user) {
    printf("fetching %s\n", user);
    return strcmp(user, "ana") == 0 ? "Portugal" : strcmp(user, "ben") == 0 ? "Kenya" : NULL;
}

static weir_status locate(void *user, weir_processor *processor, const weir_record *click) {
    (void)user;
    weir_store *cache = weir_processor_store(processor, "countries");
    const weir_record *cached;
    weir_status status = weir_store_get(cache, &click->key, &cached);
    if (status != WEIR_OK) return status;

    weir_record located = *click;
    located.struct_size = sizeof located;
    if (cached && click->timestamp_ms - cached->timestamp_ms < FRESH_MS) {
        located.value = cached->value;
    } else {
        const char *country = fetch_country(demo_read(click->key).text);
        if (!country) return weir_processor_reject(processor, WEIR_REASON_NO_MATCH, "unknown user");
        located.value = (weir_bytes){(const uint8_t *)country, strlen(country)};
        weir_store_put(cache, &click->key, &located.value); /* a failure sticks */
    }
    return weir_processor_forward(processor, &located);
}

int main(void) {
    weir_builder *b = weir_builder_new();
    weir_builder_add_store(b, "countries", WEIR_OPTIONS(store, .unlogged = 1));
    weir_stream *clicks = weir_stream_from(b, "clicks", NULL);
    weir_stream *located = weir_stream_process_values(
        b, &clicks, 1, "locate",
        WEIR_OPTIONS(process, .process = locate, .stores = (const char *[]){"countries", NULL}));
    weir_stream_to(b, located, "click-countries", NULL);

    return demo_run(b, (demo_event[]){{"clicks", "ana", "/home", 1000},
                                      {"clicks", "ana", "/docs", 2000},
                                      {"clicks", "ben", "/home", 3000},
                                      {"clicks", "zoe", "/home", 4000},
                                      {"clicks", "ana", "/shop", 90000},
                                      {0}});
}
