/* A windowed join: each purchase is credited to the clicks of its user in the ten seconds before.
 * It is a left join, so a purchase that no click led to comes out once that is certain. */
#include "demo.h"

static weir_status credit(void *user, const weir_match *match, weir_buf *out) {
    (void)user;
    if (!match->right.data) return demo_print(out, "%s, unprompted", demo_read(match->left).text);
    return demo_print(out, "%s, after %s", demo_read(match->left).text,
                      demo_read(match->right).text);
}

int main(void) {
    weir_builder *b = weir_builder_new();
    weir_stream *purchases = weir_stream_from(b, "purchases", NULL);
    weir_stream *clicks = weir_stream_from(b, "clicks", NULL);
    weir_stream *credited = weir_stream_join(
        b, purchases, clicks, "credit",
        WEIR_OPTIONS(join, .joiner = credit, .type = WEIR_JOIN_LEFT, .before_ms = 10000));
    weir_stream_to(b, credited, "credited", NULL);

    return demo_run(b, (demo_event[]){{"clicks", "ana", "the banner", 1000},
                                      {"clicks", "ben", "the mail", 2000},
                                      {"clicks", "ana", "the review", 6000},
                                      {"purchases", "ana", "a lamp", 9000},
                                      {"purchases", "ben", "a desk", 30000},
                                      {0}});
}
