/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The invariant CRC, which skips the fields that the network may change. */
#include "wire/roce.h"

#include <isa-l/crc.h>

/* The CRC-32 of the eight bytes of 0xff that stand in for InfiniBand's LRH. */
#define CRC_OF_MASKED_LRH 0x2144df1cU
/* To copy so short a packet whole is quicker than a second call of the CRC. */
#define SHORT_BYTES 192

uint32_t qhca_icrc(const uint8_t *ip, size_t length, bool ipv4)
{
    uint8_t masked[SHORT_BYTES];
    size_t udp = qhca_ip_header_bytes(ipv4);
    size_t bth = udp + QHCA_UDP_HEADER_BYTES;
    size_t masked_bytes = length <= SHORT_BYTES ? length : bth + QHCA_BTH_BYTES;
    uint32_t crc;

    memcpy(masked, ip, masked_bytes);
    if (ipv4) {
        masked[QHCA_IPV4_TOS] = 0xff;
        masked[QHCA_IPV4_TTL] = 0xff;
        qhca_put_be16(masked + QHCA_IPV4_CHECKSUM, 0xffff);
    } else {
        /* The traffic class and the flow label. */
        qhca_put_be32(masked, qhca_get_be32(masked) | 0x0fffffff);
        masked[QHCA_IPV6_HOP_LIMIT] = 0xff;
    }
    qhca_put_be16(masked + udp + QHCA_UDP_CHECKSUM, 0xffff);
    masked[bth + QHCA_BTH_CONGESTION] = 0xff;

    crc = crc32_gzip_refl(CRC_OF_MASKED_LRH, masked, masked_bytes);
    return masked_bytes == length ?
               crc :
               crc32_gzip_refl(crc, ip + masked_bytes, length - masked_bytes);
}
