/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The hashes that spread received flows over queues. */
#ifndef QHCA_HCA_WIRE_HASH_H
#define QHCA_HCA_WIRE_HASH_H

#include "wire/frame.h"

#define QHCA_TOEPLITZ_KEY_BYTES 40

typedef enum QhcaFlowField {
    QHCA_FLOW_SOURCE = 1 << 0,
    QHCA_FLOW_DESTINATION = 1 << 1,
    QHCA_FLOW_SOURCE_PORT = 1 << 2,
    QHCA_FLOW_DESTINATION_PORT = 1 << 3,
    QHCA_FLOW_SPI = 1 << 4,
} QhcaFlowField;

#define QHCA_FLOW_ADDRESSES (QHCA_FLOW_SOURCE | QHCA_FLOW_DESTINATION)
#define QHCA_FLOW_PORTS (QHCA_FLOW_SOURCE_PORT | QHCA_FLOW_DESTINATION_PORT)

/* What is hashed: some fields of a frame, in the order above. */
typedef struct QhcaFlow {
    unsigned fields; /* QhcaFlowField */
    size_t length;
    uint8_t bytes[QHCA_TOEPLITZ_KEY_BYTES - sizeof(uint32_t)];
} QhcaFlow;

/*
 * Takes those of @fields that the frame has. A fragment has only addresses, so
 * that all parts of a packet agree. If @symmetric, each pair becomes its OR and
 * its XOR, so that both directions agree too.
 */
QhcaFlow qhca_flow_of(const QhcaFrame *frame, unsigned fields, bool symmetric);

uint32_t qhca_flow_toeplitz(const QhcaFlow *flow,
                            const uint8_t key[QHCA_TOEPLITZ_KEY_BYTES]);
uint8_t qhca_flow_xor(const QhcaFlow *flow);

#endif
