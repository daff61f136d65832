/* Builds the answer to one HTTP request, and sends it with the security headers that every answer
 * has. */
#ifndef WEIR_HTTP_REPLY_H
#define WEIR_HTTP_REPLY_H
#include "files/wording.h"

#include <microhttpd.h>

typedef struct weir_http_reply {
    unsigned code;
    const char *type;
    weir_buf body;
    weir_buf location; /* of a redirect */
} weir_http_reply;

/* An empty 200 of JSON. */
weir_http_reply weir_http_reply_begin(void);
/* Replaces the body with {"error": message}. Returns false. */
bool weir_http_reply_refuse(weir_http_reply *reply, unsigned code, const char *format, ...)
    WEIR_PRINTF(3);
/* The same for a failed call. It frees `error`, which may be NULL. */
bool weir_http_reply_fail(weir_http_reply *reply, weir_status status, weir_error *error);
/* Queues it with the headers that every answer has, and releases it. */
enum MHD_Result weir_http_reply_send(weir_http_reply *reply, struct MHD_Connection *connection);
#endif
