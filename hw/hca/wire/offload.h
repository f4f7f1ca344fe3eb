/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a card does to a frame for its sender: checksums and segmentation. */
#ifndef QHCA_HCA_WIRE_OFFLOAD_H
#define QHCA_HCA_WIRE_OFFLOAD_H

#include "wire/frame.h"

typedef enum QhcaChecksums {
    QHCA_CHECKSUM_IP = 1 << 0,
    QHCA_CHECKSUM_TRANSPORT = 1 << 1, /* of TCP or UDP */
} QhcaChecksums;

/*
 * Fills in those of the @wanted checksums that the frame has, whatever their
 * fields held. @length is at least QHCA_ETH_HEADER_BYTES.
 */
void qhca_fill_checksums(uint8_t *bytes, size_t length, unsigned wanted);
/* Whether there is a whole IP packet, with the right checksum if it has one. */
bool qhca_ip_header_ok(const QhcaFrame *frame);

/* Whether these are exactly the headers of a TCP or UDP packet. */
bool qhca_can_segment(const uint8_t *headers, size_t length);

/* A frame's place in a large send. */
typedef struct QhcaSegment {
    uint32_t index;
    uint32_t offset; /* of its payload in the whole */
    bool last;
} QhcaSegment;

/*
 * Makes a frame right that is a copy of headers that qhca_can_segment()
 * accepts, and then this segment's payload.
 */
void qhca_finish_segment(uint8_t *bytes, size_t length, QhcaSegment segment);

#endif
