/* SPDX-License-Identifier: GPL-2.0-or-later */
/* GIDs and MAC addresses. */
#ifndef QHCA_HCA_WIRE_ADDRESS_H
#define QHCA_HCA_WIRE_ADDRESS_H

#include "core/base.h"

#define QHCA_MAC_BYTES 6
#define QHCA_IPV4_BYTES 4
#define QHCA_GID_IPV4_OFFSET (QHCA_GID_BYTES - QHCA_IPV4_BYTES)
#define QHCA_IPV4_GID_PREFIX "\0\0\0\0\0\0\0\0\0\0\xff\xff"

static inline bool qhca_gid_is_ipv4(const uint8_t gid[QHCA_GID_BYTES])
{
    return memcmp(gid, QHCA_IPV4_GID_PREFIX, QHCA_GID_IPV4_OFFSET) == 0;
}

static inline bool qhca_gid_is_group(const uint8_t gid[QHCA_GID_BYTES])
{
    return qhca_gid_is_ipv4(gid) ? gid[QHCA_GID_IPV4_OFFSET] >> 4 == 0xe :
                                   gid[0] == 0xff;
}

static inline bool qhca_mac_is_group(const uint8_t mac[QHCA_MAC_BYTES])
{
    return mac[0] & 1;
}

static inline bool qhca_mac_equal(const uint8_t *a, const uint8_t *b)
{
    return memcmp(a, b, QHCA_MAC_BYTES) == 0;
}

static inline bool qhca_mac_is_broadcast(const uint8_t mac[QHCA_MAC_BYTES])
{
    return memcmp(mac, "\xff\xff\xff\xff\xff\xff", QHCA_MAC_BYTES) == 0;
}

/* Neither a group's nor zero. */
static inline bool qhca_mac_is_station(const uint8_t mac[QHCA_MAC_BYTES])
{
    return !qhca_mac_is_group(mac) && !qhca_is_zero(mac, QHCA_MAC_BYTES);
}

void qhca_gid_from_ipv4(uint8_t gid[QHCA_GID_BYTES], const uint8_t *address);

/* For use as an argument: qhca_address_text(gid).text */
typedef struct QhcaAddressText {
    char text[48];
} QhcaAddressText;

QhcaAddressText qhca_address_text(const uint8_t gid[QHCA_GID_BYTES]);

#endif
