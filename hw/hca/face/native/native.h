/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The state of a card with the native face. */
#ifndef QHCA_HCA_FACE_NATIVE_NATIVE_H
#define QHCA_HCA_FACE_NATIVE_NATIVE_H

#include "face/native/cmdq.h"
#include "face/native/eth.h"
#include "qhca/regs.h"

typedef struct QhcaNativeCard {
    QhcaCard card;
    QhcaCommandQueue cmdq;
    QhcaEth eth;
} QhcaNativeCard;

static inline QhcaNativeCard *qhca_native(const QhcaCard *card)
{
    return QHCA_CONTAINER_OF(card, QhcaNativeCard, card);
}

#endif
