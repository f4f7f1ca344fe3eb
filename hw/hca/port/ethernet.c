/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sending the frames that are not RDMA. */
#include "port/link.h"
#include "port/macsec.h"
#include "port/state.h"

uint8_t *qhca_port_frame_buffer(QhcaCard *card)
{
    return card->port->scratch + QHCA_HEADROOM;
}

QhcaReason qhca_port_refuse_forgery(QhcaCard *card, const uint8_t *bytes,
                                    size_t length)
{
    QhcaFrame frame;

    qhca_frame_dissect(&frame, bytes, length);
    if (qhca_frame_is_roce(&frame) &&
        qhca_gid_is_local(card, frame.sgid, NULL)) {
        return qhca_refuse(card, QHCA_REASON_ETH_FORGED_ROCE,
                           "Ethernet frame from %s to UDP port %u of %s: only "
                           "QPs may send RoCE from the card's addresses",
                           qhca_address_text(frame.sgid).text,
                           QHCA_ROCE_UDP_PORT,
                           qhca_address_text(frame.dgid).text);
    }
    return QHCA_OK;
}

static QhcaReason protect(QhcaCard *card, uint16_t index, uint8_t **bytes,
                          size_t *length)
{
    QhcaReason reason;
    QhcaSecy *secy = qhca_macsec_sender(card, index, &reason);

    if (!secy) {
        return reason;
    }
    if (*length + qhca_macsec_overhead(secy->flags & QHCA_SECY_SEND_SCI) >
        qhca_port_max_frame(card->port)) {
        secy->out_too_long++;
        return qhca_refuse(
            card, QHCA_REASON_FRAME_TOO_LONG,
            "Ethernet frame of %zu bytes, once MACsec is added, exceeds the %zu that MTU %u allows",
            *length, qhca_port_max_frame(card->port), card->port->mtu);
    }
    return qhca_macsec_protect(card, secy, bytes, length);
}

QhcaReason qhca_port_send_frame(QhcaCard *card, size_t length,
                                const uint16_t *secy)
{
    uint8_t *bytes = qhca_port_frame_buffer(card);
    QhcaReason reason = qhca_port_refuse_forgery(card, bytes, length);

    if (!reason) {
        reason = qhca_link_check(card);
    }
    if (!reason && secy) {
        reason = protect(card, *secy, &bytes, &length);
    }
    if (!reason) {
        card->counters[QHCA_COUNTER_ETH_TX_PACKETS]++;
        card->counters[QHCA_COUNTER_ETH_TX_BYTES] += length;
        qhca_count_on_wire(&card->port->statistics.sent, bytes, length);
        qhca_link_send(card, bytes, length);
    }
    return reason;
}
