#include "http/reply.h"

#include <stdarg.h>
#include <stdio.h>

#define JSON_TYPE "application/json"

static const struct {
    unsigned code; /* 0: any */
    const char *name, *value;
} headers[] = {
    {0, "Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'"},
    {0, "X-Content-Type-Options", "nosniff"},
    {0, "Cross-Origin-Resource-Policy", "same-origin"},
    {0, "Referrer-Policy", "no-referrer"},
    {0, "Cache-Control", "no-store"},
    {MHD_HTTP_UNAUTHORIZED, "WWW-Authenticate", "Bearer realm=\"Weir\""},
    {MHD_HTTP_UNAUTHORIZED, "WWW-Authenticate", "Basic realm=\"Weir\""},
    {MHD_HTTP_METHOD_NOT_ALLOWED, "Allow", "GET, HEAD"},
    {MHD_HTTP_SERVICE_UNAVAILABLE, "Retry-After", "1"}};

weir_http_reply weir_http_reply_begin(void) {
    return (weir_http_reply){.code = MHD_HTTP_OK, .type = JSON_TYPE};
}

bool weir_http_reply_refuse(weir_http_reply *reply, unsigned code, const char *format, ...) {
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    reply->code = code;
    reply->type = JSON_TYPE;
    weir_buf_clear(&reply->body);
    weir_buf_add_text(&reply->body, "{\"error\":");
    weir_buf_add_json_string(&reply->body, weir_bytes_text(message));
    weir_buf_add_text(&reply->body, "}\n");
    return false;
}

static unsigned code_for(weir_status status) {
    switch (status) {
    case WEIR_INVALID: return MHD_HTTP_BAD_REQUEST;
    case WEIR_NOT_FOUND: return MHD_HTTP_NOT_FOUND;
    case WEIR_NO_MEMORY:
    case WEIR_BROKER:
    case WEIR_UNAVAILABLE: return MHD_HTTP_SERVICE_UNAVAILABLE;
    default: return MHD_HTTP_INTERNAL_SERVER_ERROR;
    }
}

bool weir_http_reply_fail(weir_http_reply *reply, weir_status status, weir_error *error) {
    weir_http_reply_refuse(reply, code_for(status), "%s",
                           error ? weir_error_message(error) : weir_status_name(status));
    weir_error_free(error);
    return false;
}

static bool add_headers(struct MHD_Response *response, weir_http_reply *reply) {
    for (size_t i = 0; i < WEIR_COUNT(headers); i++)
        if ((!headers[i].code || headers[i].code == reply->code) &&
            !MHD_add_response_header(response, headers[i].name, headers[i].value))
            return false;
    if (reply->code == MHD_HTTP_TEMPORARY_REDIRECT &&
        !MHD_add_response_header(response, "Location", weir_buf_c_text(&reply->location)))
        return false;
    return MHD_add_response_header(response, "Content-Type", reply->type) == MHD_YES;
}

enum MHD_Result weir_http_reply_send(weir_http_reply *reply, struct MHD_Connection *connection) {
    if (weir_buf_status(&reply->body) != WEIR_OK)
        weir_http_reply_fail(reply, weir_buf_status(&reply->body), NULL);
    struct MHD_Response *response = MHD_create_response_from_buffer(
        weir_buf_size(&reply->body), (void *)weir_buf_data(&reply->body), MHD_RESPMEM_MUST_COPY);
    enum MHD_Result result = response && add_headers(response, reply)
                                 ? MHD_queue_response(connection, reply->code, response)
                                 : MHD_NO;
    if (response) MHD_destroy_response(response);
    weir_buf_release(&reply->body);
    weir_buf_release(&reply->location);
    return result;
}
