/* The scalar functions on strings and bytes, such as SUBSTRING, REPLACE and SPLIT. Indexes and
 * lengths in a STRING count UTF-16 units, as in Java; in BYTES they count bytes. */
#include "sql/functions/function.h"

#include <sys/param.h>
#include <utf8proc.h>

static bool is_string(const weir_call *call) {
    return weir_call_type(call, 0)->kind == WEIR_TYPE_STRING;
}

static size_t units_of(weir_bytes text, bool string) {
    if (!string) return text.size;
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++)
        count += (size_t)((text.data[i] & 0xc0) != 0x80) + (text.data[i] >= 0xf0);
    return count;
}

/* The bytes in the character at `at`, which is inside the text. */
static size_t step_at(weir_bytes text, size_t at, bool string) {
    size_t size = string ? weir_utf8_length(text.data + at, text.data + text.size) : 1;
    return size ? size : 1;
}

/* Adds units `from` up to `to`. Half of a character is a question mark, as Java writes it. */
static void add_units(weir_text *out, weir_bytes text, size_t from, size_t to, bool string) {
    for (size_t at = 0, unit = 0; at < text.size && unit < to && from < to;) {
        size_t size = step_at(text, at, string);
        size_t next = unit + 1 + (size == 4);
        if (unit >= from && next <= to)
            weir_text_add(out, text.data + at, size);
        else if (next > from)
            weir_text_add_byte(out, '?');
        at += size;
        unit = next;
    }
}

static bool length(const weir_call *call, weir_value *out) {
    return weir_give(out,
                     weir_integer_value((int64_t)units_of(call->args[0].bytes, is_string(call))));
}

static bool substring(const weir_call *call, weir_value *out) {
    weir_bytes text = call->args[0].bytes;
    int64_t size = (int64_t)units_of(text, is_string(call));
    int64_t position = call->args[1].integer;
    int64_t from = MAX(0, position < 0 ? size + position : MIN(position - 1, size));
    int64_t to = call->count > 2 ? MAX(from, MIN(from + call->args[2].integer, size)) : size;
    if ((size_t)size == text.size)
        return weir_give(out,
                         weir_bytes_value(weir_bytes_of(text.data + from, (size_t)(to - from))));
    weir_text part = weir_text_on(call->scratch);
    add_units(&part, text, (size_t)from, (size_t)to, true);
    return weir_give_text(out, &part);
}

/* Where `part` first is from `at` on, or SIZE_MAX. */
static size_t find(weir_bytes text, size_t at, weir_bytes part) {
    const uint8_t *found =
        at <= text.size ? memmem(text.data + at, text.size - at, part.data, part.size) : NULL;
    return found ? (size_t)(found - text.data) : SIZE_MAX;
}

/* Goes through the places of `part`, counted in units from 1, that lie from `low` to `high`. Stops
 * at the `wanted`th and gives it; otherwise gives the negative of how many there are. */
static int64_t nth_place(weir_bytes text, weir_bytes part, int64_t low, int64_t high,
                         int64_t wanted) {
    int64_t place = 1;
    int64_t count = 0;
    for (size_t counted = 0, at = find(text, 0, part); at != SIZE_MAX;) {
        place += (int64_t)units_of(weir_bytes_of(text.data + counted, at - counted), true);
        counted = at;
        if (place > high) break;
        if (place >= low && ++count == wanted) return place;
        at = find(text, at + (at < text.size ? step_at(text, at, true) : 1), part);
    }
    return -count;
}

static bool position_of(const weir_call *call, weir_value *out) {
    *out = weir_integer_value(0);
    for (size_t i = 0; i < call->count; i++)
        if (call->args[i].is_null) return i < 2 || weir_give(out, weir_null_value());
    weir_bytes text = call->args[0].bytes;
    weir_bytes part = call->args[1].bytes;
    int64_t start = call->count > 2 ? call->args[2].integer : 1;
    int64_t wanted = call->count > 3 ? call->args[3].integer : 1;
    int64_t last = INT64_MAX;
    if (!start || wanted < 1) return true;
    if (start < 0) {
        last = (int64_t)units_of(text, true) + start + 2 - (int64_t)units_of(part, true);
        wanted = 1 - nth_place(text, part, 1, last, 0) - wanted;
    }
    int64_t place = nth_place(text, part, start, last, wanted);
    out->integer = MAX(place, 0);
    return true;
}

enum { LEFT, RIGHT };

