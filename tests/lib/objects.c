/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Making the card's objects. */
#include "driver.h"

#define DEFAULT_LOG_ENTRIES 5

static uint32_t make(Drv *drv, unsigned opcode, const void *in, size_t length)
{
    uint32_t number = 0;

    DRV_OK(drv_cmd_make(drv, opcode, in, length, &number));
    return number;
}

#define MAKE(drv, NAME, in) make(drv, QHCA_CMD_##NAME, in, sizeof(*(in)))

uint32_t drv_uar_new(Drv *drv, uint32_t flags)
{
    struct qhca_cmd_alloc_uar cmd = { .flags = flags };

    return MAKE(drv, ALLOC_UAR, &cmd);
}

DrvPd *drv_pd_new(Drv *drv, uint32_t uar)
{
    struct qhca_cmd_object cmd = { .number = uar };
    DrvPd *pd = drv_own(drv, sizeof(*pd));

    *pd = (DrvPd){ drv, uar, MAKE(drv, ALLOC_PD, &cmd) };
    return pd;
}

DrvPd *drv_context_new(Drv *drv)
{
    return drv_pd_new(drv, drv_uar_new(drv, 0));
}

uint32_t drv_xrcd_new(Drv *drv)
{
    return make(drv, QHCA_CMD_ALLOC_XRCD, NULL, 0);
}

uint32_t drv_ah_new(DrvPd *pd, struct qhca_av av)
{
    struct qhca_cmd_create_ah cmd = { .pd = pd->number, .av = av };

    return MAKE(pd->drv, CREATE_AH, &cmd);
}

uint32_t drv_dm_new(DrvPd *pd, uint32_t length)
{
    struct qhca_cmd_alloc_dm cmd = { .uar = pd->uar,
                                     .length = length,
                                     .log_align = pd->drv->page_shift };

    return MAKE(pd->drv, ALLOC_DM, &cmd);
}

uint32_t drv_mw_new(DrvPd *pd, unsigned type)
{
    struct qhca_cmd_alloc_mw cmd = { .pd = pd->number, .type = type };

    return MAKE(pd->drv, ALLOC_MW, &cmd);
}

struct qhca_cmd_create_mr drv_mr_cmd(DrvPd *pd, DrvBuf *buf, uint32_t access)
{
    return (struct qhca_cmd_create_mr){
        .kind = QHCA_MR_PAGES,
        .pd = pd->number,
        .access = access,
        .iova = DRV_IOVA + buf->offset,
        .length = buf->length,
        .pages = drv_buf_list(buf),
    };
}

struct qhca_cmd_create_mr drv_huge_mr_cmd(DrvPd *pd, uint64_t page,
                                          uint32_t pages)
{
    uint64_t block[QHCA_PAGES_PER_BLOCK + 1];
    struct qhca_cmd_create_mr cmd = {
        .kind = QHCA_MR_PAGES,
        .pd = pd->number,
        .access = DRV_ACCESS_ALL,
        .iova = DRV_IOVA,
        .length = (uint64_t)pages * DRV_PAGE,
        .pages = { .first_block = drv_mem_alloc(pd->drv, DRV_PAGE, DRV_PAGE),
                   .count = pages,
                   .page_shift = QHCA_MIN_PAGE_SHIFT },
    };

    for (unsigned i = 0; i < QHCA_PAGES_PER_BLOCK; i++) {
        block[i] = page;
    }
    block[QHCA_PAGES_PER_BLOCK] = cmd.pages.first_block;
    drv_mem_write(pd->drv, cmd.pages.first_block, block, sizeof(block));
    return cmd;
}

DrvMr *drv_mr_make(DrvPd *pd, const struct qhca_cmd_create_mr *cmd, DrvBuf *buf)
{
    DrvMr *mr = drv_own(pd->drv, sizeof(*mr));

    *mr = (DrvMr){ buf, MAKE(pd->drv, CREATE_MR, cmd), cmd->iova };
    return mr;
}

