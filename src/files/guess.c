#include "files/guess.h"

#include "format/distance.h"

#include <ctype.h>
#include <stdio.h>
#include <sys/param.h>

/* Whether they differ by a slip of the hand, or only in how they end. */
static bool are_near(weir_bytes a, weir_bytes b, size_t distance) {
    size_t shorter = MIN(a.size, b.size);
    size_t longer = a.size + b.size - shorter;
    size_t stem = 0;
    while (stem < shorter && tolower(a.data[stem]) == tolower(b.data[stem])) stem++;
    if (stem >= 3 && stem + 1 >= shorter) return true;
    return distance <= (stem == 2 && shorter == 2 ? 3 : (longer + 1) / 3);
}

/* The dashes that all options start with make none of them alike. */
static weir_bytes without_dashes(weir_bytes name) {
    return weir_starts_with(name, "--") ? weir_view_from(name, 2) : name;
}

void weir_guess_offer(weir_guess *guess, weir_bytes candidate) {
    weir_bytes wanted = without_dashes(guess->wanted);
    weir_bytes offered = without_dashes(candidate);
    size_t distance = weir_edit_distance(wanted, offered);
    if (offered.size == 0 || distance == SIZE_MAX || !are_near(wanted, offered, distance)) return;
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
