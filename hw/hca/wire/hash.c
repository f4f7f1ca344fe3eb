/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The hashes that spread received flows over queues. */
#include "wire/hash.h"

#define PORT_BYTES 2
#define SPI_BYTES 4
#define AH_SPI 4

static unsigned fields_in(const QhcaFrame *frame)
{
    if (!frame->ip) {
        return 0;
    }
    switch (frame->transport && !frame->fragment ? frame->protocol : 0) {
    case QHCA_PROTOCOL_TCP:
    case QHCA_PROTOCOL_UDP:
        return QHCA_FLOW_ADDRESSES | QHCA_FLOW_PORTS;
    case QHCA_PROTOCOL_ESP:
    case QHCA_PROTOCOL_AH:
        return QHCA_FLOW_ADDRESSES | QHCA_FLOW_SPI;
    default:
        return QHCA_FLOW_ADDRESSES;
    }
}

static void append(QhcaFlow *flow, const uint8_t *data, size_t length)
{
    memcpy(flow->bytes + flow->length, data, length);
    flow->length += length;
}

/* In a packet, the destination's field follows the source's. */
static void append_pair(QhcaFlow *flow, QhcaFlowField source_field,
                        const uint8_t *source, size_t length, bool symmetric)
{
    const uint8_t *destination = source + length;
    uint8_t *start = flow->bytes + flow->length;
    bool has_source = flow->fields & source_field;
    bool has_destination = flow->fields & source_field << 1;

    if (has_source) {
        append(flow, source, length);
    }
    if (has_destination) {
        append(flow, destination, length);
    }
    if (symmetric && has_source && has_destination) {
        for (size_t i = 0; i < length; i++) {
            start[i] = source[i] | destination[i];
            start[length + i] = source[i] ^ destination[i];
        }
    }
}

QhcaFlow qhca_flow_of(const QhcaFrame *frame, unsigned fields, bool symmetric)
{
    QhcaFlow flow = { .fields = fields & fields_in(frame) };

    if (flow.fields & QHCA_FLOW_ADDRESSES) {
        append_pair(&flow, QHCA_FLOW_SOURCE,
                    frame->ip +
                        (frame->ipv4 ? QHCA_IPV4_SOURCE : QHCA_IPV6_SOURCE),
                    frame->ipv4 ? QHCA_IPV4_BYTES : QHCA_GID_BYTES, symmetric);
    }
    if (flow.fields & QHCA_FLOW_PORTS) {
        append_pair(&flow, QHCA_FLOW_SOURCE_PORT, frame->transport, PORT_BYTES,
                    symmetric);
    }
    if (flow.fields & QHCA_FLOW_SPI) {
        append(&flow,
               frame->transport +
                   (frame->protocol == QHCA_PROTOCOL_AH ? AH_SPI : 0),
               SPI_BYTES);
    }
    return flow;
}

/* Each bit that is set adds the 32 bits of the key that start at its place. */
uint32_t qhca_flow_toeplitz(const QhcaFlow *flow,
                            const uint8_t key[QHCA_TOEPLITZ_KEY_BYTES])
{
    uint64_t window = qhca_get_be32(key);
    uint32_t hash = 0;

    for (size_t i = 0; i < flow->length; i++) {
        window = window << 8 | key[i + sizeof(uint32_t)];
        for (unsigned bit = 0; bit < 8; bit++) {
            hash ^=
                (uint32_t)(window >> (bit + 1)) * (flow->bytes[i] >> bit & 1U);
        }
    }
    return hash;
}

uint8_t qhca_flow_xor(const QhcaFlow *flow)
{
    uint8_t hash = 0;

    for (size_t i = 0; i < flow->length; i++) {
        hash ^= flow->bytes[i];
    }
    return hash;
}
