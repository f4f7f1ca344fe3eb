/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Unpredictable numbers: AES-256 of a counter, keyed with the seed. */
#include "core/random.h"

#define FEISTEL_ROUNDS 8
#define HALF_BITS 12
#define HALF_MASK ((1U << HALF_BITS) - 1)

bool qhca_random_open(QhcaRandom *random, GError **error)
{
    gcry_error_t result;

    /* This initialises the library, unless the host has. */
    gcry_check_version(NULL);
    result = gcry_cipher_open(&random->cipher, GCRY_CIPHER_AES256,
                              GCRY_CIPHER_MODE_ECB, 0);
    if (result) {
        g_set_error(error, QHCA_ERROR, QHCA_ERROR_INVALID,
                    "libgcrypt has no AES: %s", gcry_strerror(result));
        return false;
    }
    return true;
}

void qhca_random_close(QhcaRandom *random)
{
    gcry_cipher_close(random->cipher);
}

void qhca_random_seed(QhcaRandom *random, const uint8_t seed[QHCA_SEED_BYTES])
{
    memmove(random->seed, seed, QHCA_SEED_BYTES);
    gcry_cipher_setkey(random->cipher, random->seed, QHCA_SEED_BYTES);
}

uint64_t qhca_random(const QhcaRandom *random, uint32_t stream, uint64_t index)
{
    uint64_t block[2] = { GUINT64_TO_LE(index), GUINT64_TO_LE(stream) };

    gcry_cipher_encrypt(random->cipher, block, sizeof(block), NULL, 0);
    return GUINT64_FROM_LE(block[0]);
}

uint32_t qhca_random_permute(const QhcaRandom *random, uint32_t stream,
                             uint32_t index)
{
    uint32_t left = (index >> HALF_BITS) & HALF_MASK;
    uint32_t right = index & HALF_MASK;

    for (uint32_t round = 0; round < FEISTEL_ROUNDS; round++) {
        uint64_t mix = qhca_random(random, stream, round << HALF_BITS | right);
        uint32_t next = left ^ (mix & HALF_MASK);

        left = right;
        right = next;
    }
    return left << HALF_BITS | right;
}
