/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Leading a frame out through the flow tables, which may protect it. */
#ifndef QHCA_HCA_PORT_EGRESS_H
#define QHCA_HCA_PORT_EGRESS_H

#include "core/card.h"

typedef struct QhcaEgress {
    QhcaFlowDomain domain; /* in which it starts */
    uint32_t metadata;     /* for QHCA_REGISTER_SENDER */
    /* The GID of a packet, or else NULL. It is only for sentences. */
    const uint8_t *source;
    /* It leaves protected if so, and in clear if not, or else it is lost. */
    bool needs_macsec;
    size_t max_length; /* once it is protected */
} QhcaEgress;

/* The frame may leave unless refused. It grows as in qhca_macsec_protect(). */
QhcaReason qhca_egress(QhcaCard *card, const QhcaEgress *egress,
                       uint8_t **frame, size_t *length);

#endif
