/* Whom the native client trusts. The tests on a broker cannot show that, since librdkafka connects
 * first and stops the run if it dislikes a certificate. Here a server in memory takes its place. */
#include "kafka/native/socket.h"
#include "support/script.h"

#include <openssl/x509v3.h>
#include <sys/socket.h>
#include <unistd.h>

enum { SETTING_SIZE = 2048, MOST_ROUNDS = 20 };

#define SETTINGS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define KEY_PASSWORD "hunter2"

typedef struct identity {
    EVP_PKEY *key;
    X509 *certificate;
    char as_authority[SETTING_SIZE];
    char as_own[SETTING_SIZE];
    char as_key[SETTING_SIZE];
} identity;

static identity broker, stranger;

static void take_setting(BIO *text, const char *name, char setting[SETTING_SIZE]) {
    int at = snprintf(setting, SETTING_SIZE, "%s=", name);
    setting[at + BIO_read(text, setting + at, SETTING_SIZE - at - 1)] = '\0';
}

static void make_identity(identity *made, const char *name, const char *hosts) {
    made->key = EVP_EC_gen("P-256");
    X509 *certificate = made->certificate = X509_new();
    X509_set_version(certificate, X509_VERSION_3);
    X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                               (const uint8_t *)name, -1, -1, 0);
    X509_set_issuer_name(certificate, X509_get_subject_name(certificate));
    X509_gmtime_adj(X509_getm_notBefore(certificate), -3600);
    X509_gmtime_adj(X509_getm_notAfter(certificate), 3600);
    X509_set_pubkey(certificate, made->key);
    X509_EXTENSION *names = X509V3_EXT_conf_nid(NULL, NULL, NID_subject_alt_name, hosts);
    X509_add_ext(certificate, names, -1);
    X509_EXTENSION_free(names);
    assert_true(X509_sign(certificate, made->key, EVP_sha256()));

    BIO *text = BIO_new(BIO_s_mem());
    PEM_write_bio_X509(text, certificate);
    take_setting(text, "ssl.ca.pem", made->as_authority);
    PEM_write_bio_X509(text, certificate);
    take_setting(text, "ssl.certificate.pem", made->as_own);
    PEM_write_bio_PrivateKey(text, made->key, EVP_aes_128_cbc(), NULL, 0, NULL, KEY_PASSWORD);
    take_setting(text, "ssl.key.pem", made->as_key);
    BIO_free(text);
}

static int make_identities(void **state) {
    (void)state;
    make_identity(&broker, "broker", "DNS:kafka.test,IP:127.0.0.1");
    make_identity(&stranger, "stranger", "DNS:kafka.test");
    return 0;
}

static int free_identities(void **state) {
    (void)state;
    EVP_PKEY_free(broker.key);
    X509_free(broker.certificate);
    EVP_PKEY_free(stranger.key);
    X509_free(stranger.certificate);
    return 0;
}

/* If `client` is not NULL, the server demands that certificate. */
static SSL *new_server(int fd, const identity *client) {
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    SSL_CTX_use_certificate(context, broker.certificate);
    SSL_CTX_use_PrivateKey(context, broker.key);
    if (client) {
        X509_STORE_add_cert(SSL_CTX_get_cert_store(context), client->certificate);
        SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    }
    SSL *server = SSL_new(context);
    SSL_CTX_free(context);
    SSL_set_fd(server, fd);
    SSL_set_accept_state(server);
    return server;
}

static weir_status open_tls(weir_tls *tls, const char *const *settings, weir_error **error) {
    const weir_app_options options = {.settings = settings};
    return weir_tls_open(tls, &(weir_kafka_shared){.options = &options}, error);
}

