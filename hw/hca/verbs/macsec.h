/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Verbs for MACsec. */
#ifndef QHCA_HCA_VERBS_MACSEC_H
#define QHCA_HCA_VERBS_MACSEC_H

#include "port/secy.h"

typedef struct QhcaSecyInit {
    uint16_t index;
    uint16_t flags; /* QHCA_SECY_* */
    uint32_t replay_window;
    uint64_t sci;
    uint8_t mac[QHCA_MAC_BYTES];
    uint8_t key_length;
    uint8_t encoding_sa;
} QhcaSecyInit;

/* Names a SecY, a receive channel or an SA. */
typedef struct QhcaMacsecPath {
    uint16_t secy;
    uint8_t level; /* enum qhca_macsec_level */
    uint8_t an;    /* SAs only */
    uint64_t sci;  /* receive side only */
} QhcaMacsecPath;

/* What a path names; NULL below its level. */
typedef struct QhcaMacsecTarget {
    QhcaSecy *secy;
    QhcaRxSc *sc;
    QhcaSa *sa;
} QhcaMacsecTarget;

/* The caller wipes this after use. */
typedef struct QhcaSaInit {
    QhcaMacsecPath path;
    uint32_t flags; /* QHCA_SA_* */
    uint64_t next_pn;
    QhcaSaKey secret;
} QhcaSaInit;

/* Each "set" makes its object, or updates it. */
QhcaReason qhca_macsec_set_secy(QhcaCard *card, const QhcaSecyInit *init);
QhcaReason qhca_macsec_delete_secy(QhcaCard *card, uint32_t index);
QhcaReason qhca_macsec_set_rx_sc(QhcaCard *card, uint16_t index, uint64_t sci,
                                 uint8_t active);
QhcaReason qhca_macsec_delete_rx_sc(QhcaCard *card, uint16_t index,
                                    uint64_t sci);
QhcaReason qhca_macsec_set_sa(QhcaCard *card, const QhcaSaInit *init);
QhcaReason qhca_macsec_delete_sa(QhcaCard *card, const QhcaMacsecPath *path);

/* Finds what a path names, for its statistics. */
QhcaReason qhca_macsec_query(QhcaCard *card, const QhcaMacsecPath *path,
                             QhcaMacsecTarget *target);

#endif
