#include "script.h"
#include "sim/allocator.h"

#include <stdio.h>

static bool fits(char wanted, form form) {
    switch (wanted) {
    case 'S': return form == STREAM;
    case 'T': return form == TABLE || form == VERSIONED_TABLE;
    case 'V': return form == VERSIONED_TABLE;
    default: return form == GLOBAL_TABLE;
    }
}

static bool can_read(const outline *o, const statement *reader, size_t input) {
    size_t index = reader->inputs[input];
    for (size_t i = 0; i < input; i++)
        if (reader->inputs[i] == index) return false;
    char wanted = reader->kind->reads[input];
    if (index < SOURCE_COUNT) return fits(wanted, o->forms[index]);
    const statement *writer = &o->statements[index - SOURCE_COUNT];
    return writer < reader && writer->kind && fits(wanted, writer->kind->form);
}

/* Half of the tries go to earlier results, so that statements form chains. */
static bool draw_inputs(outline *o, size_t number, dice *d) {
    statement *next = &o->statements[number];
    for (size_t i = 0; next->kind->reads[i]; i++) {
        int tries = 12;
        do {
            if (!tries--) return false;
            next->inputs[i] =
                number && one_in(d, 2) ? SOURCE_COUNT + roll(d) % number : roll(d) % SOURCE_COUNT;
        } while (!can_read(o, next, i));
    }
    return true;
}

void weir_outline_draw(outline *o, dice *d) {
    *o = (outline){0};
    o->forms[0] = (form)ONE_OF(d, TABLE, VERSIONED_TABLE, GLOBAL_TABLE);
    o->forms[1] = TABLE;
    o->forms[2] = (form)ONE_OF(d, STREAM, STREAM, TABLE, VERSIONED_TABLE);
    for (size_t i = 0; i < SOURCE_COUNT; i++)
        o->is_reshuffled[i] = o->forms[i] != GLOBAL_TABLE && one_in(d, 12);
    for (size_t i = 0, count = (size_t)between(d, 2, MAX_STATEMENTS); i < count; i++) {
        do o->statements[i].kind = &weir_statement_kinds[roll(d) % weir_statement_kind_count];
        while (!draw_inputs(o, i, d));
        o->statements[i].seed = roll(d);
    }
    for (size_t i = 0; i < SOURCE_COUNT; i++) o->has_ttl[i] = o->forms[i] == TABLE && one_in(d, 6);
}

static bool write_statement(script *s, const outline *o, size_t number) {
    const statement *from = &o->statements[number];
    relation *r = &s->relations[SOURCE_COUNT + number];
    snprintf(r->name, sizeof r->name, "q%c", (char)('1' + number));
    r->is_used = true;
    r->form = from->kind->form;
    r->input_count = strlen(from->kind->reads);
    for (size_t i = 0; i < r->input_count; i++) {
        if (!can_read(o, from, i)) return false;
        relation *read = &s->relations[from->inputs[i]];
        read->is_used = true;
        r->inputs[i] = read;
        r->lineage |= read->lineage;
        r->is_delayed |= read->is_delayed;
        if (read->form == STREAM) r->factors += read->factors ? read->factors : 1;
        if (read->depth > r->depth) r->depth = read->depth;
    }
    from->kind->write(r, &(dice){from->seed});
    r->is_delayed |= r->holds;
    r->depth += r->is_join ? (int)r->input_count - 1 : r->holds;
    return true;
}

bool weir_script_write(script *s, const outline *o) {
    *s = (script){0};
    for (size_t i = 0; i < MAX_RELATIONS; i++) s->relations[i].lineage = 1U << i;
    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        s->relations[i].name[0] = (char)('a' + i);
        s->relations[i].form = o->forms[i];
        s->relations[i].is_delayed = o->has_ttl[i]; /* its deletes wait for time to pass */
    }
    size_t count = 0;
    for (size_t i = 0; i < MAX_STATEMENTS; i++) {
        if (!o->statements[i].kind) continue;
        if (!write_statement(s, o, i)) return false;
        count++;
    }
    return count > 0;
}

static void print_relation(FILE *out, const script *s, const outline *o, const char *prefix,
                           size_t index) {
    const relation *r = &s->relations[index];
    fprintf(out, "CREATE %s %s ", r->form == STREAM ? "STREAM" : "TABLE", r->name);
    if (index >= SOURCE_COUNT) {
        fprintf(out, "WITH (KAFKA_TOPIC='%s%s') AS %s;\n", prefix, r->name, r->query);
        if (*r->insert) fprintf(out, "INSERT INTO %s %s;\n", r->name, r->insert);
        return;
    }
    fprintf(out,
            "(k STRING %sKEY, f STRING, v BIGINT) "
            "WITH (KAFKA_TOPIC='%s%s', VALUE_FORMAT='DELIMITED'%s%s%s%s);\n",
            r->form == STREAM ? "" : "PRIMARY ", prefix, weir_topic_of(s, index),
            r->form == VERSIONED_TABLE ? ", HISTORY='10 SECONDS'" : "",
            o->has_ttl[index] ? ", TTL='20 SECONDS'" : "",
            r->form == GLOBAL_TABLE ? ", GLOBAL=true" : "",
            o->is_reshuffled[index] ? ", PARTITIONER='any'" : "");
}

char *weir_script_text(const script *s, const outline *o, const char *prefix, uint64_t order) {
    enum { SIZE = MAX_RELATIONS * 2 * sizeof(relation) };
    char *text = weir_reallocate(NULL, SIZE);
    FILE *out = fmemopen(text, SIZE, "w");
    uint32_t left = 0;
    for (size_t i = 0; i < MAX_RELATIONS; i++) left |= (uint32_t)s->relations[i].is_used << i;
    dice d = {order};
    for (size_t turn = 0; left; turn++) {
        size_t index = order ? roll(&d) % MAX_RELATIONS : turn;
        if ((s->relations[index].lineage & left) != 1U << index) continue;
        print_relation(out, s, o, prefix, index);
        left &= ~(1U << index);
    }
    fclose(out);
    return text;
}
