/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Choosing the work that a process posts. Each face then encodes it. */
#include "face.h"

static const char *const opcode_names[] = {
    "opcode 0",  "SEND",         "SEND_IMM", "SEND_INV",
    "WRITE",     "WRITE_IMM",    "READ",     "COMPARE_SWAP",
    "FETCH_ADD", "LOCAL_INV",    "BIND_MW",  "REG_MR",
    "FLUSH",     "ATOMIC_WRITE", "READ_INV", "opcode 15",
};

static void address_datagram(Side *side, const Object *qp, const SendStep *step,
                             DrvWr *wr, struct qhca_av *av)
{
    const Object *ah = SIDE_PICK(side, AH, step->choice % 8);
    bool gsi = qp->qp->type == QHCA_QP_GSI;
    const uint32_t qpns[] = {
        SIDE_PICK(side->peer, QP, gsi ? QP_GSI : QP_UD)->number,
        ROCE_MULTICAST_QPN,
        qp->number,
        SIDE_PICK(side->peer, QP, step->remote.place)->number,
    };
    const uint32_t qkeys[] = { gsi ? DRV_GSI_QKEY : DRV_QKEY,
                               QHCA_QKEY_CONTROLLED, 1 };

    wr->datagram =
        (struct qhca_wqe_datagram){ PICK(qpns, step->remote.key),
                                    PICK(qkeys, step->remote.tag), ah->number };
    if (gsi != !!(step->flags & QHCA_WQE_INLINE_AV)) {
        *av = world_av(side->peer->index + 1, step->choice % 8);
        wr->av = av;
        wr->datagram.ah = 0;
    }
}

static void fill_segment(Side *side, const Object *qp, const SendStep *step,
                         Extent local, DrvWr *wr)
{
    Side *far = qp == SIDE_PICK(side, QP, QP_LOOPBACK) ? side : side->peer;
    Extent remote = span_resolve(far, qp, &step->remote);
    Extent own = span_resolve(side, qp, &step->remote);

    wr->invalidate_key =
        wr->opcode == QHCA_WQE_LOCAL_INV ? own.key : remote.key;
    wr->xrc_srqn = SIDE_PICK(far, SRQ, step->choice % 8 + 1)->number;
    if (wr->opcode == QHCA_WQE_BIND_MW) {
        wr->bind =
            (struct qhca_wqe_bind){ local.addr, local.length, own.key,
                                    local.key, choose_access(step->choice) };
    } else if (wr->opcode == QHCA_WQE_REG_MR) {
        wr->reg = (struct qhca_wqe_reg){
            own.addr,
            own.length,
            side_address(side, step->local.place, side->fast_pages),
            own.key,
            choose_access(step->choice) ^ QHCA_ACCESS_LOCAL_WRITE,
            QHCA_MIN_PAGE_SHIFT,
        };
    } else if (wr->opcode == QHCA_WQE_FLUSH) {
        wr->flush =
            (struct qhca_wqe_flush){ remote.addr, remote.key, remote.length,
                                     (step->choice + 1) % 4,
                                     step->choice / 4 % 2 };
    } else {
        wr->remote = (struct qhca_wqe_remote){ remote.addr, remote.key,
                                               .swap_add = step->choice };
    }
    NARRATE("      other end: key 0x%x at 0x%" PRIx64,
            wr->opcode >= QHCA_WQE_LOCAL_INV && wr->opcode <= QHCA_WQE_REG_MR ?
                own.key :
                remote.key,
            remote.addr);
}

bool can_fill(const Side *side, const Object *owner, const DrvRing *ring)
{
    if (side_owner(side, owner) == OWNER_BYSTANDER || !ring->buf) {
        NARRATE("nothing: it has no such ring");
        return false;
    }
    return true;
}

void step_send(Side *side, const SendStep *step)
{
    static const uint8_t inline_bytes[DRV_MAX_WQE / 2 + 64];
    const Object *qp = SIDE_PICK(side, QP, step->qp);
    unsigned opcode = (step->opcode + 1) % G_N_ELEMENTS(opcode_names);
    Span span = step->local;
    SgeList sges;
    Extent local;
    DrvWr wr = { opcode, .sges = sges.at, .immediate = step->choice };
    struct qhca_av av;

    if (!can_fill(side, qp, &qp->qp->sq)) {
        return;
    }
    if (opcode == QHCA_WQE_COMPARE_SWAP || opcode == QHCA_WQE_FETCH_ADD) {
        span.length ^= 3; /* 8 bytes become the default */
    }
    local = span_resolve(side, qp, &span);
    sges = extent_split(local, step->sges);
    wr.num_sge = sges.count;
    wr.unsignaled = step->flags & QHCA_WQE_SIGNALED;
    wr.flags = step->flags & (QHCA_WQE_SOLICITED | QHCA_WQE_FENCE);
    if (step->flags & QHCA_WQE_INLINE) {
        wr.inline_data = inline_bytes;
        wr.inline_length = MIN(local.length, sizeof(inline_bytes));
    }
    NARRATE("post %u %s to QP 0x%x, flags 0x%x: %u bytes in %u SGEs of key 0x%x"
            " at 0x%" PRIx64,
            1 + step->copies % MAX_COPIES, opcode_names[opcode], qp->number,
            (step->flags ^ QHCA_WQE_SIGNALED) & 0x1f, local.length, wr.num_sge,
            local.key, local.addr);
    if (qp->qp->type == QHCA_QP_UD || qp->qp->type == QHCA_QP_GSI) {
        address_datagram(side, qp, step, &wr, &av);
    } else {
        fill_segment(side, qp, step, local, &wr);
        av = world_av(side->peer->index + 1, DRV_GID_IPV4);
        wr.av = step->flags & QHCA_WQE_INLINE_AV ? &av : NULL;
    }
    side->world->face->post_send(side, qp, &wr, step);
}

DrvRing *receive_ring(Side *side, const Object *qp)
{
    if (qp->qp->rq.buf) {
        return &qp->qp->rq;
    }
    return &SIDE_PICK(side, SRQ, qp->qp->type == QHCA_QP_XRC_TARGET)->srq->ring;
}

void post_receives(Side *side, const Object *qp, const ReceiveStep *step)
{
    DrvRing *ring = receive_ring(side, qp);
    Extent local = span_resolve(side, qp, &step->local);
    SgeList sges = extent_split(local, step->sges);

    if (!can_fill(side, qp, ring)) {
        return;
    }
    NARRATE("post %u receives for QP 0x%x: %u bytes in %u SGEs of key 0x%x at "
            "0x%" PRIx64,
            1 + step->copies % MAX_COPIES, qp->number, local.length, sges.count,
            local.key, local.addr);
    /* Takes back the receives of the live state, so that this one is next. */
    if (step->copies < 128 && ring->index == ring->first_index + 2) {
        ring->index = ring->first_index;
    }
    side->world->face->post_receive(side, qp, &sges, step);
}

void step_receive(Side *side, const ReceiveStep *step)
{
    post_receives(side, SIDE_PICK(side, QP, step->qp), step);
}
