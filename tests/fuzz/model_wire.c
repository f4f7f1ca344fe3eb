/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the model makes of the frames that come and go. */
#include "model.h"

#define ETHERTYPE_OFFSET 12
#define ETHERTYPE_MACSEC 0x88e5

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
        .srqn = packet->srqn,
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
    FOR_EACH(gid, model->plain_gids)
    {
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

    FOR_EACH(qp, model->qps)
    {
        if (!qp->datagram && !qp->strict && qp->dest_qpn) {
            return false;
        }
        found |= qp->secy != IN_CLEAR && qp->dest_qpn == packet->dest_qpn &&
                 memcmp(qp->dgid, packet->dgid, sizeof(qp->dgid)) == 0;
    }
    return found && (packet->opcode & ROCE_TRANSPORT_MASK) != ROCE_UD;
}

void model_check_sent(Model *model, const uint8_t *frame, size_t length)
{
    RocePacket packet;

    if (model->down ||
        (frame[ETHERTYPE_OFFSET] << 8 | frame[ETHERTYPE_OFFSET + 1]) ==
            ETHERTYPE_MACSEC ||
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
