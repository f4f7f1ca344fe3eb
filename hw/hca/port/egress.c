/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Leading a frame out through the flow tables, which may protect it. */
#include "port/egress.h"

#include "port/flow_walk.h"
#include "port/macsec.h"

/* A VLAN tag in front of the SecTAG is outside of what MACsec covers. */
static QhcaReason protect_after_vlan(QhcaCard *card, QhcaSecy *secy,
                                     QhcaSectag sectag, uint8_t **frame,
                                     size_t *length)
{
    uint8_t tag[QHCA_VLAN_TAG_BYTES];
    QhcaReason reason;

    memcpy(tag, *frame + QHCA_ETHERTYPE_OFFSET, sizeof(tag));
    *frame = memmove(*frame + sizeof(tag), *frame, QHCA_ETHERTYPE_OFFSET);
    *length -= sizeof(tag);
    reason = qhca_macsec_protect(card, secy, sectag, frame, length);
    *frame = memmove(*frame - sizeof(tag), *frame, QHCA_ETHERTYPE_OFFSET);
    *length += sizeof(tag);
    memcpy(*frame + QHCA_ETHERTYPE_OFFSET, tag, sizeof(tag));
    return reason;
}

static QhcaReason protect(QhcaCard *card, const QhcaEgress *egress,
                          const QhcaFlowEntry *entry, bool has_vlan,
                          uint8_t **frame, size_t *length)
{
    QhcaSectag sectag = entry->reformat->sectag;
    QhcaReason reason;
    QhcaSecy *secy;

    /* The entry may be a process's, whose frames must not pass for genuine. */
    if (!egress->needs_macsec) {
        return qhca_refuse(
            card, QHCA_REASON_FLOW_DROPPED,
            "a frame is lost: a flow entry would protect it, but its sender has not asked for MACsec");
    }
    if (!entry->sa) {
        return qhca_refuse(
            card, QHCA_REASON_MACSEC_NO_TX_SA,
            "a frame is lost: its flow entry adds a SecTAG, but names no SA");
    }
    secy = qhca_macsec_sender(card, entry->sa->secy, &reason);
    if (!secy) {
        return reason;
    }
    reason = qhca_macsec_check_length(card, secy, sectag, *length,
                                      egress->max_length);
    if (reason) {
        return reason;
    }
    return entry->reformat->after_vlan && has_vlan ?
               protect_after_vlan(card, secy, sectag, frame, length) :
               qhca_macsec_protect(card, secy, sectag, frame, length);
}

static void show(QhcaFlowWalk *walk, const uint8_t *bytes, size_t length)
{
    QhcaFrame frame;

    qhca_frame_dissect(&frame, bytes, length);
    qhca_flow_walk_show(walk, &frame);
}

static QhcaReason refuse_clear(QhcaCard *card, const QhcaEgress *egress)
{
    if (egress->source) {
        return qhca_refuse(
            card, QHCA_REASON_MACSEC_NO_RULE,
            "a packet from %s is lost: the address needs MACsec, but no flow entry leads it to an SA now",
            qhca_address_text(egress->source).text);
    }
    return qhca_refuse(
        card, QHCA_REASON_MACSEC_NO_RULE,
        "a frame with the metadata 0x%x is lost: it needs MACsec, but no flow entry leads it to an SA now",
        egress->metadata);
}

QhcaReason qhca_egress(QhcaCard *card, const QhcaEgress *egress,
                       uint8_t **frame, size_t *length)
{
    QhcaFlowWalk walk = { .table = card->steering.roots[egress->domain] };
    QhcaReason failure = QHCA_OK;
    bool has_met_sa = false;

    if (walk.table) {
        walk.headers.registers[QHCA_REGISTER_SENDER] = egress->metadata;
        show(&walk, *frame, *length);
    }
    while (walk.table) {
        const QhcaFlowEntry *entry = qhca_flow_walk_step(&walk);

        if (!entry || !entry->reformat) {
            continue;
        }
        /* The buffer has room for one SecTAG. */
        if (has_met_sa) {
            return qhca_refuse(
                card, QHCA_REASON_FLOW_DROPPED,
                "a frame is lost: flow table 0x%x would protect it a second time",
                walk.last->object.number);
        }
        has_met_sa = true;
        failure =
            protect(card, egress, entry, walk.headers.tag_kind, frame, length);
        /* A frame that has failed goes on, so that a later table counts it. */
        walk.headers.registers[QHCA_REGISTER_SA_FAILED] = failure != QHCA_OK;
        show(&walk, *frame, *length);
    }
    if (failure) {
        return failure;
    }
    if (walk.dropped) {
        return qhca_flow_walk_refuse(card, &walk);
    }
    return egress->needs_macsec && !has_met_sa ? refuse_clear(card, egress) :
                                                 QHCA_OK;
}
