/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sending the frames that are not RDMA. */
#include "port/egress.h"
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
    reason = qhca_macsec_check_length(card, secy, qhca_macsec_sectag(secy),
                                      *length, qhca_port_max_frame(card->port));
    return reason ? reason :
                    qhca_macsec_protect(card, secy, qhca_macsec_sectag(secy),
                                        bytes, length);
}

static QhcaReason steer(QhcaCard *card, const QhcaFrameRoute *route,
                        uint8_t **bytes, size_t *length)
{
    QhcaEgress egress = {
        .domain = QHCA_FLOW_SEND,
        .metadata = route->metadata,
        .needs_macsec = route->needs_macsec,
        .max_length = qhca_port_max_frame(card->port),
    };

    return qhca_egress(card, &egress, bytes, length);
}

QhcaReason qhca_port_send_frame(QhcaCard *card, size_t length,
                                const QhcaFrameRoute *route)
{
    uint8_t *bytes = qhca_port_frame_buffer(card);
    QhcaReason reason = qhca_port_refuse_forgery(card, bytes, length);

    if (!reason) {
        reason = qhca_link_check(card);
    }
    if (!reason) {
        reason = route->secy ? protect(card, *route->secy, &bytes, &length) :
                               steer(card, route, &bytes, &length);
    }
    if (!reason) {
        card->counters[QHCA_COUNTER_ETH_TX_PACKETS]++;
        card->counters[QHCA_COUNTER_ETH_TX_BYTES] += length;
        qhca_count_on_wire(&card->port->statistics.sent, bytes, length);
        qhca_link_send(card, bytes, length);
    }
    return reason;
}
