/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Leading a received frame through the flow tables, which may verify it. */
#ifndef QHCA_HCA_ETHERNET_INGRESS_H
#define QHCA_HCA_ETHERNET_INGRESS_H

#include "ethernet/deliver.h"
#include "port/steer.h"

/* Its users are the entries that lead to it. */
struct QhcaSharedReceiver {
    QhcaObject object;
    QhcaReceiver receiver;
};

/*
 * Leads a frame from the root, which must exist. @in is NULL for one that has
 * looped back, and else has the delivery's frame. The result is
 * QHCA_FOR_ETHERNET unless the frame was refused, or is for the transport.
 */
QhcaDestination qhca_ingress(QhcaCard *card, QhcaDelivery *delivery,
                             QhcaInbound *in);

#endif
