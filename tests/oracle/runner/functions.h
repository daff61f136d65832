/* The user functions of a step, whose `user` is that step. java/Functions.java has the same. */
#ifndef ORACLE_FUNCTIONS_H
#define ORACLE_FUNCTIONS_H
#include "script.h"

/* A number below `count` that depends on the step's salt and the record's key, window and value. */
int64_t roll(const step *step, const weir_record *record, int64_t count);
weir_status put_bytes(weir_buf *out, weir_bytes bytes);
weir_status put_text(weir_buf *out, const char *text);
weir_status put_number(weir_buf *out, const char *prefix, int64_t number);

weir_status make_key(void *user, const weir_record *record, weir_buf *out);
weir_status make_value(void *user, const weir_record *record, weir_buf *out);
weir_status make_topic(void *user, const weir_record *record, weir_buf *out);
weir_status visit(void *user, const weir_record *record, weir_buf *out);

weir_status keep(void *user, const weir_record *record, int64_t *out, weir_buf *note);
weir_status choose_branch(void *user, const weir_record *record, int64_t *out, weir_buf *note);
weir_status make_time(void *user, const weir_record *record, int64_t *out, weir_buf *note);

weir_status make_pair(void *user, const weir_record *record, weir_draft *out);
weir_status make_pairs(void *user, const weir_record *record, weir_draft *out);
weir_status stamp(void *user, const weir_record *record, weir_draft *out);

weir_status join_values(void *user, const weir_match *match, weir_buf *out);

weir_status fold_initial(void *user, const weir_record *record, weir_buf *aggregate);
weir_status fold_add(void *user, const weir_record *record, weir_buf *aggregate);
weir_status fold_subtract(void *user, const weir_record *record, weir_buf *aggregate);
weir_status fold_merge(void *user, const weir_record *record, weir_buf *aggregate);
#endif
