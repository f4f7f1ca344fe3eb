/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Who gets a frame: the flows first, and then the face's own rings. */
#include "ethernet/ethernet.h"
#include "ethernet/flow.h"
#include "ethernet/flow_table.h"

/* Returns whether the frame goes on to the face's rings. */
static bool steer(QhcaCard *card, QhcaDelivery *delivery)
{
    if (card->steering.flows || card->steering.root) {
        QhcaHeaders headers = qhca_headers_of(delivery->frame);

        if (qhca_flows_steer(card, delivery, &headers)) {
            return false;
        }
        qhca_flow_tables_steer(card, delivery, &headers);
    }
    return card->face->receive_frame;
}

void qhca_ethernet_receive(QhcaCard *card, const QhcaInbound *in)
{
    QhcaDelivery delivery = { .frame = &in->frame };
    /* Only the kernel can tell its users which SecY a frame came by. */
    bool goes_on = in->verifier || steer(card, &delivery);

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

    if (!steer(card, &delivery)) {
        return delivery.offers;
    }
    card->face->receive_frame(card, frame, NULL);
    return true;
}
