/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands for domains, memory, EQs, CQs and SRQs. */
#include "draft.h"

#define MKC(field) \
    FIELD_AT(MLX5_OFFSET(create_mkey_in, memory_key_mkey_entry), mkc, field)
#define EQC(field) \
    FIELD_AT(MLX5_OFFSET(create_eq_in, eq_context_entry), eqc, field)
#define CQC(field) FIELD_AT(MLX5_OFFSET(create_cq_in, cq_context), cqc, field)
#define XRC(field)                                                            \
    FIELD_AT(MLX5_OFFSET(create_xrc_srq_in, xrc_srq_context_entry), xrc_srqc, \
             field)
#define RMPC(field) FIELD_AT(MLX5_OFFSET(create_rmp_in, ctx), rmpc, field)

static MlxCmd *alloc_pd(MlxDraft *draft)
{
    DrvPd *pd = drv_own(draft->drv, sizeof(*pd));

    *pd = (DrvPd){ draft->drv, draft->object->number };
    draft->made = (Object){ 0, pd->uar, .pd = pd };
    return mlx_cmd(draft->drv, draft->opcode, 0, 0);
}

static uint64_t dm_address(const MlxDraft *draft)
{
    return DM_ADDRESS + (uint64_t)draft->choice[1] % 20 * DRV_PAGE;
}

static MlxCmd *create_key(MlxDraft *draft)
{
    uint32_t access = choose_access(draft->choice[2]) ^ QHCA_ACCESS_LOCAL_WRITE;
    DrvMr *mr = drv_own(draft->drv, sizeof(*mr));
    DrvPd *pd = draft->object->pd;
    MlxCmd *cmd;

    *mr = (DrvMr){ drv_buf_new(draft->drv, REGION_BYTES, REGION_OFFSET), 0,
                   DRV_IOVA + REGION_OFFSET };
    draft->made = (Object){ 0, pd->uar, .mr = mr, .length = REGION_BYTES };
    switch (draft->choice[0] % 7) {
    case 0:
        cmd = mlx_filled_key_cmd(pd, mr->buf, access);
        mlx_misplace(draft, cmd, MLX5_BYTES(create_mkey_in), draft->choice[3]);
        return cmd;
    case 1:
        return mlx_free_key_cmd(pd, mr->buf->count);
    case 2:
        mr->iova = mr->buf->pages[1];
        return mlx_physical_key_cmd(pd, access);
    case 3:
    case 4:
        return mlx_window_cmd(pd, draft->choice[0] % 7 - 2);
    case 5:
        return mlx_indirect_key_cmd(pd, MLX5_MKC_ACCESS_MODE_KSM, 4);
    default:
        mr->iova = 0;
        return mlx_dm_key_cmd(pd, dm_address(draft) + draft->choice[3], 2048,
                              access);
    }
}

static MlxCmd *destroy_key(MlxDraft *draft)
{
    return mlx_cmd_for(draft->drv, draft->opcode,
                       draft->object->number >> QHCA_KEY_TAG_BITS, 0, 0);
}

static MlxCmd *alloc_dm(MlxDraft *draft)
{
    return mlx_dm_alloc_cmd(draft->drv, dm_address(draft) + DRV_PAGE,
                            choose_length(draft->choice[0], 60 << 10));
}

static MlxCmd *free_dm(MlxDraft *draft)
{
    return mlx_dm_free_cmd(draft->drv, dm_address(draft));
}

static MlxCmd *create_eq(MlxDraft *draft)
{
    static const uint64_t types[] = {
        0,
        1U << MLX5_EVENT_TYPE_CMD,
        1U << MLX5_EVENT_TYPE_PAGE_FAULT,
        1U << MLX5_EVENT_TYPE_PORT_CHANGE | 1U << MLX5_EVENT_TYPE_CQ_ERROR,
        UINT64_MAX,
    };
    MlxEq *eq = drv_own(draft->drv, sizeof(*eq));
    MlxCmd *cmd = mlx_eq_prepare(draft->drv, PICK(types, draft->choice[0]),
                                 MLX_COMPLETION_VECTOR, eq);

    draft->made = (Object){ 0, eq->uar, .other = eq };
    mlx_misplace(draft, cmd, MLX5_BYTES(create_eq_in), draft->choice[3]);
    return cmd;
}

