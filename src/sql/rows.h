/* A converter's work on packed rows and values, for the rooms that share those. */
#ifndef WEIR_SQL_ROWS_H
#define WEIR_SQL_ROWS_H
#include "format/value.h"

#include <weir/sql.h>

/* The packed row of `insert->into->row_type`. */
const weir_bytes *weir_sql_insert_row(const weir_sql_insert *insert);

/* Makes a source's WEIR_RECORD_DECODED record from a packed row of its `row_type`: sets topic,
 * key, value and that flag, and the timestamp if a column gives one. A row that is `deleted`
 * needs only its key columns. WEIR_FAILED means that the row is to be rejected. */
weir_status weir_sql_from_row(weir_sql_converter *converter, const weir_bytes *row, int32_t deleted,
                              weir_record *record);
/* The same, from one value per column. */
weir_status weir_sql_from_values(weir_sql_converter *converter, const weir_value *values,
                                 int32_t deleted, weir_record *record);
/* The same, in place, for a record as it is on the source's topic. A failure changes nothing. */
weir_status weir_sql_from_message(weir_sql_converter *converter, weir_record *record);
/* One value per column of a record that a driver gave out, in a plan for rows. For a null value,
 * only its key columns are set. */
weir_status weir_sql_to_values(weir_sql_converter *converter, const weir_record *record,
                               const weir_value **values);
/* After WEIR_FAILED: the WEIR_REASON_, and the detail in `*detail`. */
int32_t weir_sql_converter_fault(const weir_sql_converter *converter, const char **detail);
#endif
