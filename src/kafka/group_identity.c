#include "kafka/group_identity.h"

/* Null if librdkafka fails. */
static weir_bytes serialise(const rd_kafka_consumer_group_metadata_t *metadata) {
    void *data = NULL;
    size_t size = 0;
    rd_kafka_error_t *failure = rd_kafka_consumer_group_metadata_write(metadata, &data, &size);
    if (!failure) return weir_bytes_of(data, size);
    rd_kafka_error_destroy(failure);
    return WEIR_NULL;
}

static void release(weir_bytes bytes) {
    if (bytes.data) rd_kafka_mem_free(NULL, (void *)bytes.data);
}

static rd_kafka_consumer_group_metadata_t *metadata_of(const weir_group_identity *identity,
                                                       int32_t generation) {
    return rd_kafka_consumer_group_metadata_new_with_genid(
        identity->group, generation, identity->member_id, identity->instance_id);
}

static weir_bytes serialise_with(const weir_group_identity *identity, int32_t generation) {
    rd_kafka_consumer_group_metadata_t *metadata = metadata_of(identity, generation);
    weir_bytes bytes = serialise(metadata);
    rd_kafka_consumer_group_metadata_destroy(metadata);
    return bytes;
}

static int32_t guess_generation(const weir_group_identity *identity, weir_bytes real) {
    weir_bytes zeros = serialise_with(identity, 0);
    weir_bytes ones = serialise_with(identity, -1);
    size_t at = 0;
    while (at < zeros.size && at < ones.size && zeros.data[at] == ones.data[at]) at++;
    int32_t guess = -1;
    if (at + sizeof guess <= real.size) memcpy(&guess, real.data + at, sizeof guess);
    release(zeros);
    release(ones);
    return guess;
}

void weir_group_identity_read(weir_group_identity *identity,
                              const rd_kafka_consumer_group_metadata_t *metadata) {
    weir_bytes real = serialise(metadata);
    int32_t guess = guess_generation(identity, real);
    weir_bytes guessed = serialise_with(identity, guess);
    identity->generation = real.data && weir_bytes_equal(real, guessed) ? guess : -1;
    release(real);
    release(guessed);
}

bool weir_group_identity_is_readable(void) {
    enum { GENERATION = 0x01020304 };
    weir_group_identity identity = {.group = "g", .instance_id = "i", .member_id = "m"};
    rd_kafka_consumer_group_metadata_t *metadata = metadata_of(&identity, GENERATION);
    weir_group_identity_read(&identity, metadata);
    rd_kafka_consumer_group_metadata_destroy(metadata);
    return identity.generation == GENERATION;
}
