/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A hostile peer sends packets. */
#include "../unit/wire.h"
#include "face.h"

enum {
    PROTECT_AS_WANTED,
    PROTECT_NOT,
    PROTECT_SECY_0,
    PROTECT_SECY_1,
    PROTECT_WITHOUT_SCI,
    PROTECT_OTHER_SECRECY,
    PROTECT_OTHER_SA,
    PROTECT_LAST_PN,
    PROTECT_OLD_PN,
    PROTECT_WRONG_KEY,
    NUM_PROTECTIONS,
};

enum {
    DAMAGE_NONE,
    DAMAGE_ICRC,
    DAMAGE_ICV, /* the second edit comes after the protection */
    DAMAGE_CUT,
    DAMAGE_CUT_PROTECTED,
    DAMAGE_PADDING,
    NUM_DAMAGES,
};

static unsigned transport_of(const DrvQp *qp)
{
    static const uint8_t transports[] = {
        [QHCA_QP_RC] = ROCE_RC,
        [QHCA_QP_UC] = ROCE_UC,
        [QHCA_QP_UD] = ROCE_UD,
        [QHCA_QP_GSI] = ROCE_UD,
        [QHCA_QP_XRC_INITIATOR] = ROCE_XRC,
        [QHCA_QP_XRC_TARGET] = ROCE_XRC,
    };

    /* A QP for keys takes no packet at all. */
    return qp->type < G_N_ELEMENTS(transports) ? transports[qp->type] : ROCE_RC;
}

static RocePacket choose_path(Side *side, const Object *qp, uint8_t path)
{
    RocePacket packet = world_packet(
        side->peer, side, path % 16 < 8 ? (qp->gid + path % 8) % 8 : qp->gid);

    packet.dest_qpn = qp->number;
    switch (path % 16) {
    case 8:
        packet.sgid[15] ^= 0x10;
        break;
    case 9:
        packet.tagged = !packet.tagged;
        break;
    case 10:
    case 11:
        packet = world_packet(side->peer, side, path % 2);
        world_group(path % 2, packet.dgid);
        memcpy(packet.dmac,
               path % 2 ? (uint8_t[6]){ 0x33, 0x33 } :
                          (uint8_t[6]){ 1, 0, 0x5e },
               sizeof(packet.dmac));
        packet.dest_qpn = ROCE_MULTICAST_QPN;
        break;
    case 12:
        packet.dmac[4] ^= 1;
        break;
    case 13:
        packet.pkey = path << 7;
        break;
    default:
        break;
    }
    return packet;
}

static bool is_one_of(unsigned operation, uint32_t set)
{
    return set >> operation & 1;
}

static size_t usual_payload(unsigned operation, uint32_t length)
{
    if (is_one_of(operation, 1 << ROCE_SEND_FIRST | 1 << ROCE_SEND_MIDDLE |
                                 1 << ROCE_WRITE_FIRST |
                                 1 << ROCE_WRITE_MIDDLE | 1 << ROCE_READ_FIRST |
                                 1 << ROCE_READ_MIDDLE)) {
        return drv_default_attr().path_mtu;
    }
    if (is_one_of(operation, 1 << ROCE_READ_REQUEST | 1 << ROCE_ACK |
                                 1 << ROCE_ATOMIC_ACK | 1 << ROCE_COMPARE_SWAP |
                                 1 << ROCE_FETCH_ADD | 1 << ROCE_FLUSH)) {
        return 0;
    }
    return length;
}

static RocePacket make_packet(Side *side, const Object *qp,
                              const PacketStep *step)
{
    static const uint8_t syndromes[] = {
        ROCE_SYNDROME_ACK,     ROCE_SYNDROME_RNR + 1, ROCE_SYNDROME_SEQUENCE,
        ROCE_SYNDROME_INVALID, ROCE_SYNDROME_ACCESS,  ROCE_SYNDROME_OPERATION,
    };
    static const int32_t distances[] = {
        0, 1, -1, 2, -2, 3, -3, 1 << 23, (1 << 23) - 1, 100, -100
    };
    unsigned operation =
        (step->operation + ROCE_SEND_ONLY) & ROCE_OPERATION_MASK;
    RocePacket packet = choose_path(side, qp, step->path);
    Extent remote = span_resolve(side, qp, &step->remote);
    bool response =
        operation >= ROCE_READ_FIRST && operation <= ROCE_ATOMIC_ACK;
    size_t payload = step->payload ? choose_length(step->payload - 1, 1024) :
                                     usual_payload(operation, remote.length);

    packet.opcode =
        (transport_of(qp->qp) ^ (step->operation & 0xe0)) | operation;
    if (packet.opcode == ROCE_CNP && !step->payload) {
        payload = ROCE_CNP_BYTES;
    }
    packet.psn = (side->world->rig->awaited_psn(side, qp->number, response) +
                  PICK(distances, step->psn)) &
                 ROCE_PSN_MASK;
    packet.ack_request = !(step->flags & 1);
    packet.solicited = step->flags & 2;
    packet.flush = (step->flags >> 2) ^ QHCA_FLUSH_GLOBAL;
    packet.syndrome = step->syndrome < G_N_ELEMENTS(syndromes) ?
                          syndromes[step->syndrome] :
                          step->syndrome;
    packet.qkey = qp->qp->type == QHCA_QP_GSI ? DRV_GSI_QKEY : DRV_QKEY;
    packet.source_qpn = 2;
    packet.srqn = SIDE_PICK(side, SRQ, step->syndrome + 1)->number;
    packet.addr = remote.addr;
    packet.immediate = packet.rkey = remote.key;
    packet.dma_length = remote.length;
    packet.length = MIN(payload, 5000);
    return packet;
}

