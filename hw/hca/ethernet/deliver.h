/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Handing copies of a frame to the raw packet QPs that steering finds. */
#ifndef QHCA_HCA_ETHERNET_DELIVER_H
#define QHCA_HCA_ETHERNET_DELIVER_H

#include "ethernet/rss.h"

typedef enum QhcaProtection {
    QHCA_UNPROTECTED, /* by any SA of the card */
    QHCA_UNVERIFIED,  /* it is from a receive channel, and has its SecTAG */
    QHCA_VERIFIED,    /* and now in clear */
} QhcaProtection;

/* One frame on its way through steering. */
typedef struct QhcaDelivery {
    const QhcaFrame *frame;
    const QhcaQp *sender; /* NULL if it came from the link */
    QhcaProtection protection;
    uint32_t metadata; /* as the flow tables have set it so far */
    unsigned offers;   /* the receivers that it was led to */
    unsigned copies;
    const QhcaQp *served[QHCA_MAX_FRAME_COPIES];
} QhcaDelivery;

/* A looped frame passes the receivers of its sender's own domain by. */
bool qhca_receiver_takes(const QhcaReceiver *receiver,
                         const QhcaDelivery *delivery);
/* Places a copy in one of the receiver's QPs, unless that has had one. */
void qhca_deliver(QhcaCard *card, QhcaDelivery *delivery,
                  const QhcaReceiver *receiver, uint32_t flow_tag);

#endif
