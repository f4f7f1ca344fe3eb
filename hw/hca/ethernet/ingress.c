/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Leading a received frame through the flow tables, which may verify it. */
#include "ethernet/ingress.h"

#include "port/macsec.h"
#include "port/state.h"

/* A frame on its way in. */
typedef struct Ingress {
    QhcaFlowWalk walk;
    QhcaDelivery *delivery;
    QhcaInbound *in;
    uint32_t tag;
    /* What MACsec covers: the frame without a VLAN tag before its SecTAG. */
    const uint8_t *covered;
    size_t covered_length;
    size_t clear_length; /* not 0: it is verified, and in port->decrypted */
    bool has_met_sa;
    QhcaReason failure;
} Ingress;

static size_t outer_tag_bytes(const QhcaFrame *frame)
{
    return frame->has_vlan ? QHCA_VLAN_TAG_BYTES : 0;
}

static void find_covered(QhcaCard *card, Ingress *ingress)
{
    const QhcaFrame *frame = &ingress->in->frame;
    size_t skipped = outer_tag_bytes(frame);

    ingress->covered = frame->bytes;
    ingress->covered_length = frame->length - skipped;
    if (skipped) {
        memcpy(card->port->scratch, frame->bytes + skipped,
               ingress->covered_length);
        ingress->covered =
            memcpy(card->port->scratch, frame->bytes, QHCA_ETHERTYPE_OFFSET);
    }
    if (qhca_macsec_channel(card, ingress->covered, ingress->covered_length)) {
        ingress->delivery->protection = QHCA_UNVERIFIED;
    }
}

static QhcaReason verify(QhcaCard *card, Ingress *ingress, uint16_t index)
{
    const QhcaSecy *secy = qhca_secy_find(card, index);
    size_t length = ingress->covered_length;
    QhcaReason reason;

    if (ingress->has_met_sa || !ingress->covered ||
        !qhca_macsec_is_for_secy(ingress->covered, length)) {
        return qhca_refuse(
            card, QHCA_REASON_MACSEC_BAD_TAG,
            "SecY %u: flow table 0x%x leads it a frame that has no SecTAG left to verify, or is not from the link",
            index, ingress->walk.last->object.number);
    }
    reason = qhca_macsec_verify(
        card, qhca_rx_sc_find(card, secy, secy->sci), ingress->covered, &length,
        card->port->decrypted + outer_tag_bytes(&ingress->in->frame));
    ingress->clear_length = reason ? 0 : length;
    return reason;
}

/* A frame that fails goes on, so that a later table counts it. */
static void meet_sa(QhcaCard *card, Ingress *ingress, const QhcaFlowSa *sa)
{
    if (!ingress->failure) {
        ingress->failure = verify(card, ingress, sa->secy);
    }
    ingress->has_met_sa = true;
    ingress->delivery->protection = QHCA_UNVERIFIED;
    ingress->walk.headers.registers[QHCA_REGISTER_SA_FAILED] =
        ingress->failure != QHCA_OK;
}

static QhcaReason remove_sectag(QhcaCard *card, Ingress *ingress)
{
    uint8_t *clear = card->port->decrypted;
    QhcaFrame *frame;
    size_t kept;

    if (!ingress->clear_length) {
        return qhca_refuse(
            card, QHCA_REASON_MACSEC_NO_RULE,
            "a frame is lost: flow table 0x%x would remove a SecTAG that no SA has verified",
            ingress->walk.last->object.number);
    }
    frame = &ingress->in->frame;
    kept = outer_tag_bytes(frame);
    memcpy(clear, frame->bytes, QHCA_ETHERTYPE_OFFSET + kept);
    qhca_frame_dissect(frame, clear, ingress->clear_length + kept);
    qhca_flow_walk_show(&ingress->walk, frame);
    ingress->clear_length = 0;
    ingress->delivery->protection = QHCA_VERIFIED;
    return QHCA_OK;
}

/*
 * An entry with receivers of its own passes its tag on to no other, or a
 * process's rule would mark the kernel's copy.
 */
static void deliver(QhcaCard *card, Ingress *ingress,
                    const QhcaFlowEntry *entry)
{
    QhcaDelivery *delivery = ingress->delivery;
    uint32_t tag = entry->tag ? entry->tag : ingress->tag;

    delivery->metadata =
        ingress->walk.headers.registers[QHCA_REGISTER_RECEIVER];
    for (uint32_t i = 0; i < entry->num_receivers; i++) {
        const QhcaReceiver *receiver = &entry->receivers[i]->receiver;

        if (qhca_receiver_takes(receiver, delivery)) {
            qhca_deliver(card, delivery, receiver, tag);
        }
    }
    ingress->tag = entry->num_receivers ? ingress->tag : tag;
}

static void apply(QhcaCard *card, Ingress *ingress, const QhcaFlowEntry *entry)
{
    if (entry->sa) {
        meet_sa(card, ingress, entry->sa);
    }
    if (entry->reformat && !ingress->failure) {
        ingress->failure = remove_sectag(card, ingress);
    }
    if (!ingress->failure) {
        deliver(card, ingress, entry);
    }
}

QhcaDestination qhca_ingress(QhcaCard *card, QhcaDelivery *delivery,
                             QhcaInbound *in)
{
    Ingress ingress = {
        .walk.table = card->steering.roots[QHCA_FLOW_RECEIVE],
        .delivery = delivery,
        .in = in,
    };
    QhcaFlowWalk *walk = &ingress.walk;

    qhca_flow_walk_show(walk, delivery->frame);
    if (in && in->frame.ethertype == QHCA_ETHERTYPE_MACSEC) {
        find_covered(card, &ingress);
    } else if (in && in->frame.has_vlan && !in->frame.header_bytes &&
               card->port->secys.rx_scs->len) {
        /* Linux strips any number of tags, and might then find a SecTAG. */
        delivery->protection = QHCA_UNVERIFIED;
    }
    while (walk->table && walk->table->domain == QHCA_FLOW_RECEIVE) {
        const QhcaFlowEntry *entry = qhca_flow_walk_step(walk);

        if (entry) {
            apply(card, &ingress, entry);
        }
    }
    if (ingress.failure) {
        return QHCA_FOR_NOBODY;
    }
    /* The transport has taken its clear packets before any table saw them. */
    return in && walk->table && delivery->protection == QHCA_VERIFIED ?
               qhca_steer_verified(card, in, walk) :
               QHCA_FOR_ETHERNET;
}
