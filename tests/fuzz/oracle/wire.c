/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the model makes of the frames that come and go. */
#include <linux/if_ether.h>

#include "internal.h"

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

void oracle_note_request(Oracle *oracle, const RocePacket *packet,
                         bool authentic)
{
    Qp *qp = oracle_find_qp(oracle, packet->dest_qpn);
    Request request = {
        .qpn = packet->dest_qpn,
        .srqn = packet->srqn & ROCE_PSN_MASK,
        .key = packet->rkey,
        .addr = packet->addr,
        .qp_access = qp ? qp->access : 0,
        .authentic = authentic,
    };

    if (qp && authentic) {
        qp->heard_peer = true;
        if (qp->bystander) {
            oracle_stand_down(oracle, "a step acts as the second owner's peer");
        }
    }
    request.right = right_asked(packet, &request.length);
    if (request.right && oracle_find_key(oracle, request.key)) {
        oracle_claim_for_peer(oracle, &request);
        *APPEND(oracle, oracle->requests) = request;
    }
}

void oracle_forget_sas(Oracle *oracle)
{
    oracle->sas_change = true;
}

static bool protects_alike(const Oracle *oracle, int secy, int wanted)
{
    return secy == wanted || (oracle->by_address && secy != IN_CLEAR) ||
           (oracle->sas_change && secy != IN_CLEAR && wanted != IN_CLEAR);
}

void oracle_inject(Oracle *oracle, const uint8_t *frame, size_t length,
                   int secy)
{
    RocePacket packet;
    const Qp *qp;

    if (oracle->down || !roce_parse(frame, length, &packet)) {
        return;
    }
    qp = oracle_find_qp(oracle, packet.dest_qpn);
    oracle_note_request(
        oracle, &packet,
        qp && memcmp(packet.sgid, qp->dgid, sizeof(qp->dgid)) == 0 &&
            protects_alike(oracle, secy, qp->secy));
}

static bool was_ever_plain(const Oracle *oracle, const uint8_t *address)
{
    FOR_EACH(gid, oracle->plain_gids) {
        if (memcmp(gid->address, address, sizeof(gid->address)) == 0) {
            return true;
        }
    }
    return false;
}

/*
 * Whether the packet goes to the peer of a QP that has a protected GID. False
 * once a step has given any QP a new path, since that QP may be the sender.
 */
static bool is_protected_peer(const Oracle *oracle, const RocePacket *packet)
{
    bool found = false;

    FOR_EACH(qp, oracle->qps) {
        if (!qp->datagram && !qp->known_path && qp->dest_qpn) {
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

/* False if the IP addresses alone clear the frame, which saves parsing it. */
static bool may_leak(const Oracle *oracle, const uint8_t *frame, size_t length)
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
    FOR_EACH(qp, oracle->qps) {
        if (qp->secy != IN_CLEAR && memcmp(qp->dgid, dgid, sizeof(dgid)) == 0) {
            return true;
        }
    }
    return !was_ever_plain(oracle, sgid);
}

static bool holds_secret(const uint8_t *bytes, size_t length)
{
    return memmem(bytes, length, ORACLE_SECRET, strlen(ORACLE_SECRET));
}

void oracle_fetch_frame(Oracle *oracle, const uint8_t *wqe, size_t length,
                        bool asks_for_macsec)
{
    oracle->secret_excused |= !asks_for_macsec && holds_secret(wqe, length);
}

/* The type tells the step's frame from a buffer that once received it. */
static void check_secret(const Oracle *oracle, const uint8_t *frame,
                         size_t length)
{
    const uint8_t *type = frame + ETHERTYPE_OFFSET;

    if (oracle->down || oracle->secret_excused ||
        !holds_secret(frame, length)) {
        return;
    }
    type += be16_at(type) == ETH_P_8021Q ? 4 : 0;
    if (be16_at(type) == ETH_P_802_EX1) {
        fuzz_finding("protection",
                     "a frame that asks for MACsec leaves in clear");
    }
}

void oracle_check_sent(Oracle *oracle, const uint8_t *frame, size_t length)
{
    RocePacket packet;

    check_secret(oracle, frame, length);
    if (oracle->down || !may_leak(oracle, frame, length) ||
        !roce_parse(frame, length, &packet) ||
        packet.source_port == ETHERNET_SOURCE_PORT) {
        return;
    }
    if (!was_ever_plain(oracle, packet.sgid) ||
        is_protected_peer(oracle, &packet)) {
        fuzz_finding(
            "protection",
            "opcode 0x%02x for QP 0x%x leaves a protected GID in clear",
            packet.opcode, packet.dest_qpn);
    }
}
