#include "base/hash.h"

#define XXH_INLINE_ALL /* most keys are short, and a call would cost as much as their hash */
#include <xxhash.h>

uint64_t weir_hash(weir_bytes bytes, uint64_t seed) {
    return XXH3_64bits_withSeed(bytes.data, bytes.size, seed);
}
