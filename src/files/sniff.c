#include "files/sniff.h"

#include "files/dump.h"
#include "format/names.h"

enum { ROWS_TRIED = 64 };

bool weir_has_extension(const char *name, const char *extension) {
    size_t size = strlen(name);
    if (size > 3 && weir_is_word(weir_bytes_of(name + size - 3, 3), ".gz")) size -= 3;
    size_t wanted = strlen(extension);
    return size >= wanted && weir_is_word(weir_bytes_of(name + size - wanted, wanted), extension);
}

static bool is_line_end(uint8_t c) {
    return c == '\n' || c == '\r';
}

static weir_bytes first_line(weir_bytes text) {
    size_t size = 0;
    while (size < text.size && !is_line_end(text.data[size])) size++;
    return weir_bytes_of(text.data, size);
}

static weir_bytes skip_blanks(weir_bytes text) {
    size_t at = 0;
    while (at < text.size &&
           (is_line_end(text.data[at]) || text.data[at] == ' ' || text.data[at] == '\t'))
        at++;
    return weir_bytes_after(text, at);
}

static weir_bytes next_line(weir_bytes text) {
    text = weir_bytes_after(text, first_line(text).size);
    while (text.size > 0 && is_line_end(*text.data)) text = weir_bytes_after(text, 1);
    return text;
}

/* ---- JSON ---- */

static bool declares(const weir_file_sample *sample, weir_bytes name) {
    return sample->columns && weir_type_match(sample->columns, name, &(size_t){0});
}

static bool has_undeclared(const weir_file_sample *sample, const weir_json *row, const char *name) {
    return weir_json_get(row, name) && !declares(sample, weir_bytes_text(name));
}

static bool has_all_columns(const weir_file_sample *sample, const weir_json *row) {
    size_t count = 0;
    for (const weir_json *member = row->first; member; member = member->next)
        count += declares(sample, member->name);
    return sample->columns && count >= sample->columns->field_count;
}

static bool is_from_rpk(const weir_json *row) {
    static const char *const names[] = {"topic",     "key",       "value", "headers",
                                        "timestamp", "partition", "offset"};
    size_t count = 0;
    for (size_t i = 0; i < WEIR_COUNT(names); i++) count += weir_json_get(row, names[i]) != NULL;
    return count == row->count && weir_json_get(row, "timestamp") &&
           (weir_json_get(row, "key") || weir_json_get(row, "value"));
}

bool weir_sniff_dump(const weir_file_sample *sample, const weir_json *row) {
    static const char *const place[] = {"topic", "partition", "offset"};
    bool declares_place = false;
    for (size_t i = 0; i < WEIR_COUNT(place); i++) {
        if (!weir_json_get(row, place[i])) return false;
        declares_place = declares_place || declares(sample, weir_bytes_text(place[i]));
    }
    if (has_undeclared(sample, row, "payload")) return true;
    /* A record's own fields are often called payload, value or key. */
    bool wants_the_line = declares_place && has_all_columns(sample, row);
    return (is_from_rpk(row) || has_undeclared(sample, row, "tstype")) && !wants_the_line;
}

static weir_file_kind kind_of_objects(const weir_file_sample *sample, weir_bytes text,
                                      weir_scratch *scratch) {
    if (weir_json_parse_binary(scratch, first_line(text), NULL)) return WEIR_FILE_LINES;
    weir_bytes second = skip_blanks(next_line(text));
    if (second.size == 0 && !sample->full) return WEIR_FILE_ANY;
    return weir_starts_with(second, "\"") ? WEIR_FILE_OBJECTS : WEIR_FILE_LINES;
}

/* ANY if the text does not start as JSON rows do, or it is too early to tell. */
static weir_file_kind kind_of_json(const weir_file_sample *sample, weir_bytes text,
                                   weir_scratch *scratch) {
    if (text.size == 0) return WEIR_FILE_ANY;
    weir_bytes inside = skip_blanks(weir_bytes_after(text, 1));
    bool is_whole = sample->full || first_line(text).size < text.size;
    if (*text.data == '{' && (weir_starts_with(inside, "\"") || weir_starts_with(inside, "}")))
        return is_whole ? kind_of_objects(sample, text, scratch) : WEIR_FILE_ANY;
    if (*text.data != '[') return WEIR_FILE_ANY;
    if (weir_starts_with(inside, "{") || weir_starts_with(inside, "]")) return WEIR_FILE_ARRAY;
    return weir_has_extension(sample->name, ".json") && is_whole &&
                   !weir_json_parse(scratch, first_line(text), NULL)
               ? WEIR_FILE_ARRAY
               : WEIR_FILE_ANY;
}

