#include "kafka/native/tls.h"

#include "base/error.h"
#include "kafka/settings.h"
#include <arpa/inet.h>
#include <errno.h>
#include <openssl/err.h>
#include <strings.h>
#include <sys/socket.h>
#include <sys/stat.h>

const char *weir_tls_take_error(void) {
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());
    ERR_clear_error();
    return reason ? reason : "OpenSSL gives no reason";
}

/* ---- Sockets ---- */

/* OpenSSL's own way to write to a socket raises SIGPIPE, which belongs to the program. */
static int write_socket(BIO *bio, const char *data, int size) {
    ssize_t sent = send(*(int *)BIO_get_data(bio), data, (size_t)size, MSG_NOSIGNAL);
    BIO_clear_retry_flags(bio);
    if (sent < 0 && (errno == EAGAIN || errno == EINTR)) BIO_set_retry_write(bio);
    return (int)sent;
}

static int read_socket(BIO *bio, char *data, int size) {
    ssize_t got = recv(*(int *)BIO_get_data(bio), data, (size_t)size, 0);
    BIO_clear_retry_flags(bio);
    if (got < 0 && (errno == EAGAIN || errno == EINTR)) BIO_set_retry_read(bio);
    return (int)got;
}

static long control_socket(BIO *bio, int command, long number, void *pointer) {
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static bool name_host(const weir_tls *tls, SSL *session, const char *host) {
    struct in6_addr address;
    if (inet_pton(AF_INET, host, &address) == 1 || inet_pton(AF_INET6, host, &address) == 1)
        return !tls->checks_host || X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host);
    return SSL_set_tlsext_host_name(session, host) &&
           (!tls->checks_host || SSL_set1_host(session, host));
}

SSL *weir_tls_new_session(const weir_tls *tls, int *fd, const char *host) {
    SSL *session = SSL_new(tls->context);
    BIO *bio = session && name_host(tls, session, host) ? BIO_new(tls->method) : NULL;
    if (!bio) {
        SSL_free(session);
        ERR_clear_error();
        return NULL;
    }
    BIO_set_data(bio, fd);
    BIO_set_init(bio, 1);
    SSL_set_bio(session, bio, bio);
    SSL_set_connect_state(session);
    return session;
}

/* ---- Settings ---- */

/* Without this, OpenSSL would ask for a missing password on the terminal. */
static int give_password(char *out, int size, int is_for_writing, void *password) {
    (void)is_for_writing;
    size_t length = password ? strlen(password) : 0;
    if (!password || length >= (size_t)size) return -1;
    memcpy(out, password, length + 1);
    return (int)length;
}

static bool trust_location(SSL_CTX *context, const char *path) {
    struct stat found;
    bool is_folder = stat(path, &found) == 0 && S_ISDIR(found.st_mode);
    return SSL_CTX_load_verify_locations(context, is_folder ? NULL : path, is_folder ? path : NULL);
}

static bool read_certificates(SSL_CTX *context, const char *pem, bool are_own) {
    BIO *text = BIO_new_mem_buf(pem, -1);
    size_t count = 0;
    bool is_taken = text != NULL;
    for (X509 *next; is_taken && (next = PEM_read_bio_X509(text, NULL, give_password, NULL));) {
        if (!are_own)
            is_taken = X509_STORE_add_cert(SSL_CTX_get_cert_store(context), next);
        else if (count == 0)
            is_taken = SSL_CTX_use_certificate(context, next);
        else
            is_taken = SSL_CTX_add1_chain_cert(context, next);
        X509_free(next);
        count++;
    }
    BIO_free(text);
    return is_taken && count > 0;
}

static bool trust_pem(SSL_CTX *context, const char *pem) {
    return read_certificates(context, pem, false);
}

static bool use_certificate_pem(SSL_CTX *context, const char *pem) {
    return read_certificates(context, pem, true);
}

