/* Answers /state, which lists the tables that can be queried, and /state/TABLE, which reads rows
 * from a table's state store. Kafka Streams calls these interactive queries. */
#ifndef WEIR_HTTP_STATE_H
#define WEIR_HTTP_STATE_H
#include "http/reply.h"
#include "http/tables.h"

void weir_state_list(const weir_tables *tables, weir_http_reply *reply);
/* Answers with a page of committed rows, or redirects to the process that owns the key. */
void weir_state_query(weir_tables *tables, const char *name, struct MHD_Connection *connection,
                      weir_http_reply *reply);
#endif
