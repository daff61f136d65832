/* Loads and plans the SQL script that a command was given, and resolves the names of streams,
 * tables and topics that its flags mention. */
#ifndef WEIR_CLI_SCRIPT_H
#define WEIR_CLI_SCRIPT_H
#include "cli/flags.h"

#include <weir/sql.h>

/* --define, for a group whose target is a weir_args. */
extern const weir_flag weir_script_flags[];

/* Reads a small text file, in any encoding that a file of rows may have. */
weir_status weir_read_text_file(const char *path, weir_buf *text, weir_error **error);

/* Reads and plans it, for files if `rows` is set. Any failure is bad usage or bad SQL. */
weir_status weir_script_load(const char *path, const weir_args *defines, bool rows, weir_sql **sql,
                             weir_error **error);
/* A checked builder with the plan's steps. `options` may be NULL. */
weir_status weir_script_build(weir_sql *sql, const weir_sql_build_options *options,
                              weir_builder **builder, weir_error **error);

/* weir_sql_source or weir_sql_result. */
typedef const weir_sql_relation *(*weir_relation_list)(const weir_sql *sql, size_t index);

/* Whether `name` means `relation`. A stream's or table's own name outranks a topic's, and the exact
 * spelling outranks another letter case. */
bool weir_names_relation(const weir_sql *sql, weir_relation_list list, weir_bytes name,
                         const weir_sql_relation *relation);
/* Splits "TOPIC=rest". The name has no data if there is none, as in a path with = in a folder. */
const char *weir_split_topic(const char *argument, weir_bytes *name);
/* WEIR_INVALID, with the names that `flag` would take. */
weir_status weir_no_such_relation(const weir_sql *sql, weir_relation_list list, const char *flag,
                                  weir_bytes name, weir_error **error);
#endif
