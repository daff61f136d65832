#include "format/json_template.h"

#include "format/json_column.h"
#include "format/names.h"

enum {
    LITERAL_SIZE = 80,
    SPARE_MEMBERS = 64, /* beyond one for each column */
    WORD_SIZE = 8,
    MOST_MISSES = 8,
    ENOUGH_HITS = 128, /* to have paid for learning */
    FIRST_PAUSE = 8,
    LONGEST_PAUSE = 4096
};

/* What a member's value will probably be. Any other is read all the same, only more slowly. */
typedef enum value_form { ANY_VALUE, PLAIN_STRING, PLAIN_INTEGER } value_form;

typedef struct weir_template_member {
    uint64_t masks[2]; /* the bytes of the literal's first two words that it fills */
    size_t reach;      /* the input that those words need; SIZE_MAX if the literal is longer */
    size_t size;       /* of the literal, less the opening quote that a PLAIN_STRING adds to it */
    weir_value *value;
    size_t column;
    int32_t plain_kind;
    uint8_t form;
    uint8_t quality;  /* WEIR_MATCH_NONE if no column takes it */
    uint8_t follower; /* the byte after the value */
    uint8_t literal[LITERAL_SIZE + 1];
} member;

static void start_pause(weir_json_template *template) {
    if (!template->pause || template->hits >= ENOUGH_HITS)
        template->pause = FIRST_PAUSE;
    else if (template->pause < LONGEST_PAUSE)
        template->pause *= 2;
    template->wait = template->pause;
    template->count = template->hits = template->misses = 0;
}

/* ---- Learning ---- */

static value_form form_of(int32_t plain_kind) {
    if (plain_kind == WEIR_TYPE_STRING) return PLAIN_STRING;
    return weir_integer_fits(plain_kind, 0) ? PLAIN_INTEGER : ANY_VALUE;
}

/* Of two members for a column, the better wins, or else the later. */
static void set_column(weir_json_template *template, member *added, weir_bytes name,
                       uint8_t first) {
    weir_codec *codec = template->codec;
    added->quality = (uint8_t)weir_type_match(codec->encoding.columns, name, &added->column);
    if (added->quality && added->quality < template->qualities[added->column])
        added->quality = WEIR_MATCH_NONE;
    if (added->quality) {
        template->qualities[added->column] = added->quality;
        added->value = &codec->values[added->column];
        added->plain_kind = weir_json_plain_kind(&codec->encoding, added->column);
    } else {
        added->value = &template->ignored;
        added->plain_kind = first == '"'           ? WEIR_TYPE_STRING
                            : weir_is_digit(first) ? WEIR_TYPE_BIGINT
                                                   : WEIR_TYPE_NULL;
    }
    added->form = (uint8_t)form_of(added->plain_kind);
}

static bool set_literal(member *added, weir_bytes text) {
    if (text.size > LITERAL_SIZE) return false;
    size_t compared = text.size + (added->form == PLAIN_STRING);
    memcpy(added->literal, text.data, text.size);
    added->literal[text.size] = '"';
    added->size = text.size;
    added->reach = compared <= sizeof added->masks ? sizeof added->masks : SIZE_MAX;
    memset(added->masks, 0xff, compared < sizeof added->masks ? compared : sizeof added->masks);
    return true;
}

/* A record with too many members, or too long a name, gives a template of the part before that. */
static void learn_members(weir_json_template *template, weir_bytes record, size_t capacity) {
    /* The values that were just read lie in this scratch, and a failure here must not touch it. */
    weir_scratch scratch = template->codec->reading;
    weir_scan scan = weir_scan_on(&scratch, record);
    const uint8_t *literal = scan.at;
    bool more = false;
    weir_scan_peek(&scan);
    bool is_read = weir_scan_open(&scan, '}', &more);
    while (is_read && more && template->count < capacity) {
        member *added = memset(&template->members[template->count], 0, sizeof *added);
        weir_bytes name;
        if (!weir_scan_name(&scan, &name)) break;
        set_column(template, added, name, weir_scan_peek(&scan));
        if (!set_literal(added, weir_bytes_between(literal, scan.at)) || !weir_scan_skip(&scan))
            break;
        literal = scan.at;
        added->follower = *literal;
        template->count++;
        is_read = weir_scan_next(&scan, '}', &more);
    }
    member *last = memset(&template->members[template->count], 0, sizeof *last);
    template->is_whole =
        is_read && !more && set_literal(last, weir_bytes_between(literal, scan.end));
    template->codec->reading.pool = scratch.pool;
}

void weir_json_template_learn(weir_json_template *template, weir_bytes record) {
    weir_codec *codec = template->codec;
    size_t columns = codec->encoding.columns->field_count;
    size_t capacity = columns + SPARE_MEMBERS;
    if (!template->members && !codec->encoding.no_template) {
        template->qualities = WEIR_POOL_NEW(&codec->pool, uint8_t, columns);
        if (template->qualities)
            template->members = WEIR_POOL_NEW(&codec->pool, member, capacity + 1);
    }
    if (template->members && record.size <= WEIR_SMALL_RECORD_SIZE) {
        memset(template->qualities, WEIR_MATCH_NONE, columns);
        learn_members(template, record, capacity);
    }
    if (!template->count) start_pause(template);
}

void weir_json_template_qualities(const weir_json_template *template, size_t matched,
                                  uint8_t *qualities) {
    for (const member *each = template->members; each < template->members + matched; each++)
        if (each->quality) qualities[each->column] = each->quality;
}

/* ---- Matching ---- */

static inline uint64_t load_word(const uint8_t *at) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

