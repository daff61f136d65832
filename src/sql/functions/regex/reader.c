#include "sql/functions/regex/reader.h"

bool weir_regex_refuse(weir_regex_reader *reader, const char *why) {
    return weir_scratch_reject(reader->scratch, "the regular expression is refused: %s", why);
}

static bool ends_comment(const weir_regex_reader *reader, int32_t symbol) {
    if (symbol == WEIR_PATTERN_END || symbol == '\n') return true;
    return !(reader->flags & WEIR_UNIX_LINES) &&
           (symbol == '\r' || symbol == 0x85 || symbol == 0x2028 || symbol == 0x2029);
}

int32_t weir_regex_peek(weir_regex_reader *reader) {
    while (reader->flags & WEIR_COMMENTS) {
        if (*reader->at == ' ' || (*reader->at >= '\t' && *reader->at <= '\r'))
            reader->at++;
        else if (*reader->at == '#')
            while (!ends_comment(reader, *reader->at)) reader->at++;
        else
            break;
    }
    return *reader->at;
}
