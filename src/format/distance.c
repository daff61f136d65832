#include "format/distance.h"

#include <ctype.h>
#include <sys/param.h>

enum { LONGEST_NAME = 64 };

size_t weir_edit_distance(weir_bytes a, weir_bytes b) {
    if (a.size > LONGEST_NAME || b.size > LONGEST_NAME) return SIZE_MAX;
    size_t rows[3][LONGEST_NAME + 1] = {{0}};
    for (size_t j = 0; j <= b.size; j++) rows[0][j] = j;
    for (size_t i = 1; i <= a.size; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b.size; j++) {
            int x = tolower(a.data[i - 1]);
            int y = tolower(b.data[j - 1]);
            size_t shifted = MIN(above[j], row[j - 1]) + 1;
            row[j] = MIN(shifted, above[j - 1] + (x != y));
            if (i > 1 && j > 1 && x == tolower(b.data[j - 2]) && y == tolower(a.data[i - 2]))
                row[j] = MIN(row[j], rows[(i + 1) % 3][j - 2] + 1);
        }
    }
    return rows[a.size % 3][b.size];
}

size_t weir_slip_distance(weir_bytes a, weir_bytes b) {
    size_t distance = weir_edit_distance(a, b);
    size_t shorter = MIN(a.size, b.size);
    size_t longer = a.size + b.size - shorter;
    size_t stem = 0;
    while (stem < shorter && tolower(a.data[stem]) == tolower(b.data[stem])) stem++;
    if (stem >= 3 && stem + 1 >= shorter) return distance;
    return distance <= (stem == 2 && shorter == 2 ? 3 : (longer + 1) / 3) ? distance : SIZE_MAX;
}
