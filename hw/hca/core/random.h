/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Unpredictable numbers that follow from the host's seed. */
#ifndef QHCA_HCA_CORE_RANDOM_H
#define QHCA_HCA_CORE_RANDOM_H

#include <gcrypt.h>

#include "core/base.h"

typedef struct QhcaRandom {
    uint8_t seed[QHCA_SEED_BYTES];
    gcry_cipher_hd_t cipher;
} QhcaRandom;

/* Each user has its own stream, so that none shifts another's numbers. */
typedef enum QhcaStream {
    QHCA_STREAM_NUMBERS, /* one for each enum qhca_object_kind */
    QHCA_STREAM_KEY_TAGS = 0x100,
    QHCA_STREAM_FAULTS = 0x10000, /* and all above */
} QhcaStream;

bool qhca_random_open(QhcaRandom *random, GError **error);
void qhca_random_close(QhcaRandom *random);
void qhca_random_seed(QhcaRandom *random, const uint8_t seed[QHCA_SEED_BYTES]);

/* The @index-th number of a stream. */
uint64_t qhca_random(const QhcaRandom *random, uint32_t stream, uint64_t index);

/* A secret permutation of the 24-bit numbers: none comes twice. */
uint32_t qhca_random_permute(const QhcaRandom *random, uint32_t stream,
                             uint32_t index);

#endif
