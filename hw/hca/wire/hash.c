/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The hashes that spread received frames over queues. */
#include "wire/hash.h"

#define PORT_BYTES 2
#define SPI_BYTES 4
#define AH_SPI 4

/* Of each pair of fields, the source has the lower bit. */
#define SOURCES                                                             \
    (QHCA_HASH_IPV4_SOURCE | QHCA_HASH_IPV6_SOURCE | QHCA_HASH_TCP_SOURCE | \
     QHCA_HASH_UDP_SOURCE)
#define ADDRESSES (QHCA_HASH_IPV4 | QHCA_HASH_IPV6)
#define PORTS (QHCA_HASH_TCP | QHCA_HASH_UDP)

static unsigned fields_in(const QhcaFrame *frame)
{
    unsigned addresses = frame->ipv4 ? QHCA_HASH_IPV4 : QHCA_HASH_IPV6;

    if (!frame->ip) {
        return 0;
    }
    switch (frame->transport && !frame->fragment ? frame->protocol : 0) {
    case QHCA_PROTOCOL_TCP:
        return addresses | QHCA_HASH_TCP;
    case QHCA_PROTOCOL_UDP:
        return addresses | QHCA_HASH_UDP;
    case QHCA_PROTOCOL_ESP:
    case QHCA_PROTOCOL_AH:
        return addresses | QHCA_HASH_IPSEC_SPI;
    default:
        return addresses;
    }
}

static void append(QhcaHashInput *input, const uint8_t *data, size_t length)
{
    memcpy(input->bytes + input->length, data, length);
    input->length += length;
}

/* In a packet, the destination's field follows the source's. */
static void append_pair(QhcaHashInput *input, unsigned pair,
                        const uint8_t *source, size_t length, bool symmetric)
{
    const uint8_t *destination = source + length;
    uint8_t *start = input->bytes + input->length;
    bool has_source = input->fields & pair & SOURCES;
    bool has_destination = input->fields & pair & ~SOURCES;

    if (has_source) {
        append(input, source, length);
    }
    if (has_destination) {
        append(input, destination, length);
    }
    if (symmetric && has_source && has_destination) {
        for (size_t i = 0; i < length; i++) {
            start[i] = source[i] | destination[i];
            start[length + i] = source[i] ^ destination[i];
        }
    }
}

QhcaHashInput qhca_hash_input(const QhcaFrame *frame, unsigned fields,
                              bool symmetric)
{
    QhcaHashInput input = { .fields = fields & fields_in(frame) };

    if (input.fields & ADDRESSES) {
        append_pair(&input, ADDRESSES,
                    frame->ip +
                        (frame->ipv4 ? QHCA_IPV4_SOURCE : QHCA_IPV6_SOURCE),
                    frame->ipv4 ? QHCA_IPV4_BYTES : QHCA_GID_BYTES, symmetric);
    }
    if (input.fields & PORTS) {
        append_pair(&input, PORTS, frame->transport, PORT_BYTES, symmetric);
    }
    if (input.fields & QHCA_HASH_IPSEC_SPI) {
        append(&input,
               frame->transport +
                   (frame->protocol == QHCA_PROTOCOL_AH ? AH_SPI : 0),
               SPI_BYTES);
    }
    return input;
}

/* Each bit that is set adds the 32 bits of the key that start at its place. */
uint32_t qhca_hash_toeplitz(const QhcaHashInput *input,
                            const uint8_t key[QHCA_HASH_KEY_BYTES])
{
    uint64_t window = qhca_get_be32(key);
    uint32_t hash = 0;

    for (size_t i = 0; i < input->length; i++) {
        window = window << 8 | key[i + sizeof(uint32_t)];
        for (unsigned bit = 0; bit < 8; bit++) {
            hash ^=
                (uint32_t)(window >> (bit + 1)) * (input->bytes[i] >> bit & 1U);
        }
    }
    return hash;
}

uint8_t qhca_hash_xor(const QhcaHashInput *input)
{
    uint8_t hash = 0;

    for (size_t i = 0; i < input->length; i++) {
        hash ^= input->bytes[i];
    }
    return hash;
}