static bool pad(const weir_call *call, weir_value *out) {
    bool string = is_string(call);
    weir_bytes text = call->args[0].bytes;
    weir_bytes padding = call->args[2].bytes;
    size_t each = units_of(padding, string);
    if (call->args[1].integer < 0 || !each) return true;
    size_t size = (size_t)call->args[1].integer;
    size_t kept = units_of(text, string);
    weir_text padded = weir_text_on(call->scratch);
    if (!weir_text_reserve(&padded, size)) return false;
    if (call->variant == RIGHT) add_units(&padded, text, 0, size, string);
    for (size_t done = kept; done < size && !padded.failed; done += each)
        add_units(&padded, padding, 0, size - done, string);
    if (call->variant == LEFT) add_units(&padded, text, 0, size, string);
    return weir_give_text(out, &padded);
}

static bool trim(const weir_call *call, weir_value *out) {
    return weir_give(out, weir_bytes_value(weir_ascii_trim(call->args[0].bytes)));
}

enum { LOWER, UPPER, INITIALS };

static int32_t character_at(weir_bytes text, size_t at) {
    int32_t character = -1;
    if (at < text.size)
        utf8proc_iterate(text.data + at, (utf8proc_ssize_t)(text.size - at), &character);
    return character < 0 ? '?' : character;
}

static bool is_cased(int32_t character) {
    return utf8proc_islower(character) || utf8proc_isupper(character);
}

/* The few letters whose other case is not one letter, or depends on their place in a word. */
static const char *special_case(int32_t character, bool upper, bool ends_word) {
    static const char *const ligatures[] = {"FF", "FI", "FL", "FFI", "FFL", "ST", "ST"};
    if (upper && character >= 0xfb00 && character <= 0xfb06) return ligatures[character - 0xfb00];
    if (upper) return character == 0xdf ? "SS" : NULL;
    if (character == 0x130) return "i\xcc\x87";
    return character == 0x3a3 && ends_word ? "\xcf\x82" : NULL;
}

static bool change_case(const weir_call *call, weir_value *out) {
    weir_bytes text = call->args[0].bytes;
    weir_text changed = weir_text_on(call->scratch);
    int32_t before = ' ';
    for (size_t at = 0; at < text.size && !changed.failed;) {
        bool starts_word = before == ' ' || (before >= '\t' && before <= '\r');
        bool upper = call->variant == UPPER || (call->variant == INITIALS && starts_word);
        int32_t character = text.data[at];
        if (character < 0x80) {
            bool lowers = !upper && character >= 'A' && character <= 'Z';
            weir_text_add_byte(&changed,
                               upper ? weir_ascii_upper(character) : character + 32 * lowers);
            before = text.data[at++];
            continue;
        }
        character = character_at(text, at);
        at += step_at(text, at, true);
        const char *special =
            special_case(character, upper, is_cased(before) && !is_cased(character_at(text, at)));
        uint8_t bytes[4];
        int32_t other = upper ? utf8proc_toupper(character) : utf8proc_tolower(character);
        if (special)
            weir_text_add_string(&changed, special);
        else
            weir_text_add(&changed, bytes, weir_utf8_put(bytes, (uint32_t)other));
        before = character;
    }
    return weir_give_text(out, &changed);
}

/* With the variant 1, the first argument goes between the others. */
static bool concatenate(const weir_call *call, weir_value *out) {
    weir_text joined = weir_text_on(call->scratch);
    if (call->variant && call->args[0].is_null) return true;
    bool first = true;
    for (size_t i = (size_t)call->variant; i < call->count; i++) {
        if (call->args[i].is_null) continue;
        if (call->variant && !first)
            weir_text_add(&joined, call->args[0].bytes.data, call->args[0].bytes.size);
        weir_text_add(&joined, call->args[i].bytes.data, call->args[i].bytes.size);
        first = false;
    }
    return weir_give_text(out, &joined);
}

/* Takes what comes before the next delimiter, and makes `*rest` null after the last piece. An empty
 * delimiter lies between characters. */
static weir_bytes take_piece(weir_bytes *rest, weir_bytes delimiter, bool string) {
    weir_bytes piece = *rest;
    size_t at = delimiter.size ? find(piece, 0, delimiter) : SIZE_MAX;
    if (!delimiter.size && piece.size && step_at(piece, 0, string) < piece.size)
        at = step_at(piece, 0, string);
    *rest = at == SIZE_MAX ? WEIR_NULL : weir_bytes_after(piece, at + delimiter.size);
    return weir_bytes_of(piece.data, MIN(at, piece.size));
}

