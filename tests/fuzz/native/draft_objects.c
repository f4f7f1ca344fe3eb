/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The inputs of the commands for RDMA objects. */
#include "draft.h"

#define OBJECT(draft, KIND) SIDE_PICK((draft)->side, KIND, (draft)->object)
#define CHOSEN(draft, KIND, n) \
    SIDE_PICK((draft)->side, KIND, (draft)->choice[n])

static void *own(Draft *draft, size_t size)
{
    return drv_own(draft->side->drv, size);
}

/* The card may be told of another page than the driver uses. */
static void misplace(Draft *draft, DrvBuf *buf, uint8_t choice)
{
    uint32_t index = choice / 32 % buf->count;
    uint64_t page = side_address(draft->side, choice, buf->pages[index]);

    drv_mem_write(buf->drv,
                  drv_buf_list(buf).first_block + index * sizeof(page), &page,
                  sizeof(page));
}

static DrvRing new_ring(Draft *draft, unsigned log_stride)
{
    DrvRing ring =
        drv_ring_new(draft->side->drv, (draft->choice[3] + 3) % 7, log_stride);

    misplace(draft, ring.buf, draft->choice[4]);
    return ring;
}

static void create_mr(Draft *draft, bool replace)
{
    Side *side = draft->side;
    const Object *pd = CHOSEN(draft, PD, 1);
    uint32_t length = choose_length(draft->choice[3], REGION_BYTES);
    DrvMr *mr = own(draft, sizeof(*mr));
    struct qhca_cmd_create_mr cmd;

    mr->buf = drv_buf_new(side->drv, CLAMP(length, 1, 3 * DRV_PAGE),
                          draft->choice[3] / 128 * (DRV_PAGE - 1));
    misplace(draft, mr->buf, draft->choice[4]);
    cmd = drv_mr_cmd(pd->pd, mr->buf,
                     choose_access(draft->choice[2]) ^ QHCA_ACCESS_LOCAL_WRITE);
    cmd.kind = QHCA_MR_PAGES + draft->choice[0] % 5;
    cmd.length = length;
    cmd.pages.count = length ? cmd.pages.count : 0;
    cmd.max_pages = mr->buf->count;
    cmd.dm = SIDE_PICK(side, DM, 255)->number;
    if (draft->variant == VARIANT_GLOBAL_RKEY) {
        cmd.kind = QHCA_MR_PHYSICAL;
        cmd.access &= QHCA_ACCESS_LOCAL_WRITE | DRV_ACCESS_REMOTE;
    } else if (cmd.kind == QHCA_MR_PHYSICAL) {
        cmd.access &= ~DRV_ACCESS_REMOTE;
    }
    if (draft->variant == VARIANT_LONG_LIST) {
        /* More blocks than the card copies in one slice. */
        cmd = drv_huge_mr_cmd(pd->pd, mr->buf->pages[0],
                              (129 + draft->choice[3] % 128) *
                                  QHCA_PAGES_PER_BLOCK);
    }
    mr->iova = cmd.kind == QHCA_MR_PHYSICAL ? mr->buf->pages[0] : cmd.iova;
    if (replace) {
        cmd.old_key = OBJECT(draft, MR)->number;
        cmd.flags = draft->choice[0] / 5 % 2;
    }
    if (cmd.flags & QHCA_MR_KEEP_BACKING) {
        draft_makes(draft, QHCA_OBJECT_MR, *OBJECT(draft, MR));
    } else {
        draft_makes(draft, QHCA_OBJECT_MR,
                    (Object){ 0, pd->uar, .mr = mr, .length = length });
    }
    draft_input(draft, &cmd, sizeof(cmd));
}

