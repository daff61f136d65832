/* Converts between SQL types. cast.c does the conversions that CAST asks for. coerce.c does the
 * implicit ones, which bring the operands of an operator or the items of a list to one type. */
#ifndef WEIR_SQL_EVAL_COERCE_H
#define WEIR_SQL_EVAL_COERCE_H
#include "sql/eval/node.h"

bool weir_can_cast(const weir_type *from, const weir_type *to);
/* Converts `*value` in place. The cast is one that is allowed. */
bool weir_cast(weir_scratch *scratch, const weir_type *from, const weir_type *to,
               weir_value *value);
/* `at` is the place for messages. */
const weir_expr *weir_node_cast(weir_compiler *compiler, const weir_expr *expr,
                                const weir_type *type, const weir_ast *at);
/* Adds a value as Java shows it, which is how CAST makes a STRING. */
void weir_cast_print(weir_text *out, const weir_type *type, const weir_value *value);
/* Takes the leading parts of a timestamp alone too, such as 2018 or 2018-05-11T21. */
bool weir_parse_partial_timestamp(weir_scratch *scratch, weir_bytes text, int64_t *time_ms);
/* 1 for "1" or a start of "true" or "yes", 0 for "0" or a start of "false" or "no", else -1. */
int weir_parse_truth(weir_bytes text);

/* The DECIMAL that holds every value of an INT, a BIGINT or a DECIMAL. */
const weir_type *weir_as_decimal(const weir_type *type);

/* The narrowest type that holds both, or NULL if there is none. These two report only a lack of
 * memory, or a limit. */
const weir_type *weir_widen(weir_compiler *compiler, const weir_type *a, const weir_type *b);
/* The same for a type and an expression. A STRING literal may stand for a time. If `loose`, as in
 * a list, it may stand for a number or a BOOLEAN too, and their literals for a STRING. */
const weir_type *weir_widen_for(weir_compiler *compiler, const weir_type *type,
                                const weir_expr *expr, bool loose);
/* Converts to a type that the above gave. A literal that does not read as it is an error. */
const weir_expr *weir_coerce(weir_compiler *compiler, const weir_expr *expr, const weir_type *type);
/* Brings every `step`th expression to one type, loosely, and returns it. `what` is for messages. */
const weir_type *weir_coerce_list(weir_compiler *compiler, const weir_expr **list, size_t count,
                                  size_t step, const char *what);
/* Converts a value of INSERT ... VALUES to its column's type, or refuses it. */
const weir_expr *weir_coerce_for_insert(weir_compiler *compiler, const weir_expr *expr,
                                        const weir_type *type);
#endif