/* Gives the SecY whose key it used, IN_CLEAR, or NUM_SECYS for a wrong key. */
static int protect(Side *side, const Object *qp, uint8_t choice, Frame *frame)
{
    unsigned how = choice % NUM_PROTECTIONS;
    int secy = how == PROTECT_SECY_1;
    Association sa =
        world_association(side->peer->index + 1, secy, how == PROTECT_OTHER_SA);

    if (how == PROTECT_NOT || frame->len < ETH_HEADER ||
        (how == PROTECT_AS_WANTED &&
         (qp->gid != GID_MACSEC ||
          !(side->world->face->has_macsec || side->world->macsec_added)))) {
        return IN_CLEAR;
    }
    sa.pn = how == PROTECT_LAST_PN ? UINT32_MAX :
            how == PROTECT_OLD_PN  ? choice / NUM_PROTECTIONS :
                                     side->next_pn++;
    if (how == PROTECT_WITHOUT_SCI) {
        sa.flags ^= QHCA_SECY_SEND_SCI | QHCA_SECY_END_STATION;
    }
    sa.flags ^= how == PROTECT_OTHER_SECRECY ? QHCA_SECY_ENCRYPT : 0;
    if (how == PROTECT_WRONG_KEY) {
        memset(sa.key, 0xee, sizeof(sa.key));
    }
    NARRATE("      protected with %s key of SecY %d, SA %u, PN %" PRIu64,
            how == PROTECT_WRONG_KEY ? "a wrong" : "the", secy, sa.an, sa.pn);
    frame_protect(frame, &sa);
    return how == PROTECT_WRONG_KEY ? NUM_SECYS : secy;
}

static void cut(Frame *frame, uint8_t choice)
{
    g_byte_array_set_size(frame, choice % MAX(frame->len, 1));
    NARRATE("      cut to %u bytes", frame->len);
}

static void deliver(Side *side, const Object *qp, const PacketStep *step,
                    const Frame *clear)
{
    const Rig *rig = side->world->rig;
    g_autoptr(Frame) frame = frame_new(clear->data, clear->len);
    int secy = protect(side, qp, step->protection, frame);
    bool valid = secy != NUM_SECYS;

    if (secy != IN_CLEAR && step->damage % NUM_DAMAGES == DAMAGE_ICV) {
        g_autoptr(Frame) whole = frame_new(frame->data, frame->len);

        patch_apply(&step->patch[1], frame->data, frame->len);
        valid &= memcmp(whole->data, frame->data, frame->len) == 0;
    } else if (step->damage % NUM_DAMAGES == DAMAGE_CUT_PROTECTED) {
        cut(frame, step->patch[1].at);
        valid = secy == IN_CLEAR;
    }
    if (valid && rig->foresee_frame) {
        rig->foresee_frame(side, clear, secy);
    }
    rig->inject(side, frame);
}

void step_packet(Side *side, const PacketStep *step)
{
    static const uint8_t padding[64];
    const Object *qp = SIDE_PICK(side, QP, step->qp);
    unsigned damage = step->damage % NUM_DAMAGES;
    RocePacket packet = make_packet(side, qp, step);

    NARRATE("receive %u of opcode 0x%02x for QP 0x%x by path %u: PSN 0x%x, %zu "
            "bytes; key 0x%x, %u bytes at 0x%" PRIx64 "; syndrome 0x%x",
            1 + step->copies % 20, packet.opcode, packet.dest_qpn,
            step->path % 16, packet.psn, packet.length, packet.rkey,
            packet.dma_length, packet.addr, packet.syndrome);
    for (unsigned i = 0; i <= step->copies % 20; i++) {
        g_autoptr(Frame) frame = frame_from_packet(packet);

        patch_apply(&step->patch[0], frame->data, frame->len);
        if (damage != DAMAGE_ICV) {
            patch_apply(&step->patch[1], frame->data, frame->len);
        }
        if (damage == DAMAGE_CUT) {
            cut(frame, step->patch[1].at);
        }
        roce_seal(frame->data, frame->len);
        if (damage == DAMAGE_ICRC) {
            NARRATE("      with a wrong ICRC");
            frame->data[frame->len - 1] ^= 1;
        }
        if (damage == DAMAGE_PADDING) {
            g_byte_array_append(frame, padding, sizeof(padding));
        }
        deliver(side, qp, step, frame);
        packet.psn = (packet.psn + 1) & ROCE_PSN_MASK;
    }
}
