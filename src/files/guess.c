#include "files/guess.h"

#include "format/distance.h"

#include <stdio.h>

/* The dashes that all options start with make none of them alike. */
static weir_bytes without_dashes(weir_bytes name) {
    return weir_starts_with(name, "--") ? weir_bytes_after(name, 2) : name;
}

void weir_guess_offer(weir_guess *guess, weir_bytes candidate) {
    weir_bytes wanted = without_dashes(guess->wanted);
    weir_bytes offered = without_dashes(candidate);
    size_t distance = weir_slip_distance(wanted, offered);
    if (offered.size == 0 || distance == SIZE_MAX) return;
    if (guess->best.data && distance >= guess->distance) return;
    guess->best = candidate;
    guess->distance = distance;
}

weir_words weir_guess_hint(const weir_guess *guess) {
    weir_words words = {{0}};
    if (guess->best.data)
        (void)snprintf(words.text, sizeof words.text, " Did you mean '%.70s'?",
                       weir_excerpt(guess->best).text);
    return words;
}