static MlxCmd *create_cq(MlxDraft *draft)
{
    DrvCq *cq = drv_own(draft->drv, sizeof(*cq));
    MlxCmd *cmd = mlx_cq_prepare(draft->object->pd, (draft->choice[0] + 2) % 8,
                                 6 + draft->choice[1] % 2, cq);

    MLX5_SET(cqc, MLX5_AT(create_cq_in, cmd->in, cq_context), oi,
             draft->choice[2]);
    draft->made = (Object){ 0, cq->uar, .cq = cq };
    mlx_misplace(draft, cmd, MLX5_BYTES(create_cq_in), draft->choice[3]);
    return cmd;
}

/* MODIFY_CQ has its context and pages where CREATE_CQ has. */
static MlxCmd *resize_cq(MlxDraft *draft)
{
    DrvRing *old = &draft->object->cq->ring;
    DrvCq cq;
    MlxCmd *cmd =
        mlx_cq_prepare(SIDE_PICK(draft->side, PD, PD_USER)->pd,
                       (draft->choice[0] + 6) % 8, old->log_stride, &cq);

    MLX5_SET(nop_in, cmd->in, opcode, draft->opcode);
    MLX5_SET(nop_in, cmd->in, op_mod, MLX5_CQ_OPMOD_RESIZE);
    MLX5_SET(dealloc_pd_in, cmd->in, pd, draft->object->number);
    mlx_misplace(draft, cmd, MLX5_BYTES(create_cq_in), draft->choice[3]);
    draft->resized = old;
    draft->ring = cq.ring;
    draft->ring.record = old->record;
    draft->ring.index = old->index + 1;
    return cmd;
}

static MlxCmd *moderate_cq(MlxDraft *draft)
{
    MlxCmd *cmd = mlx_draft_cmd(draft, MLX5_BYTES(modify_cq_in), 0);
    uint8_t *cqc = MLX5_AT(modify_cq_in, cmd->in, cq_context);

    MLX5_SET(modify_cq_in, cmd->in, modify_field_select_resize_field_select,
             MLX5_CQ_MODIFY_PERIOD | MLX5_CQ_MODIFY_COUNT);
    MLX5_SET(cqc, cqc, cq_max_count, draft->choice[0] ^ 3);
    MLX5_SET(cqc, cqc, cq_period, draft->choice[1] ^ 1);
    return cmd;
}

static MlxCmd *create_srq(MlxDraft *draft)
{
    bool xrc = draft->opcode == MLX5_CMD_OP_CREATE_XRC_SRQ;
    DrvSrq *srq = drv_own(draft->drv, sizeof(*srq));
    MlxCmd *cmd =
        mlx_srq_prepare(draft->object->pd, draft->choice[0] % 4,
                        CHOSEN(draft, QHCA_OBJECT_XRCD, 1)->number,
                        xrc ? CHOSEN(draft, QHCA_OBJECT_CQ, 2)->cq : NULL, srq);

    draft->made = (Object){ 0, srq->pd->uar, .srq = srq };
    mlx_misplace(draft, cmd, MLX5_BYTES(create_rmp_in), draft->choice[3]);
    return cmd;
}

static MlxCmd *arm_rmp(MlxDraft *draft)
{
    MlxCmd *cmd = mlx_draft_cmd(draft, MLX5_BYTES(modify_rmp_in), 0);
    uint8_t *rmpc = MLX5_AT(modify_rmp_in, cmd->in, ctx);

    MLX5_SET64(modify_rmp_in, cmd->in, bitmask, 1);
    MLX5_SET(rmpc, rmpc, state, MLX5_RMPC_STATE_RDY);
    MLX5_SET(wq, MLX5_AT(rmpc, rmpc, wq), lwm, draft->choice[0] ^ 2);
    return cmd;
}

static MlxCmd *arm_xrc_srq(MlxDraft *draft)
{
    MlxCmd *cmd = mlx_draft_cmd(draft, 0, 0);

    MLX5_SET(arm_xrc_srq_in, cmd->in, lwm, draft->choice[0] ^ 2);
    return cmd;
}

static const MlxField key_fields[] = {
    MKC(free),
    MKC(access_mode_4_2),
    MKC(access_mode_1_0),
    MKC(umr_en),
    MKC(lw),
    MKC(length64),
    MKC(bsf_en),
    MKC(pd),
    MKC(start_addr),
    MKC(len),
    MKC(translations_octword_size),
    MKC(log_page_size),
    { NULL },
};