DrvMr *drv_mr_register(DrvPd *pd, DrvBuf *buf, uint32_t access)
{
    struct qhca_cmd_create_mr cmd = drv_mr_cmd(pd, buf, access);

    return drv_mr_make(pd, &cmd, buf);
}

DrvMr *drv_mr_new(DrvPd *pd, uint64_t length, uint32_t access)
{
    return drv_mr_register(pd, drv_buf_new(pd->drv, length, 0), access);
}

uint32_t drv_physical_mr_new(DrvPd *pd)
{
    struct qhca_cmd_create_mr cmd = { .kind = QHCA_MR_PHYSICAL,
                                      .pd = pd->number,
                                      .access = QHCA_ACCESS_LOCAL_WRITE };

    return MAKE(pd->drv, CREATE_MR, &cmd);
}

uint32_t drv_fast_mr_new(DrvPd *pd, uint32_t max_pages)
{
    struct qhca_cmd_create_mr cmd = { .kind = QHCA_MR_FAST,
                                      .pd = pd->number,
                                      .max_pages = max_pages };

    return MAKE(pd->drv, CREATE_MR, &cmd);
}

DrvMr *drv_on_demand_mr_new(DrvPd *pd, uint64_t length, uint32_t access)
{
    struct qhca_cmd_create_mr cmd = {
        .kind = QHCA_MR_ON_DEMAND,
        .pd = pd->number,
        .access = access,
        .iova = DRV_IOVA,
        .length = length,
        .pages.page_shift = pd->drv->page_shift,
    };

    return drv_mr_make(pd, &cmd, drv_buf_new(pd->drv, length, 0));
}

enum qhca_reason drv_map_pages(const DrvMr *mr, uint64_t iova, uint64_t length,
                               unsigned flags)
{
    const DrvBuf *buf = mr->buf;
    uint64_t first = (iova - mr->iova) >> buf->page_shift;
    uint64_t last = (iova - mr->iova + length - 1) >> buf->page_shift;
    uint64_t pages[QHCA_MAX_MAP_PAGES];
    struct qhca_cmd_map_pages cmd = {
        .key = mr->key,
        .count = last - first + 1,
        .iova = mr->iova + (first << buf->page_shift),
        .pages_addr = buf->drv->out_addr, /* free: MAP_PAGES has no output */
    };

    g_assert_true(last < buf->count && cmd.count <= G_N_ELEMENTS(pages));
    for (uint32_t i = 0; i < cmd.count; i++) {
        pages[i] = buf->pages[first + i] | flags;
    }
    drv_mem_write(buf->drv, cmd.pages_addr, pages, cmd.count * sizeof(*pages));
    return DRV_CMD(buf->drv, MAP_PAGES, &cmd);
}

enum qhca_reason drv_unmap_pages(const DrvMr *mr, uint64_t iova,
                                 uint64_t length)
{
    struct qhca_cmd_unmap_pages cmd = { .key = mr->key,
                                        .iova = iova,
                                        .length = length };

    return DRV_CMD(mr->buf->drv, UNMAP_PAGES, &cmd);
}

void drv_serve_fault(const DrvMr *mr, const struct qhca_event *event)
{
    bool responder = event->type == QHCA_EVENT_RESPONDER_PAGE_FAULT;
    bool write = event->fault_flags & QHCA_FAULT_WRITE;
    struct qhca_cmd_resume_qp cmd = { event->object,
                                      responder ? QHCA_RESUME_RESPONDER : 0 };

    g_assert_true(responder || event->type == QHCA_EVENT_REQUESTER_PAGE_FAULT);
    g_assert_cmphex(event->fault_key, ==, mr->key);
    DRV_OK(drv_map_pages(mr, event->fault_iova, event->fault_length,
                         QHCA_PAGE_PRESENT | (write ? QHCA_PAGE_WRITABLE : 0)));
    DRV_OK(DRV_CMD(mr->buf->drv, RESUME_QP, &cmd));
}