/* The next eight bytes, with zeros for those past `end`. The record has at least eight. */
static inline uint64_t word_before(const uint8_t *at, const uint8_t *end) {
    size_t left = (size_t)(end - at);
    if (left >= WORD_SIZE) return load_word(at);
    return load_word(end - WORD_SIZE) >> 8 >> 8 * (WORD_SIZE - 1 - left);
}

/* How many digits a word starts with, given its bytes less '0'. A carry can only spoil the bytes
 * after the first that is no digit. */
static inline unsigned count_digits(uint64_t values) {
    uint64_t others = ((values + 0x7676767676767676) | values) & 0x8080808080808080;
    return others ? (unsigned)__builtin_ctzll(others) / 8 : WORD_SIZE;
}

/* The number in the first `count` of those bytes. Each step joins neighbouring groups of digits. */
static inline int64_t join_digits(uint64_t values, unsigned count) {
    values <<= 8 * (WORD_SIZE - count);
    values = values * (1 + (10 << 8)) >> 8 & 0x00ff00ff00ff00ff;
    values = values * (1 + (100 << 16)) >> 16 & 0x0000ffff0000ffff;
    return (int64_t)(values * (1 + (UINT64_C(10000) << 32)) >> 32);
}

/* Takes up to 16 digits without a sign. Like the next, it returns their end, or NULL. */
static inline const uint8_t *take_integer(const member *own, const uint8_t *at,
                                          const uint8_t *end) {
    static const int64_t powers[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000};
    const uint64_t zeros = 0x3030303030303030;
    uint64_t values = word_before(at, end) ^ zeros;
    unsigned count = count_digits(values);
    if (!count || (!(uint8_t)values && count > 1)) return NULL;
    int64_t number = join_digits(values, count);
    at += count;
    if (count == WORD_SIZE) {
        values = word_before(at, end) ^ zeros;
        count = count_digits(values);
        if (count) number = number * powers[count] + join_digits(values, count);
        at += count;
    }
    if (at == end || *at != own->follower || !weir_json_takes_integer(own->plain_kind, number))
        return NULL;
    own->value->integer = number;
    return at;
}

/* `at` is the opening quote. */
static inline const uint8_t *take_string(const member *own, const uint8_t *at, const uint8_t *end) {
    const uint8_t *stop = weir_json_plain_end(++at, end);
    if (WEIR_RARE(stop == end || *stop != '"')) return NULL;
    own->value->bytes = weir_bytes_between(at, stop);
    return stop + 1;
}

/* NULL on failure. */
static __attribute__((noinline)) const uint8_t *take_any(weir_codec *codec, const member *own,
                                                         weir_scan *scan, const uint8_t *at) {
    weir_value *value = own->quality ? own->value : NULL;
    const uint8_t *after =
        at < scan->end ? weir_json_plain_value(at, scan->end, own->plain_kind, value) : NULL;
    if (after) return after;
    scan->at = at;
    bool is_read =
        value ? weir_json_column_read(codec, NULL, scan, own->column) : weir_scan_skip(scan);
    return is_read ? scan->at : NULL;
}

static inline bool has_words(const member *own, const uint8_t *at, const uint8_t *end) {
    return (size_t)(end - at) >= own->reach &&
           !(((load_word(at) ^ load_word(own->literal)) & own->masks[0]) |
             ((load_word(at + WORD_SIZE) ^ load_word(own->literal + WORD_SIZE)) & own->masks[1]));
}

/* Returns the member at which it stops, and sets `scan->at` to the place; NULL on failure. */
static inline const member *take_members(weir_json_template *template, weir_scan *scan) {
    const uint8_t *at = scan->at;
    const uint8_t *end = scan->end;
    const member *own = template->members;
    for (const member *last = own + template->count; own < last; own++) {
        uint8_t form = own->form;
        if (WEIR_RARE(!has_words(own, at, end))) {
            if ((size_t)(end - at) <= own->size || !weir_same_bytes(at, own->literal, own->size))
                break;
            if (form == PLAIN_STRING && at[own->size] != '"') form = ANY_VALUE;
        }
        at += own->size;
        own->value->is_null = false;
        const uint8_t *after = form == PLAIN_STRING    ? take_string(own, at, end)
                               : form == PLAIN_INTEGER ? take_integer(own, at, end)
                                                       : NULL;
        if (WEIR_RARE(!after) && !(after = take_any(template->codec, own, scan, at))) return NULL;
        at = after;
    }
    scan->at = at;
    return own;
}

static inline bool ends_with(const member *last, const weir_scan *scan) {
    return (size_t)(scan->end - scan->at) == last->size &&
           (last->size == 1 ? *scan->at == *last->literal
                            : weir_same_bytes(scan->at, last->literal, last->size));
}

weir_template_outcome weir_json_template_match(weir_json_template *template, weir_scan *scan,
                                               size_t *matched) {
    if (scan->end - scan->at < WORD_SIZE) return WEIR_TEMPLATE_STOPPED;
    scan->depth = 1;
    const member *stop = take_members(template, scan);
    if (!stop) return WEIR_TEMPLATE_FAILED;
    if (stop == template->members + template->count &&
        (!template->is_whole || ends_with(stop, scan))) {
        template->hits++;
        template->misses = 0;
        if (template->is_whole) return WEIR_TEMPLATE_READ;
    } else if (++template->misses == MOST_MISSES) {
        start_pause(template); /* the members stay, for weir_json_template_qualities */
    }
    *matched = (size_t)(stop - template->members);
    scan->depth = *matched > 0;
    return WEIR_TEMPLATE_STOPPED;
}