static bool replace(const weir_call *call, weir_value *out) {
    weir_bytes old = call->args[1].bytes;
    weir_bytes new = call->args[2].bytes;
    weir_text replaced = weir_text_on(call->scratch);
    if (!old.size && call->args[0].bytes.size) weir_text_add(&replaced, new.data, new.size);
    for (weir_bytes rest = call->args[0].bytes; rest.data && !replaced.failed;) {
        weir_bytes piece = take_piece(&rest, old, true);
        weir_text_add(&replaced, piece.data, piece.size);
        if (rest.data || !old.size) weir_text_add(&replaced, new.data, new.size);
    }
    return weir_give_text(out, &replaced);
}

static bool split(const weir_call *call, weir_value *out) {
    weir_values pieces = {0};
    for (weir_bytes rest = call->args[0].bytes; rest.data;)
        if (!weir_values_add(
                call->scratch, &pieces,
                weir_bytes_value(take_piece(&rest, call->args[1].bytes, is_string(call)))))
            return false;
    return weir_give_array(call, &pieces, out);
}

static bool split_to_map(const weir_call *call, weir_value *out) {
    weir_bytes between = call->args[1].bytes;
    weir_bytes within = call->args[2].bytes;
    if (!between.size || !within.size || weir_bytes_equal(between, within)) return true;
    weir_values keys = {0};
    weir_values values = {0};
    for (weir_bytes rest = call->args[0].bytes; rest.data;) {
        weir_bytes entry = take_piece(&rest, between, true);
        weir_bytes key = take_piece(&entry, within, true);
        if (entry.data && (!weir_values_add(call->scratch, &keys, weir_bytes_value(key)) ||
                           !weir_values_add(call->scratch, &values,
                                            weir_bytes_value(take_piece(&entry, within, true)))))
            return false;
    }
    return weir_map_make(call->scratch, call->expr->type, keys.items, values.items, keys.count,
                         out);
}

const weir_function weir_string_functions[] = {
    {"CONCAT", "TEXT text, TEXT more...", "TEXT", concatenate, .takes_nulls = true,
     .summary = "The arguments that are not null, one after another."},
    {"CONCAT_WS", "TEXT separator, TEXT text, TEXT more...", "TEXT", concatenate, .variant = 1,
     .takes_nulls = true, .summary = "The same, with `separator` between them."},
    {"INITCAP", "STRING text", "STRING", change_case, .variant = INITIALS,
     .summary = "Each word in lower case, with a capital."},
    {"INSTR", "STRING text, STRING part", "INTEGER", position_of, .takes_nulls = true,
     .summary = "Where `part` is, from 1; 0 if it is absent or either is null. A negative `start` "
                "searches backwards from the end."},
    {"INSTR", "STRING text, STRING part, INTEGER start", "INTEGER", position_of,
     .takes_nulls = true},
    {"INSTR", "STRING text, STRING part, INTEGER start, INTEGER occurrence", "INTEGER", position_of,
     .takes_nulls = true},
    {"LCASE", "STRING text", "STRING", change_case, .variant = LOWER, .summary = "In lower case."},
    {"LEN", "TEXT text", "INTEGER", length,
     .summary =
         "The length. In a STRING, a character past U+FFFF, such as an emoji, counts as two."},
    {"LPAD", "TEXT text, INTEGER length, TEXT padding", "TEXT", pad, .variant = LEFT,
     .summary = "Padded on the left, or cut, to `length`. Null if `padding` is empty."},
    {"REPLACE", "STRING text, STRING old, STRING new", "STRING", replace,
     .summary = "With `new` in place of each `old`."},
    {"RPAD", "TEXT text, INTEGER length, TEXT padding", "TEXT", pad, .variant = RIGHT,
     .summary = "Padded on the right, or cut, to `length`. Null if `padding` is empty."},
    {"SPLIT", "TEXT text, TEXT delimiter", "ARRAY<TEXT>", split,
     .summary = "The pieces between delimiters. An empty delimiter gives single characters."},
    {"SPLIT_TO_MAP", "STRING text, STRING between_entries, STRING after_key", "MAP<STRING, STRING>",
     split_to_map, .summary = "The entries of a text such as `a=1&b=2`. The last of a key wins."},
    {"SUBSTRING", "TEXT text, INTEGER start", "TEXT", substring,
     .summary = "The part from `start`, which counts from 1, or from the end if it is negative."},
    {"SUBSTRING", "TEXT text, INTEGER start, INTEGER length", "TEXT", .call = substring},
    {"TRIM", "STRING text", "STRING", trim,
     .summary = "Without spaces and control characters at its ends."},
    {"UCASE", "STRING text", "STRING", change_case, .variant = UPPER, .summary = "In upper case."},
    {0}};
