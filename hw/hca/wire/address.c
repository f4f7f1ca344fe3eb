/* SPDX-License-Identifier: GPL-2.0-or-later */
/* GIDs and MAC addresses. */
#include "wire/address.h"

#include <arpa/inet.h>

void qhca_gid_from_ipv4(uint8_t gid[QHCA_GID_BYTES], const uint8_t *address)
{
    static const uint8_t prefix[] = QHCA_IPV4_GID_PREFIX;

    memcpy(gid, prefix, QHCA_GID_IPV4_OFFSET);
    memcpy(gid + QHCA_GID_IPV4_OFFSET, address, QHCA_IPV4_BYTES);
}

QhcaAddressText qhca_address_text(const uint8_t gid[QHCA_GID_BYTES])
{
    QhcaAddressText name = { "" };

    if (qhca_gid_is_ipv4(gid)) {
        inet_ntop(AF_INET, gid + QHCA_GID_IPV4_OFFSET, name.text,
                  sizeof(name.text));
    } else {
        inet_ntop(AF_INET6, gid, name.text, sizeof(name.text));
    }
    return name;
}
