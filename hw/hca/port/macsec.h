/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Protecting and verifying frames as IEEE 802.1AE says. */
#ifndef QHCA_HCA_PORT_MACSEC_H
#define QHCA_HCA_PORT_MACSEC_H

#include "port/secy.h"
#include "wire/sectag.h"

/* The SecTAG and the ICV. */
static inline size_t qhca_macsec_overhead(bool with_sci)
{
    return QHCA_SECTAG_BYTES + (with_sci ? QHCA_SCI_BYTES : 0) +
           QHCA_MACSEC_ICV_LENGTH;
}

/* The SecY of this index if it can protect a frame now; else a refusal. */
QhcaSecy *qhca_macsec_sender(QhcaCard *card, uint16_t index,
                             QhcaReason *reason);

/* The SecTAG that a SecY's own settings give. */
QhcaSectag qhca_macsec_sectag(const QhcaSecy *secy);

/* Refuses a frame of @length that would outgrow @limit once it is protected. */
QhcaReason qhca_macsec_check_length(QhcaCard *card, QhcaSecy *secy,
                                    QhcaSectag sectag, size_t length,
                                    size_t limit);

/*
 * Protects a frame in place, after qhca_macsec_sender(). It grows at both ends,
 * by qhca_macsec_overhead() in all.
 */
QhcaReason qhca_macsec_protect(QhcaCard *card, QhcaSecy *secy,
                               QhcaSectag sectag, uint8_t **frame,
                               size_t *length);

/* Whether a whole SecTAG follows the addresses, of a kind that a SecY takes. */
bool qhca_macsec_is_for_secy(const uint8_t *frame, size_t length);
/* Any frame is safe. NULL: it is for none of our SecYs. */
QhcaRxSc *qhca_macsec_channel(QhcaCard *card, const uint8_t *frame,
                              size_t length);

/*
 * After either of those. @clear has room for *@length bytes, and gets the frame
 * as it was sent.
 */
QhcaReason qhca_macsec_verify(QhcaCard *card, QhcaRxSc *sc,
                              const uint8_t *frame, size_t *length,
                              uint8_t *clear);

#endif
