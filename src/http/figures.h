/* Writes one snapshot of a running application in two ways: as Prometheus metrics (metrics.c), and
 * as the JSON that the status page shows (status.c). */
#ifndef WEIR_HTTP_FIGURES_H
#define WEIR_HTTP_FIGURES_H
#include "http/recent.h"

typedef struct weir_figures {
    const char *id;
    const weir_report *report;
    const weir_ledger *ledger;
} weir_figures;

void weir_put_metrics(weir_buf *out, const weir_figures *figures);
void weir_put_status(weir_buf *out, const weir_figures *figures, weir_recent *recent,
                     bool shows_rejects);
#endif
