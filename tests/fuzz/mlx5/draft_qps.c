/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands for queue pairs. */
#include "draft.h"

#define QPC_OFFSET MLX5_OFFSET(create_qp_in, qpc)
#define QPC(field) FIELD_AT(QPC_OFFSET, qpc, field)
#define PATH(field) \
    FIELD_AT(QPC_OFFSET + MLX5_OFFSET(qpc, primary_address_path), ads, field)

static MlxCmd *create_qp(MlxDraft *draft)
{
    DrvQp *qp = drv_own(draft->drv, sizeof(*qp));
    DrvCq *cq = CHOSEN(draft, QHCA_OBJECT_CQ, 1)->cq;
    DrvQpInit init = {
        .type = QHCA_QP_RC + draft->choice[0] % 7,
        .send_cq = cq,
        .recv_cq = cq,
        .srq = draft->choice[2] ? CHOSEN(draft, QHCA_OBJECT_SRQ, 2)->srq : NULL,
        .xrcd = CHOSEN(draft, QHCA_OBJECT_XRCD, 2)->number,
        .log_entries = 1 + draft->choice[0] / 7 % 3,
        .sq_log_stride = 9 - draft->choice[0] / 21 % 4,
        .rq_log_stride = 6,
    };
    MlxCmd *cmd;

    if (side_owner(draft->side, draft->object) == OWNER_KERNEL) {
        init.flags = QHCA_QUEUE_PRIVILEGED;
    }
    cmd = mlx_qp_prepare(draft->object->pd, init, qp);
    draft->made = (Object){ 0, qp->pd->uar, .qp = qp };
    mlx_misplace(draft, cmd, MLX5_BYTES(create_qp_in), draft->choice[3]);
    return cmd;
}

static MlxCmd *modify_qp(MlxDraft *draft)
{
    static const uint32_t options[] = {
        MLX5_QP_OPTPAR_RRE | MLX5_QP_OPTPAR_RWE | MLX5_QP_OPTPAR_RAE,
        0,
        MLX5_QP_OPTPAR_RWE,
        MLX5_QP_OPTPAR_Q_KEY | MLX5_QP_OPTPAR_RNR_TIMEOUT,
        MLX5_QP_OPTPAR_PKEY_INDEX | MLX5_QP_OPTPAR_PM_STATE |
            MLX5_QP_OPTPAR_PRI_PORT,
        MLX5_QP_OPTPAR_COUNTER_SET_ID,
    };
    const Object *qp = draft->object;
    Side *far = draft->choice[3] / 8 % 2 ? draft->side : draft->side->peer;
    const Object *first = draft->side->pools[QHCA_OBJECT_QP].at;
    struct qhca_qp_attr attr = drv_default_attr();
    MlxCmd *cmd;

    attr.access = choose_access(draft->choice[0]);
    attr.dest_qpn = SIDE_PICK(far, QP, qp - first + draft->choice[2])->number;
    attr.av = world_av(far->index + 1, (qp->gid + draft->choice[3]) % 8);
    attr.rq_psn = attr.sq_psn = ROCE_PSN_MASK - 2;
    if (draft->choice[3] / 16 == 1) {
        memset(attr.av.dmac, 0,
               sizeof(attr.av.dmac)); /* for the card to find */
    }
    cmd = mlx_modify_cmd(qp->qp, draft->opcode, attr);
    MLX5_SET(rst2init_qp_in, cmd->in, opt_param_mask,
             PICK(options, draft->choice[1]));
    MLX5_SET(qpc, cmd->in + QPC_OFFSET, counter_set_id,
             draft->nic->counter_set);
    return cmd;
}

static MlxCmd *reset_qp(MlxDraft *draft)
{
    DrvQp *qp = draft->object->qp;

    if (qp->sq.buf &&
        side_owner(draft->side, draft->object) != OWNER_BYSTANDER) {
        qp->sq.index = qp->rq.index = 0;
        mlx_record_set(&qp->sq, MLX5_RCV_DBR, 0);
        mlx_record_set(&qp->sq, MLX5_SND_DBR, 0);
    }
    return mlx_draft_cmd(draft, 0, 0);
}

static MlxCmd *change_membership(MlxDraft *draft)
{
    return mlx_group_cmd(draft->drv, draft->opcode, draft->object->number,
                         draft->choice[0]);
}

static MlxCmd *resume_qp(MlxDraft *draft)
{
    MlxPageFault fault = { draft->object->number, draft->choice[0] % 8 };

    return mlx_resume_cmd(draft->drv, &fault, draft->choice[1] % 2);
}

static const MlxField create_fields[] = {
    QPC(st),          QPC(wq_signature),  QPC(block_lb_mc),    QPC(pd),
    QPC(log_rq_size), QPC(log_rq_stride), QPC(no_sq),          QPC(log_sq_size),
    QPC(uar_page),    QPC(user_index),    QPC(log_page_size),  QPC(fre),
    QPC(cqn_snd),     QPC(page_offset),   QPC(xrcd),           QPC(cqn_rcv),
    QPC(dbr_addr),    QPC(rq_type),       QPC(srqn_rmpn_xrqn), { NULL },
};

static const MlxField modify_fields[] = {
    FIELD(rst2init_qp_in, opt_param_mask),
    QPC(pm_state),
    QPC(pd),
    QPC(mtu),
    QPC(counter_set_id),
    QPC(remote_qpn),
    QPC(log_sra_max),
    QPC(log_rra_max),
    QPC(retry_count),
    QPC(rnr_retry),
    QPC(min_rnr_nak),
    QPC(next_send_psn),
    QPC(q_key),
    PATH(pkey_index),
    PATH(vhca_port_num),
    PATH(ack_timeout),
    PATH(src_addr_index),
    PATH(rgid_rip),
    PATH(udp_sport),
    PATH(eth_prio),
    PATH(tclass),
    PATH(rmac_47_32),
    { NULL },
};

const MlxForm mlx_qp_forms[] = {
    { MLX5_CMD_OP_CREATE_QP, OF_KIND(PD), create_qp, create_fields,
      OF_KIND(QP) },
    { MLX5_CMD_OP_RST2INIT_QP, OF_KIND(QP), modify_qp, modify_fields },
    { MLX5_CMD_OP_INIT2INIT_QP, OF_KIND(QP), modify_qp, modify_fields },
    { MLX5_CMD_OP_INIT2RTR_QP, OF_KIND(QP), modify_qp, modify_fields },
    { MLX5_CMD_OP_RTR2RTS_QP, OF_KIND(QP), modify_qp, modify_fields },
    { MLX5_CMD_OP_RTS2RTS_QP, OF_KIND(QP), modify_qp, modify_fields },
    { MLX5_CMD_OP_SQERR2RTS_QP, OF_KIND(QP), modify_qp, modify_fields },
    { MLX5_CMD_OP_2ERR_QP, OF_KIND(QP) },
    { MLX5_CMD_OP_2RST_QP, OF_KIND(QP), reset_qp },
    { MLX5_CMD_OP_QUERY_QP, OF_KIND(QP) },
    { MLX5_CMD_OP_DESTROY_QP, OF_KIND(QP) },
    { MLX5_CMD_OP_ATTACH_TO_MCG, OF_KIND(QP), change_membership },
    { MLX5_CMD_OP_DETACH_FROM_MCG, OF_KIND(QP), change_membership },
    { MLX5_CMD_OP_PAGE_FAULT_RESUME, OF_KIND(QP), resume_qp },
    { 0 },
};
