/* Single-event processing: each log line is handled alone, so there is no state. Errors go to one
 * topic and the rest to another. A line without a level is rejected, not lost. */
#include "demo.h"

#include <string.h>

enum { URGENT, ROUTINE, BRANCHES };

static weir_status by_level(void *user, const weir_record *line, int64_t *branch, weir_buf *note) {
    (void)user;
    demo_string copy = demo_read(line->value);
    if (!strchr(copy.text, ':')) return weir_buf_fail(note, "the line has no level");
    *branch = strncmp(copy.text, "error:", strlen("error:")) == 0 ? URGENT : ROUTINE;
    return WEIR_OK;
}

static weir_status as_alert(void *user, const weir_record *line, weir_buf *out) {
    (void)user;
    return demo_print(out, "%s reports%s", demo_read(line->key).text,
                      demo_read(line->value).text + strlen("error:"));
}

int main(void) {
    weir_builder *b = weir_builder_new();
    weir_stream *lines[BRANCHES];
    weir_stream_branch(b, weir_stream_from(b, "logs", NULL), "level",
                       WEIR_OPTIONS(branch, .choose = by_level), lines, BRANCHES);
    weir_stream *alerts = weir_stream_map_values(b, lines[URGENT], "alert",
                                                 WEIR_OPTIONS(map_values, .value = as_alert));
    weir_stream_to(b, alerts, "alerts", NULL);
    weir_stream_to(b, lines[ROUTINE], "archive", NULL);

    return demo_run(b, (demo_event[]){{"logs", "web-1", "info: started", 1000},
                                      {"logs", "db-1", "error: disk full", 2000},
                                      {"logs", "web-2", "###", 3000},
                                      {0}});
}
