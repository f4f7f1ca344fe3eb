/* SPDX-License-Identifier: GPL-2.0-or-later */
/* MACsec entities, their channels and their associations. */
#ifndef QHCA_HCA_PORT_SECY_H
#define QHCA_HCA_PORT_SECY_H

#include "wire/gcm.h"
#include "bus/eq.h"
#include "wire/address.h"

#define QHCA_SECY_FLAGS (2 * QHCA_SECY_XPN - 1)
#define QHCA_MIN_KEY_BYTES 16
#define QHCA_MAX_KEY_BYTES 32
#define QHCA_SCI_PORT_BITS 16
/* The place of a steered SecY's one SA, whatever number its frames carry. */
#define QHCA_STEERED_AN 0

typedef struct QhcaTxCounts {
    uint64_t protected_only;
    uint64_t encrypted;
} QhcaTxCounts;

typedef struct QhcaSaKey {
    uint8_t key[QHCA_MAX_KEY_BYTES]; /* never shown; kept for migration */
    uint8_t ssci[4];
    uint8_t salt[QHCA_GCM_NONCE_BYTES];
} QhcaSaKey;

typedef struct QhcaSa {
    QhcaGcm *cipher; /* made from the key; NULL: there is no SA */
    QhcaSaKey secret;
    bool active;
    bool exhausted; /* its last packet number has passed */
    uint64_t next_pn;
    QhcaTxCounts out_packets;
    uint64_t in_ok;
    uint64_t in_not_valid;
} QhcaSa;

typedef struct QhcaRxSc {
    uint64_t sci; /* the peer's MAC address, then its port number */
    uint16_t secy;
    bool active;
    QhcaSa sas[QHCA_MACSEC_NUM_SAS];
    uint64_t ok;
    uint64_t delayed;
    uint64_t late;
    uint64_t not_valid;
    uint64_t not_using_sa;
    uint64_t octets_validated;
    uint64_t octets_decrypted;
} QhcaRxSc;

typedef struct QhcaSecy {
    uint16_t index;
    uint16_t flags; /* QHCA_SECY_* */
    uint32_t replay_window;
    uint64_t sci;
    uint8_t mac[QHCA_MAC_BYTES];
    uint8_t key_length;
    uint8_t encoding_sa;
    /* Once, raise an event when the low half of a PN passes 2^31 or wraps. */
    bool watches_pn;
    uint32_t num_rx_scs;
    QhcaSa tx_sas[QHCA_MACSEC_NUM_SAS];
    QhcaEventSource events;
    QhcaTxCounts out_packets;
    QhcaTxCounts out_octets;
    uint64_t out_too_long;
    uint64_t in_bad_tag;
    uint64_t no_sci_at_creation;
} QhcaSecy;

typedef struct QhcaSecyTable {
    QhcaSecy **secys;  /* qhca_secy_limit() of them, or NULL */
    GPtrArray *rx_scs; /* of all SecYs, ordered by SCI and then SecY */
    uint64_t no_sci;   /* as in Linux, such a frame counts for every SecY */
} QhcaSecyTable;

static inline unsigned qhca_secy_limit(const QhcaCard *card)
{
    return card->face->steered_secys ? card->face->steered_secys :
                                       card->config.max_secys;
}

void qhca_secys_init(QhcaCard *card);
void qhca_secys_clear(QhcaCard *card);
void qhca_secys_free(QhcaCard *card);

/* Any index is safe. */
QhcaSecy *qhca_secy_find(const QhcaCard *card, uint32_t index);
/* The index is in range and free. */
QhcaSecy *qhca_secy_new(QhcaCard *card, uint16_t index);
void qhca_secy_delete(QhcaCard *card, QhcaSecy *secy);

static inline uint64_t qhca_secy_last_pn(const QhcaSecy *secy)
{
    return secy->flags & QHCA_SECY_XPN ? UINT64_MAX : UINT32_MAX;
}

QhcaRxSc *qhca_rx_sc_find(const QhcaCard *card, const QhcaSecy *secy,
                          uint64_t sci);
/* The SecY does not have this SCI yet. */
QhcaRxSc *qhca_rx_sc_new(QhcaCard *card, QhcaSecy *secy, uint64_t sci,
                         QhcaReason *reason);
void qhca_rx_sc_delete(QhcaCard *card, QhcaRxSc *sc);
/* The SecY has no other channel with @sci. */
void qhca_rx_sc_rename(QhcaCard *card, QhcaRxSc *sc, uint64_t sci);
/*
 * The channel for a frame to @dmac whose SCI lies in [first, last]. The SecY
 * with that address is preferred, and then an active channel.
 */
QhcaRxSc *qhca_rx_sc_select(const QhcaCard *card, uint64_t first, uint64_t last,
                            const uint8_t *dmac);

/* As in "SecY 3", for sentences. The index may be QHCA_STEERED_SECY. */
QhcaNames qhca_secy_text(uint16_t index);

/* Makes the SA anew, inactive and without a packet number. */
QhcaReason qhca_sa_set_key(QhcaCard *card, const QhcaSecy *secy, QhcaSa *sa,
                           const QhcaSaKey *secret);
void qhca_sa_wipe(QhcaSa *sa);

#endif
