/* Writes the ledger and rejected records as JSON, for --ledger, --rejects and the HTTP server. */
#ifndef WEIR_FILES_LEDGER_JSON_H
#define WEIR_FILES_LEDGER_JSON_H
#include "files/output.h"
#include "files/wording.h"

#include <weir/ledger.h>

/* One JSON object, with a line for each step. */
weir_status weir_put_ledger(weir_buf *out, const weir_ledger *ledger);
weir_status weir_write_ledger(weir_output *output, const weir_ledger *ledger, weir_error **error);
/* One line. `topic` is the KAFKA_TOPIC that the record came from, or NULL. */
void weir_put_reject(weir_text *out, const weir_event *event, const char *topic);
#endif
