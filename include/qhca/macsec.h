/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* Commands for IEEE 802.1AE. */
#ifndef QHCA_MACSEC_H
#define QHCA_MACSEC_H

#include "qhca/constants.h"
#include "qhca/types.h"

/*
 * Makes the SecY at this index, or updates it. It always protects what it
 * sends, and validates strictly.
 */
struct qhca_cmd_set_secy {
    qhca_le16 index;
    qhca_le16 flags;
    qhca_le32 replay_window;
    uint8_t sci[8];
    uint8_t mac[6];     /* of its interface */
    uint8_t key_length; /* 16 or 32; fixed when the SecY is made */
    uint8_t encoding_sa;
    uint8_t reserved[8];
};
QHCA_ASSERT_SIZE(qhca_cmd_set_secy, 32);

struct qhca_cmd_rx_sc {
    qhca_le16 secy;
    uint8_t active;
    uint8_t reserved[5];
    uint8_t sci[8];
};
QHCA_ASSERT_SIZE(qhca_cmd_rx_sc, 16);

struct qhca_macsec_path {
    qhca_le16 secy;
    uint8_t level;
    uint8_t an; /* SAs only */
    uint8_t reserved[4];
    uint8_t sci[8]; /* receive side only */
};
QHCA_ASSERT_SIZE(qhca_macsec_path, 16);

struct qhca_cmd_set_sa {
    struct qhca_macsec_path path;
    qhca_le64 next_pn;
    qhca_le32 flags;
    uint8_t ssci[4];
    uint8_t salt[12];
    uint8_t reserved[4];
    uint8_t key[32];
};
QHCA_ASSERT_SIZE(qhca_cmd_set_sa, 80);

/* Each level fills in the fields that it has. */
struct qhca_macsec_stats {
    qhca_le64 next_pn;
    qhca_le64 exhausted; /* 1: the transmit SA has stopped */
    qhca_le64 out_pkts_protected;
    qhca_le64 out_pkts_encrypted;
    qhca_le64 out_octets_protected;
    qhca_le64 out_octets_encrypted;
    qhca_le64 out_pkts_too_long;
    qhca_le64 in_pkts_ok;
    qhca_le64 in_pkts_not_valid;
    qhca_le64 in_pkts_late;
    qhca_le64 in_pkts_not_using_sa;
    qhca_le64 in_octets_validated;
    qhca_le64 in_octets_decrypted;
    qhca_le64 in_pkts_bad_tag;
    qhca_le64 in_pkts_no_sci;
    qhca_le64 in_pkts_delayed;
    qhca_le64 reserved[16];
};
QHCA_ASSERT_SIZE(qhca_macsec_stats, 256);

#endif