static bool use_certificate_file(SSL_CTX *context, const char *path) {
    return SSL_CTX_use_certificate_chain_file(context, path);
}

static bool use_key_file(SSL_CTX *context, const char *path) {
    return SSL_CTX_use_PrivateKey_file(context, path, SSL_FILETYPE_PEM);
}

static bool use_key_pem(SSL_CTX *context, const char *pem) {
    BIO *text = BIO_new_mem_buf(pem, -1);
    void *password = SSL_CTX_get_default_passwd_cb_userdata(context);
    EVP_PKEY *key = text ? PEM_read_bio_PrivateKey(text, NULL, give_password, password) : NULL;
    bool is_taken = key && SSL_CTX_use_PrivateKey(context, key);
    EVP_PKEY_free(key);
    BIO_free(text);
    return is_taken;
}

static bool use_ciphers(SSL_CTX *context, const char *list) {
    return SSL_CTX_set_cipher_list(context, list);
}

static bool use_curves(SSL_CTX *context, const char *list) {
    return SSL_CTX_set1_curves_list(context, list);
}

static bool use_signatures(SSL_CTX *context, const char *list) {
    return SSL_CTX_set1_sigalgs_list(context, list);
}

static weir_status apply_settings(SSL_CTX *context, const weir_kafka_shared *shared,
                                  weir_error **error) {
    static const struct {
        const char *name;
        bool (*apply)(SSL_CTX *context, const char *value);
    } settings[] = {{"ssl.cipher.suites", use_ciphers},
                    {"ssl.curves.list", use_curves},
                    {"ssl.sigalgs.list", use_signatures},
                    {"ssl.ca.location", trust_location},
                    {"ssl.ca.pem", trust_pem},
                    {"ssl.certificate.location", use_certificate_file},
                    {"ssl.certificate.pem", use_certificate_pem},
                    {"ssl.key.location", use_key_file},
                    {"ssl.key.pem", use_key_pem}};
    SSL_CTX_set_default_passwd_cb(context, give_password);
    SSL_CTX_set_default_passwd_cb_userdata(context,
                                           (void *)weir_kafka_setting(shared, "ssl.key.password"));
    for (size_t i = 0; i < WEIR_COUNT(settings); i++) {
        const char *value = weir_kafka_setting(shared, settings[i].name);
        if (value && !settings[i].apply(context, value))
            return weir_fail(error, WEIR_INVALID, "OpenSSL cannot use the setting '%s': %s",
                             settings[i].name, weir_tls_take_error());
    }
    if (!weir_kafka_either(shared, "ssl.ca.location", "ssl.ca.pem"))
        SSL_CTX_set_default_verify_paths(context);
    ERR_clear_error();
    return WEIR_OK;
}

weir_status weir_tls_open(weir_tls *tls, const weir_kafka_shared *shared, weir_error **error) {
    const char *identifies = weir_kafka_setting(shared, "ssl.endpoint.identification.algorithm");
    *tls = (weir_tls){.context = SSL_CTX_new(TLS_client_method()),
                      .method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "weir"),
                      .checks_host = !identifies || strcasecmp(identifies, "none") != 0};
    if (!tls->context || !tls->method) return weir_fail_memory(error);
    BIO_meth_set_write(tls->method, write_socket);
    BIO_meth_set_read(tls->method, read_socket);
    BIO_meth_set_ctrl(tls->method, control_socket);
    bool verifies = !weir_kafka_is_off(shared, "enable.ssl.certificate.verification");
    SSL_CTX_set_verify(tls->context, verifies ? SSL_VERIFY_PEER : SSL_VERIFY_NONE, NULL);
    SSL_CTX_set_mode(tls->context,
                     SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    return apply_settings(tls->context, shared, error);
}

void weir_tls_close(weir_tls *tls) {
    SSL_CTX_free(tls->context);
    BIO_meth_free(tls->method);
    *tls = (weir_tls){0};
}
