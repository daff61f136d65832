#ifndef WEIR_SQL_OPTIONS_H
#define WEIR_SQL_OPTIONS_H
#include <weir/base.h>

/* Copies the caller's options, which may be NULL or from a later release, into `out`. */
weir_status weir_sql_read_options(const void *given, void *out, size_t size, weir_error **error);
#endif
