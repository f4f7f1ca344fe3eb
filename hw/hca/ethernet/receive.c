/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Who gets a frame: the flows first, and then the face's own rings. */
#include "ethernet/ethernet.h"
#include "ethernet/flow.h"
#include "ethernet/ingress.h"

/* Returns whether a flow has kept the frame from the face's own rings. */
static bool is_trapped(QhcaCard *card, QhcaDelivery *delivery)
{
    QhcaHeaders headers;

    if (!card->steering.flows) {
        return false;
    }
    headers = qhca_headers_of(delivery->frame);
    return qhca_flows_steer(card, delivery, &headers);
}

static QhcaDestination follow_tables(QhcaCard *card, QhcaDelivery *delivery,
                                     QhcaInbound *in)
{
    return card->steering.roots[QHCA_FLOW_RECEIVE] ?
               qhca_ingress(card, delivery, in) :
               QHCA_FOR_ETHERNET;
}

QhcaDestination qhca_ethernet_receive(QhcaCard *card, QhcaInbound *in)
{
    QhcaDelivery delivery = { .frame = &in->frame };
    /* Only the kernel can tell its users which SecY a frame came by. */
    bool kept = !in->verifier && is_trapped(card, &delivery);
    bool goes_on = !kept && card->face->receive_frame;
    QhcaDestination destination = follow_tables(card, &delivery, in);

    if (destination != QHCA_FOR_ETHERNET) {
        return destination;
    }
    if (goes_on && in->for_interface) {
        card->face->receive_frame(card, &in->frame, in->verifier);
    } else if (delivery.offers) {
        return destination;
    } else if (goes_on) {
        qhca_refuse_quietly(card, QHCA_REASON_WRONG_MAC, 0);
    } else {
        card->port->statistics.filtered++;
        qhca_refuse_quietly(card, QHCA_REASON_ETH_FILTERED, 0);
    }
    return destination;
}

bool qhca_ethernet_loop_back(QhcaCard *card, const QhcaQp *sender,
                             const QhcaFrame *frame)
{
    QhcaDelivery delivery = { .frame = frame, .sender = sender };

    follow_tables(card, &delivery, NULL);
    if (is_trapped(card, &delivery) || !card->face->receive_frame) {
        return delivery.offers;
    }
    card->face->receive_frame(card, frame, NULL);
    return true;
}
