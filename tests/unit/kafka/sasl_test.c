/* Logins. The exchange for SCRAM-SHA-256 is the example in RFC 7677, and the one for SCRAM-SHA-512
 * is the same as Python's hashlib computes it. */
#include "kafka/protocol/sasl.h"
#include "support/script.h"

#define NONCE "rOprNGfwEbeRWgbNEkqO"
#define BOTH_NONCES NONCE "%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0"
#define SALT ",s=W22ZaJ0SNY7soEsUEjb6gQ=="
#define CHALLENGE "r=" BOTH_NONCES SALT ",i=4096"
#define ANSWER "c=biws,r=" BOTH_NONCES ",p="

static const weir_credentials sha256 = {"SCRAM-SHA-256", "user", "pencil"};
static weir_sasl sasl;

static int release(void **state) {
    (void)state;
    weir_sasl_release(&sasl);
    return 0;
}

static weir_status hear(const char *text) {
    return weir_sasl_continue(&sasl, weir_bytes_text(text));
}

static void assert_exchange(const weir_credentials *credentials, const char *answer,
                            const char *proof) {
    assert_int_equal(weir_sasl_start(&sasl, credentials, NONCE), WEIR_OK);
    assert_string_equal(weir_buf_c_text(&sasl.message), "n,,n=user,r=" NONCE);
    assert_int_equal(hear(CHALLENGE), WEIR_OK);
    assert_string_equal(weir_buf_c_text(&sasl.message), answer);
    assert_int_equal(hear(proof), WEIR_OK);
    assert_int_equal(sasl.message.size, 0);
}

static void scram_gives_the_known_proofs(void **state) {
    (void)state;
    assert_exchange(&sha256, ANSWER "dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=",
                    "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=");
    static const weir_credentials sha512 = {"SCRAM-SHA-512", "user", "pencil"};
    assert_exchange(&sha512,
                    ANSWER "gMGXRcevScNtxZ6/8lQYpGtnsNAc3mGcmNomv+xnoOMw"
                           "+3R2xNJdMNnzMlTN8PPC6wdp6dybEmDYXYTxwnYPJQ==",
                    "v=ZQnYEgWQMFmmsM8aQMF0nDDCy/AgCzkwk8CmMZYcMg0v"
                    "SVlKDanekLtifDSeVGT4+5ZxXnJq199RVG2rR7N7Zw==");
}

static void a_challenge_that_is_weak_or_malformed_gets_no_proof(void **state) {
    (void)state;
    static const char *const challenges[] = {"",
                                             "e=unknown-user",
                                             "m=extension," CHALLENGE,
                                             "r=another" SALT ",i=4096",
                                             "r=" BOTH_NONCES ",s=,i=4096",
                                             "r=" BOTH_NONCES ",s=!!!!,i=4096",
                                             "r=" BOTH_NONCES SALT,
                                             "r=" BOTH_NONCES SALT ",i=4095",
                                             "r=" BOTH_NONCES SALT ",i=-4096",
                                             "r=" BOTH_NONCES SALT ",i=99999999999"};
    for (size_t i = 0; i < WEIR_COUNT(challenges); i++) {
        weir_sasl_start(&sasl, &sha256, NONCE);
        assert_int_equal(hear(challenges[i]), WEIR_CORRUPT);
        assert_int_equal(sasl.message.size, 0);
    }
}

static void a_broker_must_prove_that_it_knows_the_password(void **state) {
    (void)state;
    static const char *const proofs[] = {"", "v=", "e=invalid-proof", "v=6rriTRBi23WpRR/wtup+",
                                         "v=ArriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4="};
    for (size_t i = 0; i < WEIR_COUNT(proofs); i++) {
        weir_sasl_start(&sasl, &sha256, NONCE);
        assert_int_equal(hear(CHALLENGE), WEIR_OK);
        assert_int_equal(hear(proofs[i]), WEIR_CORRUPT);
    }
}

static void only_scram_escapes_the_name(void **state) {
    (void)state;
    weir_credentials credentials = {"SCRAM-SHA-256", "a=b,c", "key"};
    weir_sasl_start(&sasl, &credentials, "n");
    assert_string_equal(weir_buf_c_text(&sasl.message), "n,,n=a=3Db=2Cc,r=n");
    credentials.mechanism = "PLAIN";
    weir_sasl_start(&sasl, &credentials, "n");
    assert_true(weir_bytes_equal(weir_buf_bytes(&sasl.message), weir_bytes_of("\0a=b,c\0key", 10)));
    assert_int_equal(hear(""), WEIR_OK);
    assert_int_equal(sasl.message.size, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scram_gives_the_known_proofs),
        cmocka_unit_test(a_challenge_that_is_weak_or_malformed_gets_no_proof),
        cmocka_unit_test(a_broker_must_prove_that_it_knows_the_password),
        cmocka_unit_test(only_scram_escapes_the_name),
    };
    return cmocka_run_group_tests(tests, NULL, release);
}