DrvCq *drv_cq_new(DrvPd *pd, unsigned log_entries)
{
    return drv_cq_new_with(pd, log_entries, 0);
}

DrvCq *drv_cq_new_with(DrvPd *pd, unsigned log_entries, uint32_t flags)
{
    struct qhca_cmd_create_cq cmd = { .uar = pd->uar,
                                      .eq = DRV_COMPLETION_EQ,
                                      .flags = flags };
    DrvCq *cq = drv_own(pd->drv, sizeof(*cq));

    cq->drv = pd->drv;
    cq->uar = pd->uar;
    cq->ring = drv_ring_new(pd->drv, log_entries, QHCA_CQE_LOG_STRIDE);
    cmd.ring = drv_ring_desc(&cq->ring);
    cq->number = MAKE(pd->drv, CREATE_CQ, &cmd);
    return cq;
}

/* A ring of another size, with the same indexes and record. */
static DrvRing successor(const DrvRing *old, unsigned log_entries)
{
    DrvRing ring = drv_ring_new(old->buf->drv, log_entries, old->log_stride);

    ring.index = old->index;
    for (size_t at = 0; at < sizeof(struct qhca_ring_record); at += 4) {
        drv_record_set(&ring, at, drv_record_get(old, at));
    }
    return ring;
}

static void copy_slot(const DrvRing *to, const DrvRing *from, uint32_t index)
{
    uint8_t slot[DRV_MAX_WQE];
    size_t stride = 1U << from->log_stride;

    drv_buf_read(from->buf, drv_ring_slot(from, index), slot, stride);
    drv_buf_write(to->buf, drv_ring_slot(to, index), slot, stride);
}

static enum qhca_reason resize(unsigned opcode, uint32_t number,
                               const DrvRing *ring)
{
    struct qhca_cmd_resize cmd = { .number = number,
                                   .ring = drv_ring_desc(ring) };

    return drv_cmd(ring->buf->drv, opcode, &cmd, sizeof(cmd), NULL, 0);
}

enum qhca_reason drv_cq_resize(DrvCq *cq, unsigned log_entries)
{
    DrvRing ring = successor(&cq->ring, log_entries);
    enum qhca_reason reason = resize(QHCA_CMD_RESIZE_CQ, cq->number, &ring);
    struct qhca_cqe cqe;

    if (reason == QHCA_OK) {
        while (drv_ring_pop(&cq->ring, &cqe)) {
            copy_slot(&ring, &cq->ring, cq->ring.index - 1);
        }
        cq->ring = ring;
    }
    return reason;
}

DrvSrq *drv_srq_new(DrvPd *pd, unsigned log_entries, uint32_t xrcd, DrvCq *cq)
{
    struct qhca_cmd_create_srq cmd = { .pd = pd->number, .xrcd = xrcd };
    DrvSrq *srq = drv_own(pd->drv, sizeof(*srq));

    if (cq) {
        cmd.cq = cq->number;
        cmd.handle = ++pd->drv->next_handle;
    }
    srq->pd = pd;
    srq->handle = cmd.handle;
    srq->ring = drv_ring_new(pd->drv, log_entries, QHCA_MAX_RQ_LOG_STRIDE);
    cmd.ring = drv_ring_desc(&srq->ring);
    srq->number = MAKE(pd->drv, CREATE_SRQ, &cmd);
    return srq;
}

enum qhca_reason drv_srq_resize(DrvSrq *srq, unsigned log_entries)
{
    DrvRing ring = successor(&srq->ring, log_entries);
    enum qhca_reason reason;

    for (uint32_t i = drv_record_get(&ring, DRV_RECORD(fetched));
         i != ring.index; i++) {
        copy_slot(&ring, &srq->ring, i);
    }
    reason = resize(QHCA_CMD_RESIZE_SRQ, srq->number, &ring);
    if (reason == QHCA_OK) {
        srq->ring = ring;
    }
    return reason;
}

static unsigned or_default(unsigned value, unsigned fallback)
{
    return value ? value : fallback;
}