static void change_pages(Draft *draft)
{
    Side *side = draft->side;
    uint32_t key = SIDE_PICK(side, MR, draft->object + KEY_ON_DEMAND)->number;
    uint64_t iova = DRV_IOVA + draft->choice[0] % 4 * DRV_PAGE;
    uint32_t count = 1 + draft->choice[1] % 3;
    uint64_t pages[3];

    if (draft->opcode == QHCA_CMD_UNMAP_PAGES) {
        DRAFT(draft, cmd_unmap_pages, key, 0, iova,
              choose_length(draft->choice[1], REGION_BYTES));
        return;
    }
    for (uint32_t i = 0; i < count; i++) {
        pages[i] = side_address(side, draft->choice[4],
                                drv_mem_alloc(side->drv, DRV_PAGE, DRV_PAGE)) |
                   ((draft->choice[2] + 3) & 7);
    }
    DRAFT(draft, cmd_map_pages, key, count, iova,
          side_store(side, pages, count * sizeof(*pages)));
}

static void create_cq(Draft *draft)
{
    DrvCq *cq = own(draft, sizeof(*cq));

    *cq = (DrvCq){ draft->side->drv, OBJECT(draft, UAR)->number,
                   .ring = new_ring(draft, QHCA_CQE_LOG_STRIDE) };
    draft_makes(draft, QHCA_OBJECT_CQ, (Object){ 0, cq->uar, .cq = cq });
    DRAFT(draft, cmd_create_cq, cq->uar, DRV_COMPLETION_EQ ^ draft->choice[0],
          drv_ring_desc(&cq->ring), QHCA_CQ_IGNORE_OVERRUN);
    if (draft->variant != VARIANT_IGNORE_OVERRUN) {
        draft->length = offsetof(struct qhca_cmd_create_cq, flags);
    }
}

static void resize(Draft *draft, uint32_t number, DrvRing *ring)
{
    draft->resized = ring;
    draft->ring = new_ring(draft, ring->log_stride);
    draft->ring.index = ring->index;
    drv_record_set(&draft->ring, DRV_RECORD(producer), ring->index);
    drv_record_set(&draft->ring, DRV_RECORD(consumer), ring->index);
    DRAFT(draft, cmd_resize, number, 0, drv_ring_desc(&draft->ring));
}

static void create_srq(Draft *draft)
{
    const Object *pd = OBJECT(draft, PD);
    DrvSrq *srq = own(draft, sizeof(*srq));
    bool xrc = draft->choice[0] & 2;

    srq->ring =
        new_ring(draft, QHCA_MIN_RQ_LOG_STRIDE + draft->choice[0] / 4 % 5);
    draft_makes(draft, QHCA_OBJECT_SRQ, (Object){ 0, pd->uar, .srq = srq });
    DRAFT(draft, cmd_create_srq, pd->number, draft->choice[0] & 1,
          xrc ? CHOSEN(draft, XRCD, 1)->number : 0,
          xrc ? CHOSEN(draft, CQ, 2)->number : 0, xrc, 0,
          drv_ring_desc(&srq->ring));
}

static void create_qp(Draft *draft)
{
    const Object *pd = OBJECT(draft, PD);
    DrvQpInit init = {
        .type = QHCA_QP_RC + draft->choice[0] % 6,
        .flags = draft->choice[0] / 6 % 4,
        .send_cq = CHOSEN(draft, CQ, 1)->cq,
        .recv_cq = CHOSEN(draft, CQ, 1)->cq,
        .srq = draft->choice[2] ? CHOSEN(draft, SRQ, 2)->srq : NULL,
        .log_entries = 1 + draft->choice[3] % 4,
        .sq_log_stride = 10 - draft->choice[3] / 4 % 5,
    };
    struct qhca_cmd_create_qp cmd;
    DrvQp *qp;

    if (init.type == QHCA_QP_XRC_TARGET) {
        init.xrcd = CHOSEN(draft, XRCD, 2)->number;
    }
    qp = drv_qp_prepare(pd->pd, init, &cmd);
    if (qp->sq.buf) {
        misplace(draft,
                 qp->rq.buf && draft->choice[4] & 16 ? qp->rq.buf : qp->sq.buf,
                 draft->choice[4] & ~16);
    }
    draft_makes(draft, QHCA_OBJECT_QP, (Object){ 0, pd->uar, .qp = qp });
    draft_input(draft, &cmd, sizeof(cmd));
}