/* Whether a byte gets to the server and back. If not, a certificate must be the reason. */
static bool connects(const char *host, const identity *client, const char *const *settings) {
    weir_tls tls;
    int fds[2];
    assert_int_equal(open_tls(&tls, settings, NULL), WEIR_OK);
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds), 0);
    weir_socket own = {.fd = fds[0]};
    own.session = weir_tls_new_session(&tls, &own.fd, host);
    SSL *server = new_server(fds[1], client);
    uint8_t echo = 0;
    bool has_sent = false;
    for (int round = 0; round < MOST_ROUNDS && !echo && !own.failure; round++) {
        has_sent = has_sent || weir_socket_write(&own, weir_bytes_text("x"));
        uint8_t got = 0;
        if (SSL_read(server, &got, 1) == 1) SSL_write(server, &got, 1);
        weir_socket_read(&own, &echo, 1);
    }
    assert_true(echo == 'x' ? !own.failure : own.is_untrusted);
    SSL_free(server);
    close(fds[1]);
    weir_socket_close(&own);
    weir_tls_close(&tls);
    return echo == 'x';
}

static void the_broker_needs_a_trusted_certificate(void **state) {
    (void)state;
    assert_true(connects("kafka.test", NULL, SETTINGS(broker.as_authority)));
    assert_false(connects("kafka.test", NULL, SETTINGS(stranger.as_authority)));
    assert_false(connects("kafka.test", NULL, NULL));
    assert_true(
        connects("other.test", NULL, SETTINGS("enable.ssl.certificate.verification=false")));
}

static void the_certificate_must_name_the_host(void **state) {
    (void)state;
    const char *any_host = "ssl.endpoint.identification.algorithm=none";
    assert_true(connects("127.0.0.1", NULL, SETTINGS(broker.as_authority)));
    assert_false(connects("127.0.0.2", NULL, SETTINGS(broker.as_authority)));
    assert_false(connects("other.test", NULL, SETTINGS(broker.as_authority)));
    assert_true(connects("other.test", NULL, SETTINGS(broker.as_authority, any_host)));
    assert_false(connects("other.test", NULL, SETTINGS(stranger.as_authority, any_host)));
}

static void a_broker_may_demand_a_certificate(void **state) {
    (void)state;
    const char *password = "ssl.key.password=" KEY_PASSWORD;
    const char *const *settings =
        SETTINGS(broker.as_authority, stranger.as_own, stranger.as_key, password);
    assert_true(connects("kafka.test", &stranger, settings));
    assert_false(connects("kafka.test", &stranger, SETTINGS(broker.as_authority)));
}

static void a_setting_that_openssl_cannot_use_is_named_but_not_shown(void **state) {
    (void)state;
    const struct {
        const char *name;
        const char *const *settings;
    } cases[] = {{"'ssl.key.pem'", SETTINGS(stranger.as_key, "ssl.key.password=not-hunter2")},
                 {"'ssl.key.pem'", SETTINGS(stranger.as_key)},
                 {"'ssl.ca.pem'", SETTINGS("ssl.ca.pem=hunter2")},
                 {"'ssl.ca.location'", SETTINGS("ssl.ca.location=no-such-file")},
                 {"'ssl.cipher.suites'", SETTINGS("ssl.cipher.suites=no-such-cipher")}};
    for (size_t i = 0; i < WEIR_COUNT(cases); i++) {
        weir_tls tls;
        weir_error *error = NULL;
        assert_int_equal(open_tls(&tls, cases[i].settings, &error), WEIR_INVALID);
        assert_non_null(strstr(weir_error_message(error), cases[i].name));
        assert_null(strstr(weir_error_message(error), KEY_PASSWORD));
        weir_error_free(error);
        weir_tls_close(&tls);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_broker_needs_a_trusted_certificate),
        cmocka_unit_test(the_certificate_must_name_the_host),
        cmocka_unit_test(a_broker_may_demand_a_certificate),
        cmocka_unit_test(a_setting_that_openssl_cannot_use_is_named_but_not_shown)};
    return cmocka_run_group_tests(tests, make_identities, free_identities);
}
