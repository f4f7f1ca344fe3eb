/* SPDX-License-Identifier: GPL-2.0-or-later */
/* PDs, queues and GIDs, as commands make and change them. */
#include "internal.h"

void oracle_add_kernel_pd(Oracle *oracle, uint32_t pd)
{
    *APPEND(oracle, oracle->kernel_pds) = pd;
    FOR_EACH(qp, oracle->qps) {
        qp->privileged |= qp->privileged_by_pd && qp->pd == pd;
    }
}

bool oracle_is_kernel_pd(const Oracle *oracle, uint32_t pd)
{
    FOR_EACH(kernel_pd, oracle->kernel_pds) {
        if (*kernel_pd == pd) {
            return true;
        }
    }
    return false;
}

void oracle_add_cq(Oracle *oracle, uint32_t cqn, uint32_t context)
{
    *APPEND(oracle, oracle->cqs) =
        (Cq){ .number = cqn, .live = true, .context = context };
}

void oracle_drop_cq(Oracle *oracle, uint32_t cqn)
{
    Cq *cq = oracle_find_cq(oracle, cqn);

    if (cq) {
        cq->live = false;
    }
}

void oracle_add_srq(Oracle *oracle, uint32_t srqn, uint32_t pd, uint32_t xrcd,
                    bool privileged)
{
    *APPEND(oracle, oracle->srqs) = (Srq){
        .number = srqn,
        .live = true,
        .privileged = privileged,
        .pd = pd,
        .xrcd = xrcd,
    };
}

void oracle_drop_srq(Oracle *oracle, uint32_t srqn)
{
    Srq *srq = oracle_find_srq(oracle, srqn);

    if (srq) {
        srq->live = false;
    }
}

static void check_owner(Oracle *oracle, uint32_t context, uint32_t cqn)
{
    const Cq *cq = oracle_find_cq(oracle, cqn);

    if (cqn && (!cq || cq->context != context)) {
        fuzz_finding("second owner",
                     "context %u gets a QP on CQ 0x%x of another", context,
                     cqn);
    }
}

void oracle_add_qp(Oracle *oracle, uint32_t qpn, const QpInit *init)
{
    check_owner(oracle, init->context, init->send_cq);
    check_owner(oracle, init->context, init->recv_cq);
    *APPEND(oracle, oracle->qps) = (Qp){
        .number = qpn,
        .live = true,
        .datagram = init->type == QHCA_QP_UD || init->type == QHCA_QP_GSI ||
                    init->type == QHCA_QP_RAW_PACKET,
        .privileged =
            init->privileged ||
            (init->privileged_by_pd && oracle_is_kernel_pd(oracle, init->pd)),
        .privileged_by_pd = init->privileged_by_pd,
        .manages_keys = init->manages_keys,
        .pd = init->pd,
        .xrcd = init->xrcd,
        .secy = IN_CLEAR,
    };
}

void oracle_set_qp_pd(Oracle *oracle, uint32_t qpn, uint32_t pd)
{
    oracle_find_qp(oracle, qpn)->pd = pd;
}

/* Only a message that may be under way keeps a right that is taken away. */
void oracle_set_qp_access(Oracle *oracle, uint32_t qpn, uint32_t access,
                          uint32_t mask)
{
    Qp *qp = oracle_find_qp(oracle, qpn);

    qp->lost_access |= qp->access;
    qp->access = (qp->access & ~mask) | (access & mask);
    qp->lost_access &= ~qp->access;
    FOR_EACH(request, oracle->requests) {
        request->qp_access |= request->qpn == qpn ? qp->access : 0;
    }
}

uint32_t oracle_lost_access(Oracle *oracle, uint32_t qpn)
{
    const Qp *qp = oracle_find_qp(oracle, qpn);

    return qp && !qp->datagram ? qp->lost_access : 0;
}

void oracle_set_qp_dest(Oracle *oracle, uint32_t qpn, uint32_t dest_qpn)
{
    oracle_find_qp(oracle, qpn)->dest_qpn = dest_qpn & ROCE_PSN_MASK;
}

/* A GID without a SecY takes that of another entry with the same address. */
static int secy_of(const Oracle *oracle, const Gid *gid)
{
    for (size_t i = 0; i < G_N_ELEMENTS(oracle->gids); i++) {
        const Gid *other = &oracle->gids[i];

        if (gid->secy == IN_CLEAR && other->secy != IN_CLEAR &&
            memcmp(other->address, gid->address, sizeof(gid->address)) == 0) {
            return other->secy;
        }
    }
    return gid->secy;
}

void oracle_set_qp_path(Oracle *oracle, uint32_t qpn, unsigned gid_index,
                        const uint8_t dgid[16])
{
    Qp *qp = oracle_find_qp(oracle, qpn);

    memcpy(qp->dgid, dgid, sizeof(qp->dgid));
    qp->gid_index = gid_index;
    qp->secy = secy_of(oracle, &oracle->gids[gid_index]);
    qp->known_path = false;
}

void oracle_reset_qp(Oracle *oracle, uint32_t qpn)
{
    oracle_forget_work(oracle, qpn);
    oracle_set_qp_access(oracle, qpn, 0, UINT32_MAX);
    FOR_EACH(request, oracle->requests) {
        request->qp_access = request->qpn == qpn ? 0 : request->qp_access;
    }
}

void oracle_drop_qp(Oracle *oracle, uint32_t qpn)
{
    oracle_forget_work(oracle, qpn);
    oracle_find_qp(oracle, qpn)->live = false;
}

void oracle_set_gid(Oracle *oracle, unsigned index, const uint8_t address[16],
                    int secy)
{
    Gid *gid = &oracle->gids[index];

    memcpy(gid->address, address, sizeof(gid->address));
    gid->secy = secy;
    if (secy == IN_CLEAR) {
        *APPEND(oracle, oracle->plain_gids) = *gid;
    }
}

void oracle_protect_gid(Oracle *oracle, unsigned index)
{
    Gid *gid = &oracle->gids[index];

    oracle->by_address = true;
    gid->secy = 0;
    FOR_EACH(plain, oracle->plain_gids) {
        if (memcmp(plain->address, gid->address, sizeof(gid->address)) == 0) {
            memset(plain->address, UINT8_MAX, sizeof(plain->address));
        }
    }
    FOR_EACH(qp, oracle->qps) {
        qp->secy = qp->gid_index == index ? gid->secy : qp->secy;
    }
}
