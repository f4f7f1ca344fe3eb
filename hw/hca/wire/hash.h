/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The hashes that spread received frames over queues. */
#ifndef QHCA_HCA_WIRE_HASH_H
#define QHCA_HCA_WIRE_HASH_H

#include "wire/frame.h"

#define QHCA_HASH_IPV4 (QHCA_HASH_IPV4_SOURCE | QHCA_HASH_IPV4_DESTINATION)
#define QHCA_HASH_IPV6 (QHCA_HASH_IPV6_SOURCE | QHCA_HASH_IPV6_DESTINATION)
#define QHCA_HASH_TCP (QHCA_HASH_TCP_SOURCE | QHCA_HASH_TCP_DESTINATION)
#define QHCA_HASH_UDP (QHCA_HASH_UDP_SOURCE | QHCA_HASH_UDP_DESTINATION)

/* What is hashed: some fields of a frame, in the order of their bits. */
typedef struct QhcaHashInput {
    unsigned fields; /* QHCA_HASH_* */
    size_t length;
    uint8_t bytes[QHCA_HASH_KEY_BYTES - sizeof(uint32_t)];
} QhcaHashInput;

/*
 * Takes those of @fields that the frame has. A fragment has only addresses, so
 * that all parts of a packet agree. If @symmetric, each pair becomes its OR and
 * its XOR, so that both directions agree too.
 */
QhcaHashInput qhca_hash_input(const QhcaFrame *frame, unsigned fields,
                              bool symmetric);

uint32_t qhca_hash_toeplitz(const QhcaHashInput *input,
                            const uint8_t key[QHCA_HASH_KEY_BYTES]);
uint8_t qhca_hash_xor(const QhcaHashInput *input);

#endif
