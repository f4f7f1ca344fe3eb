/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The two libraries for AES-GCM, against each other. */
#include <gcrypt.h>

#include "wire/gcm.h"

#define MAX_BYTES 9300

static void fill(GRand *rand, uint8_t *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        bytes[i] = (uint8_t)g_rand_int(rand);
    }
}

/* On the heap at their exact sizes, so that an overrun is seen. */
static void check_both_ways(GRand *rand, QhcaGcm *const gcms[2],
                            const QhcaGcmText *text)
{
    size_t length = text->clear_bytes + text->secret_bytes + QHCA_GCM_TAG_BYTES;
    g_autofree uint8_t *plain = g_malloc(length);
    g_autofree uint8_t *secret = g_malloc(text->secret_bytes + 1);
    uint8_t *sealed[2];

    fill(rand, plain, length);
    for (int i = 0; i < 2; i++) {
        sealed[i] = g_memdup2(plain, length);
        g_assert_null(qhca_gcm_seal(gcms[i], text, sealed[i]));
    }
    g_assert_cmpmem(sealed[0], length, sealed[1], length);
    for (int i = 0; i < 2; i++) {
        size_t anywhere = g_rand_int_range(rand, 0, (int)length);
        size_t in_tag = length - 1 - anywhere % QHCA_GCM_TAG_BYTES;

        g_assert_true(qhca_gcm_open(gcms[i], text, sealed[i], secret));
        g_assert_cmpmem(secret, text->secret_bytes, plain + text->clear_bytes,
                        text->secret_bytes);
        sealed[i][anywhere] ^= 1;
        g_assert_false(qhca_gcm_open(gcms[i], text, sealed[i], secret));
        sealed[i][anywhere] ^= 1;
        sealed[i][in_tag] ^= 0x80;
        g_assert_false(qhca_gcm_open(gcms[i], text, sealed[i], secret));
        g_free(sealed[i]);
    }
}

static void test_libraries_agree(void)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(1);

    for (int round = 0; round < 600; round++) {
        int most = round % 3 ? 300 : MAX_BYTES;
        size_t key_bytes = round % 2 ? 16 : 32;
        QhcaGcmText text = { .clear_bytes = 28 };
        const char *cause = NULL;
        QhcaGcm *gcms[2];
        uint8_t key[32];

        fill(rand, key, sizeof(key));
        fill(rand, text.nonce, sizeof(text.nonce));
        *(round % 5 ? &text.secret_bytes : &text.clear_bytes) +=
            g_rand_int_range(rand, 2, most);
        gcms[0] = qhca_gcm_new(key, key_bytes, &cause);
        gcms[1] = qhca_gcm_new_portable(key, key_bytes, &cause);
        g_assert_null(cause);
        check_both_ways(rand, gcms, &text);
        qhca_gcm_free(gcms[0]);
        qhca_gcm_free(gcms[1]);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    gcry_check_version(NULL);
    g_test_add_func("/gcm/libraries-agree", test_libraries_agree);
    return g_test_run();
}