static weir_bytes skip_comments(weir_bytes text) {
    for (text = skip_blanks(text); weir_starts_with(text, "//") || weir_starts_with(text, "#") ||
                                   weir_starts_with(text, "```");)
        text = skip_blanks(next_line(text));
    return text;
}

static bool has_json_line(weir_bytes text) {
    for (int row = 0; row < ROWS_TRIED && text.size > 0; row++, text = next_line(text)) {
        if (weir_starts_with(skip_blanks(text), "{\"")) return true;
    }
    return false;
}

static bool is_named_json(const char *name) {
    return weir_has_extension(name, ".json") || weir_has_extension(name, ".jsonl") ||
           weir_has_extension(name, ".ndjson");
}

/* Whether the console consumer printed this. If it was asked for no labels, a line is a key, a tab
 * and a value. */
static bool is_from_console(const weir_file_sample *sample, weir_scratch *scratch) {
    weir_bytes text = skip_comments(sample->text);
    weir_bytes line = first_line(text);
    if (sample->kind != WEIR_FILE_ANY && sample->kind != WEIR_FILE_DUMP) return false;
    if (weir_has_console_label(line)) return true;
    const char *mark = sample->kind == WEIR_FILE_DUMP ? "\t" : "\t{\"";
    const uint8_t *tab = memmem(line.data, line.size, mark, strlen(mark));
    if (!tab || (line.size == text.size && !sample->full)) return false;
    bool starts_as_json = *line.data == '{' || *line.data == '[';
    return !starts_as_json || weir_json_parse(scratch, weir_bytes_between(line.data, tab), NULL);
}

/* ---- CSV ---- */

typedef struct candidate {
    weir_file_layout layout;
    size_t matches; /* declared columns that its header names */
    size_t width;
    size_t agreeing; /* rows of that width */
} candidate;

typedef struct row_summary {
    size_t start;
    size_t count;
    size_t filled;
    size_t matches;
    bool starts_empty;
} row_summary;

static row_summary summarise_row(const weir_file_sample *sample, const weir_csv *csv,
                                 size_t start) {
    row_summary summary = {start, csv->count, 0, 0, csv->count > 0 && csv->cells[0].size == 0};
    for (size_t i = 0; i < csv->count; i++) {
        weir_bytes name = weir_strip(weir_bytes_of(csv->cells[i].data, csv->cells[i].size));
        summary.filled += name.size > 0;
        summary.matches += name.size > 0 && declares(sample, name);
    }
    return summary;
}

static size_t measure_rows(const weir_file_sample *sample, weir_bytes text, weir_csv *csv,
                           row_summary *rows) {
    size_t count = 0;
    for (int tried = 0; text.size > 0 && tried < 4 * ROWS_TRIED && count < ROWS_TRIED; tried++) {
        weir_csv_result result = weir_csv_split(csv, text, sample->ended);
        if (result == WEIR_CSV_MORE && !sample->full) break;
        if (result == WEIR_CSV_ROW) {
            rows[count] = summarise_row(sample, csv, (size_t)(text.data - sample->text.data));
            count += rows[count].filled > 0;
            text = weir_bytes_between(csv->end, text.data + text.size);
        }
        text = next_line(text);
    }
    return count;
}

/* The header is the first row that names the most declared columns. If none names any, it is the
 * first row of the usual width that is mostly filled, which a title is not. */