static void modify_qp(Draft *draft)
{
    static const uint32_t extras[] = {
        0,
        QHCA_QP_ATTR_ACCESS,
        QHCA_QP_ATTR_NOTIFY_DRAINED,
        QHCA_QP_ATTR_AV,
        QHCA_QP_ATTR_QKEY,
        QHCA_QP_ATTR_MIN_RNR_TIMER,
        QHCA_QP_ATTR_TIMEOUT | QHCA_QP_ATTR_RETRY_COUNT,
        QHCA_QP_ATTR_MAX_RD_ATOMIC | QHCA_QP_ATTR_MAX_DEST_RD_ATOMIC,
    };
    const Object *qp = OBJECT(draft, QP);
    Side *far = draft->choice[3] / 8 % 2 ? draft->side : draft->side->peer;
    struct qhca_qp_attr attr = drv_default_attr();

    attr.qpn = qp->number;
    attr.state = draft->choice[0] % 8;
    attr.mask = QHCA_QP_ATTR_STATE;
    /* The upper choices are moves within a state, or back from SQD and SQE. */
    if (attr.state >= QHCA_QPS_INIT && attr.state <= QHCA_QPS_RTS &&
        draft->choice[0] / 8 % 2 == 0) {
        attr.mask = drv_required_mask(qp->qp->type, attr.state);
    }
    attr.mask ^= PICK(extras, draft->choice[1]);
    attr.access = choose_access(draft->choice[4]);
    attr.dest_qpn =
        SIDE_PICK(far, QP, draft->object + draft->choice[2])->number;
    attr.av = world_av(far->index + 1, (qp->gid + draft->choice[3]) % 8);
    attr.path_mtu = 256 << (draft->choice[4] + 2) % 5;
    attr.rq_psn = attr.sq_psn = ROCE_PSN_MASK - 2;
    if (attr.state == QHCA_QPS_RESET && qp->uar != BYSTANDER_UAR) {
        qp->qp->sq.index = qp->qp->sq.first_index;
        qp->qp->rq.index = qp->qp->rq.first_index;
    }
    draft_input(draft, &attr, sizeof(attr));
}

static void change_membership(Draft *draft)
{
    struct qhca_cmd_mcast cmd = {
        SIDE_PICK(draft->side, QP, draft->object + QP_UD)->number,
        draft->choice[1] % 2 * QHCA_GID_MACSEC, draft->choice[1] / 2 % 4
    };

    world_group(draft->choice[0], cmd.group);
    draft_input(draft, &cmd, sizeof(cmd));
}

static bool name_object(Draft *draft)
{
    static const uint8_t targets[][2] = {
        { QHCA_CMD_FREE_UAR, QHCA_OBJECT_UAR },
        { QHCA_CMD_ALLOC_PD, QHCA_OBJECT_UAR },
        { QHCA_CMD_FREE_PD, QHCA_OBJECT_PD },
        { QHCA_CMD_FREE_XRCD, QHCA_OBJECT_XRCD },
        { QHCA_CMD_DESTROY_AH, QHCA_OBJECT_AH },
        { QHCA_CMD_FREE_DM, QHCA_OBJECT_DM },
        { QHCA_CMD_DESTROY_MR, QHCA_OBJECT_MR },
        { QHCA_CMD_FREE_MW, QHCA_OBJECT_MR },
        { QHCA_CMD_DESTROY_CQ, QHCA_OBJECT_CQ },
        { QHCA_CMD_QUERY_SRQ, QHCA_OBJECT_SRQ },
        { QHCA_CMD_DESTROY_SRQ, QHCA_OBJECT_SRQ },
        { QHCA_CMD_QUERY_QP, QHCA_OBJECT_QP },
        { QHCA_CMD_DESTROY_QP, QHCA_OBJECT_QP },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(targets); i++) {
        if (targets[i][0] == draft->opcode) {
            DRAFT(draft, cmd_object,
                  side_pick(draft->side, targets[i][1], draft->object)->number);
            return true;
        }
    }
    return false;
}

