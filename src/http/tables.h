/* The tables that can be queried, and where their keys belong. */
#ifndef WEIR_HTTP_TABLES_H
#define WEIR_HTTP_TABLES_H
#include "files/text.h"
#include "http/http.h"

#include <pthread.h>

typedef struct weir_served_table {
    const char *name, *store;
    const weir_step_info *placer; /* the source or hop that puts its keys in partitions */
    int32_t width;                /* of that; 0 until Kafka has been asked */
} weir_served_table;

typedef struct weir_tables {
    const weir_http_subject *subject;
    const weir_app_options *options;
    weir_served_table *items;
    size_t count;
    pthread_mutex_t lock; /* for the widths */
} weir_tables;

/* The caller frees `items`, whatever the outcome. */
weir_status weir_tables_list(weir_tables *tables, const weir_http_subject *subject,
                             const weir_app_options *options);
/* The exact spelling outranks another letter case. NULL if there is none. */
weir_served_table *weir_tables_find(const weir_tables *tables, const char *name);
/* How many partitions the table has. The first call asks Kafka. */
weir_status weir_tables_width(weir_tables *tables, const weir_served_table *table, int32_t *width,
                              weir_error **error);
#endif
