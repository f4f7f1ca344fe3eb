/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Protecting and verifying frames as IEEE 802.1AE says. */
#ifndef QHCA_HCA_PORT_MACSEC_H
#define QHCA_HCA_PORT_MACSEC_H

#include "port/secy.h"

#define QHCA_SECTAG_BYTES 8 /* with its EtherType, without the SCI */
#define QHCA_SCI_BYTES 8

/* The SecTAG and the ICV. */
static inline size_t qhca_macsec_overhead(bool with_sci)
{
    return QHCA_SECTAG_BYTES + (with_sci ? QHCA_SCI_BYTES : 0) +
           QHCA_MACSEC_ICV_LENGTH;
}

/* The SecY of this index if it can protect a frame now; else a refusal. */
QhcaSecy *qhca_macsec_sender(QhcaCard *card, uint16_t index,
                             QhcaReason *reason);

/*
 * Protects a frame in place, after qhca_macsec_sender(). It grows at both ends,
 * by qhca_macsec_overhead() in all.
 */
QhcaReason qhca_macsec_protect(QhcaCard *card, QhcaSecy *secy, uint8_t **frame,
                               size_t *length);

/* For a frame with the MACsec EtherType. NULL: it is for none of our SecYs. */
QhcaRxSc *qhca_macsec_channel(QhcaCard *card, const uint8_t *frame,
                              size_t length);

/* @clear has room for *@length bytes, and gets the frame as it was sent. */
QhcaReason qhca_macsec_verify(QhcaCard *card, QhcaRxSc *sc,
                              const uint8_t *frame, size_t *length,
                              uint8_t *clear);

#endif