DrvQp *drv_qp_prepare(DrvPd *pd, DrvQpInit init, struct qhca_cmd_create_qp *cmd)
{
    unsigned log_entries = or_default(init.log_entries, DEFAULT_LOG_ENTRIES);
    Drv *drv = pd->drv;
    DrvQp *qp = drv_own(drv, sizeof(*qp));

    *qp = (DrvQp){ .drv = drv,
                   .pd = pd,
                   .srq = init.srq,
                   .type = or_default(init.type, QHCA_QP_RC) };
    *cmd = (struct qhca_cmd_create_qp){
        .type = qp->type, .flags = init.flags, .uar = pd->uar, .xrcd = init.xrcd
    };
    if (qp->type == QHCA_QP_XRC_TARGET) {
        return qp;
    }
    if (qp->type == QHCA_QP_GSI) {
        cmd->flags |= QHCA_QUEUE_PRIVILEGED;
    }
    cmd->pd = pd->number;
    cmd->handle = qp->handle = ++drv->next_handle;
    qp->send_cq = init.send_cq ? init.send_cq : drv_cq_new(pd, log_entries);
    qp->sq =
        drv_ring_new(drv, log_entries,
                     or_default(init.sq_log_stride, QHCA_MAX_SQ_LOG_STRIDE));
    cmd->send_cq = qp->send_cq->number;
    cmd->sq = drv_ring_desc(&qp->sq);
    if (qp->type == QHCA_QP_XRC_INITIATOR) {
        return qp;
    }
    qp->recv_cq = init.recv_cq ? init.recv_cq : drv_cq_new(pd, log_entries);
    cmd->recv_cq = qp->recv_cq->number;
    if (init.srq) {
        cmd->srq = init.srq->number;
    } else {
        qp->rq = drv_ring_new(
            drv, log_entries,
            or_default(init.rq_log_stride, QHCA_MAX_RQ_LOG_STRIDE));
        cmd->rq = drv_ring_desc(&qp->rq);
    }
    return qp;
}

DrvQp *drv_qp_new(DrvPd *pd, DrvQpInit init)
{
    struct qhca_cmd_create_qp cmd;
    DrvQp *qp = drv_qp_prepare(pd, init, &cmd);

    qp->number = MAKE(pd->drv, CREATE_QP, &cmd);
    return qp;
}

DrvQp *drv_work_queue_new(DrvPd *pd, uint32_t flags)
{
    DrvCq *cq = drv_cq_new(pd, DEFAULT_LOG_ENTRIES);
    DrvQpInit init = {
        .type = QHCA_QP_RAW_PACKET, .flags = flags, .send_cq = cq, .recv_cq = cq
    };
    struct qhca_cmd_create_qp cmd;
    DrvQp *qp = drv_qp_prepare(pd, init, &cmd);

    cmd.send_cq = 0;
    cmd.sq = (struct qhca_ring_desc){ 0 };
    qp->send_cq = NULL;
    qp->number = MAKE(pd->drv, CREATE_QP, &cmd);
    DRV_OK(drv_qp_move(qp, QHCA_QPS_INIT));
    DRV_OK(drv_qp_move(qp, QHCA_QPS_RTR));
    return qp;
}

struct qhca_cmd_create_rq_table drv_rq_table_cmd(DrvQp *const *qps,
                                                 unsigned count)
{
    struct qhca_cmd_create_rq_table cmd = { qps[0]->pd->uar, count };

    for (unsigned i = 0; i < count; i++) {
        cmd.qpns[i] = qps[i]->number;
    }
    return cmd;
}

uint32_t drv_rq_table_new(DrvQp *const *qps, unsigned count)
{
    struct qhca_cmd_create_rq_table cmd = drv_rq_table_cmd(qps, count);

    return MAKE(qps[0]->drv, CREATE_RQ_TABLE, &cmd);
}

uint32_t drv_flow_new(Drv *drv, struct qhca_cmd_create_flow cmd)
{
    return MAKE(drv, CREATE_FLOW, &cmd);
}
