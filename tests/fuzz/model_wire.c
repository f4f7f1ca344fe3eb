/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the model makes of the frames that come and go. */
#include <linux/if_ether.h>

#include "model.h"

#define ETHERTYPE_OFFSET 12
#define MIN_ROCE_FRAME 58

static uint32_t right_asked(const RocePacket *packet, uint64_t *length)
{
    *length = packet->dma_length;
    switch (packet->opcode & ROCE_OPERATION_MASK) {
    case ROCE_WRITE_FIRST:
    case ROCE_WRITE_ONLY:
    case ROCE_WRITE_ONLY_IMM:
        return QHCA_ACCESS_REMOTE_WRITE;
    case ROCE_READ_REQUEST:
        return QHCA_ACCESS_REMOTE_READ;
    case ROCE_ATOMIC_WRITE:
        *length = sizeof(uint64_t);
        return QHCA_ACCESS_REMOTE_WRITE;
    case ROCE_COMPARE_SWAP:
    case ROCE_FETCH_ADD:
        *length = sizeof(uint64_t);
        return QHCA_ACCESS_REMOTE_ATOMIC;
    default:
        return 0;
    }
}

void model_hear(Model *model, const RocePacket *packet, bool authentic)
{
    Qp *qp = model_qp(model, packet->dest_qpn);
    Request request = {
        .qpn = packet->dest_qpn,
        .srqn = packet->srqn & ROCE_PSN_MASK,
        .key = packet->rkey,
        .addr = packet->addr,
        .authentic = authentic,
    };

    if (qp && authentic) {
        qp->heard = true;
        if (qp->bystander) {
            model_stand_down(model, "a step has the second owner's MACsec key");
        }
    }
    request.right = right_asked(packet, &request.length);
    if (request.right && model_entry(model, request.key)) {
        model_claim_for_peer(model, &request);
        *APPEND(model, model->requests) = request;
    }
}

static bool protects_alike(const Model *model, int secy, int wanted)
{
    return secy == wanted ||
           (model->sas_change && secy != IN_CLEAR && wanted != IN_CLEAR);
}

void model_inject(Model *model, const uint8_t *frame, size_t length, int secy)
{
    RocePacket packet;
    const Qp *qp;

    if (model->down || !roce_parse(frame, length, &packet)) {
        return;
    }
    qp = model_qp(model, packet.dest_qpn);
    model_hear(model, &packet,
               qp && memcmp(packet.sgid, qp->dgid, sizeof(qp->dgid)) == 0 &&
                   protects_alike(model, secy, qp->secy));
}

static bool was_ever_plain(const Model *model, const uint8_t *address)
{
    FOR_EACH(gid, model->plain_gids) {
        if (memcmp(gid->address, address, sizeof(gid->address)) == 0) {
            return true;
        }
    }
    return false;
}

/* Whether only QPs that were bound to a protected GID talk to this one. */
static bool is_protected_peer(const Model *model, const RocePacket *packet)
{
    bool found = false;

    FOR_EACH(qp, model->qps) {
        if (!qp->datagram && !qp->strict && qp->dest_qpn) {
            return false;
        }
        found |= qp->secy != IN_CLEAR && qp->dest_qpn == packet->dest_qpn &&
                 memcmp(qp->dgid, packet->dgid, sizeof(qp->dgid)) == 0;
    }
    return found && (packet->opcode & ROCE_TRANSPORT_MASK) != ROCE_UD;
}

static unsigned be16_at(const uint8_t *bytes)
{
    return bytes[0] << 8 | bytes[1];
}

/* A quick look at the IP addresses, which spares most frames the parser. */
static bool may_leak(const Model *model, const uint8_t *frame, size_t length)
{
    const uint8_t *type = frame + ETHERTYPE_OFFSET;
    uint8_t sgid[16] = { [10] = 0xff, 0xff }, dgid[16] = { [10] = 0xff, 0xff };

    if (length < MIN_ROCE_FRAME) {
        return false;
    }
    type += be16_at(type) == ETH_P_8021Q ? 4 : 0;
    if (be16_at(type) == ETH_P_IP) {
        memcpy(sgid + 12, type + 2 + 12, 4);
        memcpy(dgid + 12, type + 2 + 16, 4);
    } else if (be16_at(type) == ETH_P_IPV6) {
        memcpy(sgid, type + 2 + 8, sizeof(sgid));
        memcpy(dgid, type + 2 + 24, sizeof(dgid));
    } else {
        return false;
    }
    FOR_EACH(qp, model->qps) {
        if (qp->secy != IN_CLEAR && memcmp(qp->dgid, dgid, sizeof(dgid)) == 0) {
            return true;
        }
    }
    return !was_ever_plain(model, sgid);
}

void model_check_sent(Model *model, const uint8_t *frame, size_t length)
{
    RocePacket packet;

    if (model->down || !may_leak(model, frame, length) ||
        !roce_parse(frame, length, &packet) ||
        packet.source_port == ETHERNET_SOURCE_PORT) {
        return;
    }
    if (!was_ever_plain(model, packet.sgid) ||
        is_protected_peer(model, &packet)) {
        fuzz_finding(
            "protection",
            "opcode 0x%02x for QP 0x%x leaves a protected GID in clear",
            packet.opcode, packet.dest_qpn);
    }
}
