/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Who gets a frame: the flows first, and then the face's own rings. */
#include "ethernet/ethernet.h"
#include "ethernet/flow.h"
#include "ethernet/flow_table.h"

/* Returns whether a flow has kept the frame from the face's own rings. */
static bool steer(QhcaCard *card, QhcaDelivery *delivery)
{
    if (card->steering.flows || card->steering.root) {
        QhcaHeaders headers = qhca_headers_of(delivery->frame);

        if (qhca_flows_steer(card, delivery, &headers)) {
            return true;
        }
        qhca_flow_tables_steer(card, delivery, &headers);
    }
    return false;
}

void qhca_ethernet_receive(QhcaCard *card, const QhcaInbound *in)
{
    QhcaDelivery delivery = { .frame = &in->frame };
    /* Only the kernel can tell its users which SecY a frame came by. */
    bool kept = !in->verifier && steer(card, &delivery);
    bool goes_on = !kept && card->face->receive_frame;

    if (goes_on && in->for_interface) {
        card->face->receive_frame(card, &in->frame, in->verifier);
    } else if (delivery.offers) {
        return;
    } else if (goes_on) {
        qhca_refuse_quietly(card, QHCA_REASON_WRONG_MAC, 0);
    } else {
        card->port->statistics.filtered++;
        qhca_refuse_quietly(card, QHCA_REASON_ETH_FILTERED, 0);
    }
}

bool qhca_ethernet_loop_back(QhcaCard *card, const QhcaQp *sender,
                             const QhcaFrame *frame)
{
    QhcaDelivery delivery = { .frame = frame, .sender = sender };

    if (steer(card, &delivery) || !card->face->receive_frame) {
        return delivery.offers;
    }
    card->face->receive_frame(card, frame, NULL);
    return true;
}
