#include "kafka/protocol/sasl.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <stdio.h>

/* The first is Kafka's own limit. The second keeps a broker from holding up the worker. */
enum { LEAST_ITERATIONS = 4096, MOST_ITERATIONS = 1000000, MOST_SALT_CHARS = 1024 };

static const EVP_MD *digest_of(const char *mechanism) {
    if (strcmp(mechanism, "SCRAM-SHA-256") == 0) return EVP_sha256();
    return strcmp(mechanism, "SCRAM-SHA-512") == 0 ? EVP_sha512() : NULL;
}

bool weir_sasl_has_mechanism(const char *mechanism) {
    return strcmp(mechanism, "PLAIN") == 0 || digest_of(mechanism);
}

void weir_sasl_release(weir_sasl *sasl) {
    if (sasl->message.own) OPENSSL_cleanse(sasl->message.own, sasl->message.capacity);
    weir_buf_release(&sasl->message);
    weir_buf_release(&sasl->transcript);
    *sasl = (weir_sasl){0};
}

weir_status weir_sasl_start(weir_sasl *sasl, const weir_credentials *credentials,
                            const char *nonce) {
    weir_sasl_release(sasl);
    sasl->credentials = credentials;
    if (!digest_of(credentials->mechanism))
        return weir_buf_add_format(&sasl->message, "%c%s%c%s", 0, credentials->user, 0,
                                   credentials->password);
    (void)snprintf(sasl->nonce, sizeof sasl->nonce, "%s", nonce);
    weir_buf_add_text(&sasl->transcript, "n=");
    for (const char *at = credentials->user; *at; at++)
        weir_buf_add_format(&sasl->transcript, *at == ',' || *at == '=' ? "=%02X" : "%c", *at);
    WEIR_TRY(weir_buf_add_format(&sasl->transcript, ",r=%s", sasl->nonce));
    weir_buf_add_text(&sasl->message, "n,,");
    return weir_buf_add(&sasl->message, weir_buf_bytes(&sasl->transcript));
}

/* Takes "N=value" and any comma after it. */
static weir_bytes read_attribute(weir_reader *from, char name) {
    if (weir_read_u8(from) != (uint8_t)name || weir_read_u8(from) != '=') from->bad = true;
    const uint8_t *comma = from->left ? memchr(from->at, ',', from->left) : NULL;
    weir_bytes value = weir_read_bytes(from, comma ? (size_t)(comma - from->at) : from->left);
    if (comma) weir_read_u8(from);
    return value;
}

/* 0 if it is not a number, or too large. */
static int iterations_of(weir_bytes digits) {
    int number = 0;
    for (size_t i = 0; i < digits.size; i++) {
        number = number * 10 + (digits.data[i] - '0');
        if (digits.data[i] < '0' || digits.data[i] > '9' || number > MOST_ITERATIONS) return 0;
    }
    return number;
}

/* Returns the number of bytes, or less than 1 if the text is not base64. */
static int decode_salt(weir_bytes text, uint8_t salt[MOST_SALT_CHARS]) {
    if (text.size < 4 || text.size > MOST_SALT_CHARS) return 0;
    int padding = (text.data[text.size - 1] == '=') + (text.data[text.size - 2] == '=');
    return EVP_DecodeBlock(salt, text.data, (int)text.size) - padding;
}

static bool sign(const EVP_MD *digest, const uint8_t *key, weir_bytes text, uint8_t *out) {
    return HMAC(digest, key, EVP_MD_size(digest), text.data, text.size, out, NULL) != NULL;
}

/* Appends the client's proof to the message, and notes the one that the broker must give. */
static weir_status prove(weir_sasl *sasl, const EVP_MD *digest, weir_bytes salt, int iterations) {
    struct {
        uint8_t salted[WEIR_SASL_DIGEST_BYTES], client[WEIR_SASL_DIGEST_BYTES];
        uint8_t stored[WEIR_SASL_DIGEST_BYTES], server[WEIR_SASL_DIGEST_BYTES];
    } keys;
    uint8_t proof[WEIR_SASL_DIGEST_BYTES];
    uint8_t expected[WEIR_SASL_DIGEST_BYTES];
    int size = EVP_MD_size(digest);
    weir_bytes transcript = weir_buf_bytes(&sasl->transcript);
    bool has_keys = PKCS5_PBKDF2_HMAC(sasl->credentials->password, -1, salt.data, (int)salt.size,
                                      iterations, digest, size, keys.salted) &&
                    sign(digest, keys.salted, weir_bytes_text("Client Key"), keys.client) &&
                    sign(digest, keys.salted, weir_bytes_text("Server Key"), keys.server) &&
                    EVP_Digest(keys.client, (size_t)size, keys.stored, NULL, digest, NULL) &&
                    sign(digest, keys.stored, transcript, proof) &&
                    sign(digest, keys.server, transcript, expected);
    for (int i = 0; has_keys && i < size; i++) proof[i] ^= keys.client[i];
    OPENSSL_cleanse(&keys, sizeof keys);
    if (!has_keys) return WEIR_NO_MEMORY;
    char text[sizeof sasl->expected];
    EVP_EncodeBlock((uint8_t *)text, proof, size);
    EVP_EncodeBlock((uint8_t *)sasl->expected, expected, size);
    return weir_buf_add_format(&sasl->message, ",p=%s", text);
}

static weir_status answer_challenge(weir_sasl *sasl, const EVP_MD *digest, weir_bytes challenge) {
    weir_reader from = weir_reader_of(challenge);
    weir_bytes nonce = read_attribute(&from, 'r');
    uint8_t salt[MOST_SALT_CHARS];
    int salt_size = decode_salt(read_attribute(&from, 's'), salt);
    int iterations = iterations_of(read_attribute(&from, 'i'));
    if (from.bad || salt_size < 1 || iterations < LEAST_ITERATIONS ||
        !weir_bytes_starts_with(nonce, weir_bytes_text(sasl->nonce)))
        return WEIR_CORRUPT;
    weir_buf_add_text(&sasl->message, "c=biws,r="); /* "n,," in base64: no channel binding */
    WEIR_TRY(weir_buf_add(&sasl->message, nonce));
    weir_buf_add_u8(&sasl->transcript, ',');
    weir_buf_add(&sasl->transcript, challenge);
    weir_buf_add_u8(&sasl->transcript, ',');
    WEIR_TRY(weir_buf_add(&sasl->transcript, weir_buf_bytes(&sasl->message)));
    return prove(sasl, digest, weir_bytes_of(salt, (size_t)salt_size), iterations);
}

weir_status weir_sasl_continue(weir_sasl *sasl, weir_bytes answer) {
    const EVP_MD *digest = digest_of(sasl->credentials->mechanism);
    weir_buf_reset(&sasl->message);
    if (!digest) return WEIR_OK;
    if (!sasl->expected[0]) return answer_challenge(sasl, digest, answer);
    weir_reader from = weir_reader_of(answer);
    weir_bytes proof = read_attribute(&from, 'v');
    bool is_right = !from.bad && proof.size == strlen(sasl->expected) &&
                    CRYPTO_memcmp(proof.data, sasl->expected, proof.size) == 0;
    return is_right ? WEIR_OK : WEIR_CORRUPT;
}
