/* SPDX-License-Identifier: GPL-2.0-or-later */
/* MACsec's header, the SecTAG. */
#ifndef QHCA_HCA_WIRE_SECTAG_H
#define QHCA_HCA_WIRE_SECTAG_H

#include "wire/frame.h"

#define QHCA_SECTAG_BYTES 8 /* with its EtherType, without the SCI */
#define QHCA_SCI_BYTES 8
#define QHCA_SECTAG_TCI 2 /* its offset */

#define QHCA_TCI_VERSION 0x80
#define QHCA_TCI_END_STATION 0x40
#define QHCA_TCI_HAS_SCI 0x20
#define QHCA_TCI_SCB 0x10
#define QHCA_TCI_ENCRYPTED 0x08
#define QHCA_TCI_CHANGED 0x04
#define QHCA_TCI_AN_MASK 0x03

/* What is the same in the SecTAGs of all frames that an SA sends. */
typedef struct QhcaSectag {
    uint8_t tci;
    uint64_t sci; /* if the TCI says so */
} QhcaSectag;

static inline size_t qhca_sectag_bytes(uint8_t tci)
{
    return QHCA_SECTAG_BYTES + (tci & QHCA_TCI_HAS_SCI ? QHCA_SCI_BYTES : 0);
}

/* What is wrong with a TCI, or NULL. */
static inline const char *qhca_tci_flaw(uint8_t tci)
{
    if (tci & QHCA_TCI_VERSION) {
        return "its version is not 0";
    }
    if (tci & QHCA_TCI_HAS_SCI && tci & (QHCA_TCI_END_STATION | QHCA_TCI_SCB)) {
        return "it has an SCI, and also ES or SCB";
    }
    return NULL;
}

#endif