static const MlxField cq_fields[] = {
    CQC(cqe_sz),
    CQC(cq_period_mode),
    CQC(cqe_comp_en),
    CQC(page_offset),
    CQC(log_cq_size),
    CQC(uar_page),
    CQC(cq_period),
    CQC(c_eqn_or_apu_element),
    CQC(log_page_size),
    CQC(dbr_addr),
    OP_MOD,
    FIELD(modify_cq_in, modify_field_select_resize_field_select),
    { NULL },
};

static const MlxField xrc_srq_fields[] = {
    XRC(log_xrc_srq_size),
    XRC(wq_signature),
    XRC(log_rq_stride),
    XRC(xrcd),
    XRC(page_offset),
    XRC(cqn),
    XRC(log_page_size),
    XRC(user_index),
    XRC(pd),
    XRC(lwm),
    XRC(db_record_addr_h),
    { NULL },
};

const MlxForm mlx_queue_forms[] = {
    { MLX5_CMD_OP_ALLOC_UAR, .makes = OF_KIND(UAR) },
    { MLX5_CMD_OP_DEALLOC_UAR, OF_KIND(UAR) },
    { MLX5_CMD_OP_ALLOC_PD, OF_KIND(UAR), alloc_pd, NULL, OF_KIND(PD) },
    { MLX5_CMD_OP_DEALLOC_PD, OF_KIND(PD) },
    { MLX5_CMD_OP_ALLOC_XRCD, .makes = OF_KIND(XRCD) },
    { MLX5_CMD_OP_DEALLOC_XRCD, OF_KIND(XRCD) },
    { MLX5_CMD_OP_CREATE_MKEY, OF_KIND(PD), create_key, key_fields,
      OF_KIND(MR) },
    { MLX5_CMD_OP_DESTROY_MKEY, OF_KIND(MR), destroy_key },
    { MLX5_CMD_OP_ALLOC_MEMIC, 0, alloc_dm,
      FIELDS(FIELD(alloc_memic_in, log_memic_addr_alignment),
             FIELD(alloc_memic_in, range_start_addr),
             FIELD(alloc_memic_in, range_size),
             FIELD(alloc_memic_in, memic_size)) },
    { MLX5_CMD_OP_DEALLOC_MEMIC, 0, free_dm,
      FIELDS(FIELD(dealloc_memic_in, memic_start_addr)) },
    { MLX5_CMD_OP_CREATE_EQ, 0, create_eq,
      FIELDS(EQC(page_offset), EQC(log_eq_size), EQC(uar_page), EQC(intr),
             EQC(log_page_size)),
      OF(POOL_EQ) },
    { MLX5_CMD_OP_DESTROY_EQ, OF(POOL_EQ), NULL,
      FIELDS(FIELD(destroy_eq_in, eq_number)) },
    { MLX5_CMD_OP_CREATE_CQ, OF_KIND(PD), create_cq, cq_fields, OF_KIND(CQ) },
    { MLX5_CMD_OP_MODIFY_CQ, OF_KIND(CQ), resize_cq, cq_fields },
    { MLX5_CMD_OP_MODIFY_CQ, OF_KIND(CQ), moderate_cq, cq_fields },
    { MLX5_CMD_OP_QUERY_CQ, OF_KIND(CQ) },
    { MLX5_CMD_OP_DESTROY_CQ, OF_KIND(CQ) },
    { MLX5_CMD_OP_CREATE_RMP, OF_KIND(PD), create_srq,
      FIELDS(WQ_FIELDS, WQ(lwm)), OF_KIND(SRQ) },
    { MLX5_CMD_OP_MODIFY_RMP, OF_KIND(SRQ), arm_rmp,
      FIELDS(FIELD(modify_rmp_in, bitmask), RMPC(state), WQ(lwm)) },
    { MLX5_CMD_OP_QUERY_RMP, OF_KIND(SRQ) },
    { MLX5_CMD_OP_DESTROY_RMP, OF_KIND(SRQ) },
    { MLX5_CMD_OP_CREATE_XRC_SRQ, OF_KIND(PD), create_srq, xrc_srq_fields,
      OF_KIND(SRQ) },
    { MLX5_CMD_OP_ARM_XRC_SRQ, OF_KIND(SRQ), arm_xrc_srq },
    { MLX5_CMD_OP_QUERY_XRC_SRQ, OF_KIND(SRQ) },
    { MLX5_CMD_OP_DESTROY_XRC_SRQ, OF_KIND(SRQ) },
    { 0 },
};
