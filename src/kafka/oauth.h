/* Gets OAUTHBEARER tokens from the program's `on_token`, and gives them to librdkafka. Each handle
 * asks for a token separately, so the latest one is kept and serves them all until half its life is
 * over. */
#ifndef WEIR_KAFKA_OAUTH_H
#define WEIR_KAFKA_OAUTH_H
#include "kafka/shared.h"

/* Answers one handle's request for a token. If there is none and the cluster has never answered,
 * waiting would not help, so it returns false and writes `why`. Later failures are only logged. */
bool weir_oauth_supply_token(weir_kafka_shared *shared, rd_kafka_t *rk,
                             char why[WEIR_KAFKA_TEXT_SIZE]);
#endif
