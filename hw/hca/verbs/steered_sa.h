/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * SAs for a face whose flow tables choose one for each frame. Such a driver
 * never says which SAs make up an interface, so each has a SecY to itself.
 *
 * That SecY lives as long as the key does. An SA that is closed and opened
 * again therefore keeps its packet number, and so its replay window.
 */
#ifndef QHCA_HCA_VERBS_STEERED_SA_H
#define QHCA_HCA_VERBS_STEERED_SA_H

#include "port/secy.h"

/* The caller wipes this after use. */
typedef struct QhcaSteeredSaInit {
    uint16_t secy;
    bool transmits;
    uint16_t flags; /* QHCA_SECY_ENCRYPT, REPLAY_PROTECT and XPN */
    uint32_t replay_window;
    uint64_t sci; /* with XPN, the nonce has none */
    uint64_t next_pn;
    uint8_t key_length;
    QhcaSaKey secret;
} QhcaSteeredSaInit;

/* The SecY does not exist yet, or has this key in an SA that is closed. */
QhcaReason qhca_steered_sa_open(QhcaCard *card, const QhcaSteeredSaInit *init);
void qhca_steered_sa_close(QhcaCard *card, QhcaSecy *secy);

/* NULL if the SecY has not just one SA, in its place. */
QhcaSa *qhca_steered_sa(const QhcaCard *card, QhcaSecy *secy);
/* Tells an SA with XPN whose frames it has. Any other has its SCI already. */
void qhca_steered_sa_learn_sci(QhcaCard *card, QhcaSecy *secy, uint64_t sci);

#endif
