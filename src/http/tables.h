/* Finds which of an application's tables can be queried over HTTP, and which state store holds
 * each. */
#ifndef WEIR_HTTP_TABLES_H
#define WEIR_HTTP_TABLES_H
#include "files/wording.h"
#include "http/http.h"

typedef struct weir_served_table {
    const char *name, *store;

} weir_served_table;

typedef struct weir_tables {
    const weir_http_subject *subject;
    const weir_app_options *options;
    weir_served_table *items;
    size_t count;

} weir_tables;

/* The caller frees `items`, whatever the outcome. */
weir_status weir_tables_list(weir_tables *tables, const weir_http_subject *subject,
                             const weir_app_options *options);
/* The exact spelling outranks another letter case. NULL if there is none. */
weir_served_table *weir_tables_find(const weir_tables *tables, const char *name);

#endif