static candidate try_delimiter(const weir_file_sample *sample, weir_bytes text, weir_csv *csv) {
    row_summary rows[ROWS_TRIED];
    size_t count = measure_rows(sample, text, csv, rows);
    size_t skip = (size_t)(text.data - sample->text.data);
    candidate best = {{WEIR_FILE_CSV, csv->delimiter, skip}, 0, 0, 0};
    for (size_t i = 0; i < count; i++) {
        size_t agreeing = 0;
        size_t most_filled = 0;
        for (size_t j = i; j < count; j++) {
            if (rows[j].count != rows[i].count) continue;
            agreeing++;
            if (rows[j].filled > most_filled) most_filled = rows[j].filled;
        }
        if (rows[i].count == 1) agreeing = agreeing == count;
        /* pandas leaves the name of its index empty, even beside a single column. */
        bool has_index = i == 0 && rows[i].count == 2 && rows[i].starts_empty;
        bool is_filled = rows[i].filled + 1 >= most_filled &&
                         (rows[i].filled > 1 || most_filled == 1 || has_index);
        bool is_usual = i == 0 || (agreeing > 1 && 2 * agreeing > count - i);
        bool fits_better = best.matches == 0 && is_filled && is_usual && agreeing > best.agreeing;
        if (rows[i].matches > best.matches || fits_better)
            best = (candidate){{WEIR_FILE_CSV, csv->delimiter, rows[i].start},
                               rows[i].matches,
                               rows[i].count,
                               agreeing};
    }
    return best;
}

static bool is_better(const candidate *a, const candidate *b) {
    if (a->matches != b->matches) return a->matches > b->matches;
    /* A lone declared column that is the first header splits no further: a comma in it is text. */
    if (a->matches > 0 && a->layout.skip != b->layout.skip) return a->layout.skip < b->layout.skip;
    /* A delimiter that splits the first row outranks one that only later rows hold. */
    if ((a->width > 1) != (b->width > 1)) return a->width > 1;
    return a->agreeing != b->agreeing ? a->agreeing > b->agreeing : a->width > b->width;
}

/* Excel's way to name the delimiter: a first line such as sep=; */
static uint8_t declared_delimiter(weir_bytes *text) {
    weir_bytes line = first_line(*text);
    if (weir_starts_with(line, "\"")) line = weir_bytes_after(line, 1);
    if (line.size < 5 || !weir_is_word(weir_bytes_of(line.data, 4), "sep=")) return 0;
    if (line.data[4] == '"' || line.data[4] >= 0x80) return 0;
    *text = next_line(*text);
    return line.data[4];
}

static candidate find_header(const weir_file_sample *sample, weir_csv *csv) {
    weir_bytes text = sample->text;
    uint8_t given = declared_delimiter(&text);
    if (sample->delimiter) given = sample->delimiter;
    bool prefers_tabs = weir_has_extension(sample->name, ".tsv");
    weir_bytes delimiters =
        given ? weir_bytes_of(&given, 1) : weir_bytes_text(prefers_tabs ? "\t,;|" : ",;\t|");
    candidate best = {0};
    for (size_t i = 0; i < delimiters.size; i++) {
        weir_csv_use(csv, delimiters.data[i]);
        candidate next = try_delimiter(sample, text, csv);
        if (i == 0 || is_better(&next, &best)) best = next;
    }
    return best;
}

weir_file_layout weir_sniff(const weir_file_sample *sample, weir_csv *csv, weir_scratch *scratch) {
    weir_file_layout lines = {.kind = WEIR_FILE_LINES};
    bool said_json = sample->kind == WEIR_FILE_LINES || sample->kind == WEIR_FILE_DUMP;
    if (is_from_console(sample, scratch)) return (weir_file_layout){.kind = WEIR_FILE_CONSOLE};
    if (sample->kind != WEIR_FILE_CSV) {
        weir_bytes text = skip_comments(sample->text);
        weir_file_layout json = {kind_of_json(sample, text, scratch), 0,
                                 sample->text.size - text.size};
        if (json.kind == WEIR_FILE_LINES) json.skip = 0;
        if (json.kind != WEIR_FILE_ANY) return json;
        if (skip_blanks(sample->text).size == 0 && sample->full) return lines;
    }
    candidate header = find_header(sample, csv);
    if (sample->kind == WEIR_FILE_CSV && sample->full) return header.layout;
    bool names_all = sample->columns && header.matches >= sample->columns->field_count;
    if (names_all && !said_json) return header.layout;
    if (sample->kind != WEIR_FILE_CSV && header.matches == 0 && has_json_line(sample->text) &&
        (sample->full || !weir_starts_with(skip_blanks(sample->text), "{")))
        return lines;
    if (!sample->full) return (weir_file_layout){.kind = WEIR_FILE_ANY};
    bool is_json = said_json || (is_named_json(sample->name) && header.matches == 0);
    return is_json ? lines : header.layout;
}
