/* Collects the messages that a slot sends, and passes them to its outlet in batches, which
 * costs less than a call for each. It copies their bytes, since a step reuses its buffers for the
 * next record. The owner flushes it before each commit. */
#ifndef WEIR_BASE_OUTBOX_H
#define WEIR_BASE_OUTBOX_H
#include "base/buf.h"
#include "base/message.h"

enum { WEIR_OUTBOX_MESSAGES = 256 };

typedef struct weir_outbox {
    weir_outlet outlet;
    weir_buf bytes; /* grows only while no message points into it */
    size_t count;
    weir_message messages[WEIR_OUTBOX_MESSAGES];
} weir_outbox;

weir_status weir_outbox_add(weir_outbox *outbox, const weir_message *message, weir_error **error);
weir_status weir_outbox_flush(weir_outbox *outbox, weir_error **error);
#endif