static bool draft_domain_command(Draft *draft)
{
    DrvPd *pd;

    switch (draft->opcode) {
    case QHCA_CMD_ALLOC_UAR:
        DRAFT(draft, cmd_alloc_uar, draft->choice[0] % 4);
        draft_makes(draft, QHCA_OBJECT_UAR, (Object){ 0 });
        return true;
    case QHCA_CMD_ALLOC_PD:
        pd = own(draft, sizeof(*pd));
        *pd = (DrvPd){ draft->side->drv, OBJECT(draft, UAR)->number };
        draft_makes(draft, QHCA_OBJECT_PD, (Object){ 0, pd->uar, .pd = pd });
        return name_object(draft);
    case QHCA_CMD_ALLOC_XRCD:
        draft_makes(draft, QHCA_OBJECT_XRCD, (Object){ 0 });
        return true;
    case QHCA_CMD_CREATE_AH:
        DRAFT(draft, cmd_create_ah, OBJECT(draft, PD)->number, 0,
              world_av(1 + draft->choice[1] % 3, draft->choice[0] % 8));
        draft_makes(draft, QHCA_OBJECT_AH, (Object){ 0 });
        return true;
    case QHCA_CMD_ALLOC_DM:
        DRAFT(draft, cmd_alloc_dm, OBJECT(draft, UAR)->number,
              choose_length(draft->choice[0], 60 << 10),
              QHCA_MIN_PAGE_SHIFT + draft->choice[1] % 8);
        draft_makes(draft, QHCA_OBJECT_DM, (Object){ 0 });
        return true;
    case QHCA_CMD_ALLOC_MW:
        DRAFT(draft, cmd_alloc_mw, OBJECT(draft, PD)->number,
              1 + draft->choice[0] % 3);
        draft_makes(draft, QHCA_OBJECT_MR,
                    *SIDE_PICK(draft->side, MR, KEY_WINDOW_1));
        return true;
    default:
        return name_object(draft);
    }
}

bool draft_object_command(Draft *draft)
{
    switch (draft->opcode) {
    case QHCA_CMD_CREATE_EQ:
        draft->ring = new_ring(draft, QHCA_EVENT_LOG_STRIDE);
        DRAFT(draft, cmd_create_eq, (draft->object + 2) % 16, 0,
              drv_ring_desc(&draft->ring));
        break;
    case QHCA_CMD_CREATE_MR:
    case QHCA_CMD_REPLACE_MR:
        create_mr(draft, draft->opcode == QHCA_CMD_REPLACE_MR);
        break;
    case QHCA_CMD_MAP_PAGES:
    case QHCA_CMD_UNMAP_PAGES:
        change_pages(draft);
        break;
    case QHCA_CMD_CREATE_CQ:
        create_cq(draft);
        break;
    case QHCA_CMD_RESIZE_CQ:
        resize(draft, OBJECT(draft, CQ)->number, &OBJECT(draft, CQ)->cq->ring);
        break;
    case QHCA_CMD_MODERATE_CQ:
        DRAFT(draft, cmd_moderate_cq, OBJECT(draft, CQ)->number,
              draft->choice[0] ^ 3,
              (draft->choice[1] ^ 1) << draft->choice[2] % 9);
        break;
    case QHCA_CMD_CREATE_SRQ:
        create_srq(draft);
        break;
    case QHCA_CMD_ARM_SRQ:
        DRAFT(draft, cmd_srq_limit, OBJECT(draft, SRQ)->number,
              draft->choice[0] ^ 2);
        break;
    case QHCA_CMD_RESIZE_SRQ:
        resize(draft, OBJECT(draft, SRQ)->number,
               &OBJECT(draft, SRQ)->srq->ring);
        break;
    case QHCA_CMD_CREATE_QP:
        create_qp(draft);
        break;
    case QHCA_CMD_MODIFY_QP:
        modify_qp(draft);
        break;
    case QHCA_CMD_RESUME_QP:
        DRAFT(draft, cmd_resume_qp, OBJECT(draft, QP)->number,
              draft->choice[0] % 8);
        break;
    case QHCA_CMD_ATTACH_MCAST:
    case QHCA_CMD_DETACH_MCAST:
        change_membership(draft);
        break;
    default:
        return draft_domain_command(draft);
    }
    return true;
}
