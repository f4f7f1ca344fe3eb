/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Raw packet QPs, indirection tables and flows. They come after the rest of the
 * live state and have pools of their own, so that older inputs keep their
 * meaning.
 */
#include "../../unit/mlx5-nic.h"
#include "draft.h"

typedef enum FlowKind {
    FLOW_TO_TABLE, /* for TCP; the others are for UDP */
    FLOW_TO_USER,
    FLOW_DROP,
    FLOW_TO_KERNEL,
    NUM_FLOW_KINDS
} FlowKind;

static DrvQpInit raw_init(DrvCq *cq, uint32_t flags)
{
    return (DrvQpInit){
        QHCA_QP_RAW_PACKET, flags, cq, cq, .log_entries = 3, .sq_log_stride = 8,
        .rq_log_stride = 7
    };
}

static DrvQp *add_raw_qp(Side *side, unsigned pd_index, unsigned key,
                         uint32_t flags)
{
    DrvPd *pd = SIDE_PICK(side, PD, pd_index)->pd;
    DrvQp *qp =
        drv_qp_new(pd, raw_init(SIDE_PICK(side, CQ, pd_index)->cq, flags));
    struct qhca_sge buffer =
        drv_sge(SIDE_PICK(side, MR, key)->mr, 0, REGION_BYTES);

    drv_qp_start(qp, drv_default_attr());
    drv_post_recv(qp, 0, buffer);
    drv_post_recv(qp, 0, buffer);
    side_add(side, POOL_SQ, (Object){ qp->number, pd->uar, .qp = qp });
    side_add(side, POOL_RQ, (Object){ qp->number, pd->uar, .qp = qp });
    return qp;
}

/* @queue counts from the QP or table that this kind of flow normally has. */
static struct qhca_cmd_create_flow flow_cmd(Side *side, FlowKind kind,
                                            uint8_t queue)
{
    const Object *qp =
        side_pick(side, POOL_RQ, queue + (kind != FLOW_TO_KERNEL));
    struct qhca_cmd_create_flow cmd = { qp->uar, .priority = 1, .tag = kind };

    if (kind == FLOW_TO_TABLE) {
        cmd.table = SIDE_PICK(side, RQ_TABLE, queue)->number;
        cmd.hash_fields = QHCA_HASH_FIELDS;
        memset(cmd.hash_key, 0x6d, sizeof(cmd.hash_key));
        cmd.value.tcp_dest_port = FIRST_PORT;
        cmd.mask.tcp_dest_port = UINT16_MAX - 3;
        return cmd;
    }
    cmd.flags = kind == FLOW_DROP      ? QHCA_FLOW_DROP :
                kind == FLOW_TO_KERNEL ? QHCA_FLOW_DONT_TRAP :
                                         0;
    cmd.qpn = kind == FLOW_DROP ? 0 : qp->number;
    cmd.value.udp_dest_port = FIRST_PORT + kind;
    cmd.mask.udp_dest_port = UINT16_MAX;
    return cmd;
}

void native_add_raw_queues(Side *side)
{
    DrvQp *spread[2];

    add_raw_qp(side, PD_KERNEL, KEY_KERNEL, QHCA_QUEUE_PRIVILEGED);
    spread[0] = add_raw_qp(side, PD_USER, KEY_MAIN, 0);
    spread[1] = add_raw_qp(side, PD_USER, KEY_MAIN, QHCA_QUEUE_STRIP_VLAN);
    side_add(side, QHCA_OBJECT_RQ_TABLE,
             (Object){ drv_rq_table_new(spread, G_N_ELEMENTS(spread)) });
    for (FlowKind kind = 0; kind < NUM_FLOW_KINDS; kind++) {
        side_add(side, QHCA_OBJECT_FLOW,
                 (Object){ drv_flow_new(side->drv, flow_cmd(side, kind, 0)) });
    }
}

/* This face has no LSO and no NOP, so those are SENDs, the last of nothing. */
void native_post_frames(Side *side, const Object *sq, const NicFrame *frame,
                        const FrameStep *step)
{
    SgeList sges = frame_store(side, sq, step, frame, 0);
    DrvWr wr = {
        QHCA_WQE_SEND,
        .flags = step->flags & 1 ? QHCA_WQE_CHECKSUM : 0,
        .unsignaled = step->flags & FRAME_UNSIGNALED,
        .sges = sges.at,
        .num_sge =
            step->action % NUM_FRAME_ACTIONS == FRAME_NOP ? 0 : sges.count,
        .inline_data = step->headers ? frame->bytes : NULL,
        .inline_length = step->headers,
    };

    native_post_send(
        side, sq, &wr,
        &(SendStep){ .copies = step->copies,
                     .no_doorbell = step->copies >= FRAME_NO_DOORBELL,
                     .patch = step->wqe });
}

static void create_qp(Draft *draft)
{
    const Object *pd = SIDE_PICK(draft->side, PD, draft->object);
    DrvCq *cq = SIDE_PICK(draft->side, CQ, draft->choice[1])->cq;
    struct qhca_cmd_create_qp cmd;
    DrvQp *qp =
        drv_qp_prepare(pd->pd, raw_init(cq, draft->choice[0] % 8), &cmd);

    if (draft->choice[2] & 1) {
        cmd.send_cq = 0;
        cmd.sq = (struct qhca_ring_desc){ 0 };
    }
    if (draft->choice[2] & 2) {
        cmd.recv_cq = 0;
        cmd.rq = (struct qhca_ring_desc){ 0 };
    }
    draft_makes(draft, draft->choice[3] % 2 ? POOL_SQ : POOL_RQ,
                (Object){ 0, pd->uar, .qp = qp });
    draft_input(draft, &cmd, sizeof(cmd));
}

static void create_rq_table(Draft *draft)
{
    struct qhca_cmd_create_rq_table cmd = {
        side_pick(draft->side, POOL_RQ, draft->object + RAW_USER)->uar,
        1U << (draft->choice[0] + 1) % 10,
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cmd.qpns); i++) {
        cmd.qpns[i] =
            side_pick(draft->side, POOL_RQ,
                      draft->object + RAW_USER + i % 2 * draft->choice[1])
                ->number;
    }
    draft_makes(draft, QHCA_OBJECT_RQ_TABLE, (Object){ 0 });
    draft_input(draft, &cmd, sizeof(cmd));
}

static void create_flow(Draft *draft)
{
    struct qhca_cmd_create_flow cmd =
        flow_cmd(draft->side, draft->choice[0] % NUM_FLOW_KINDS, draft->object);

    cmd.priority = draft->choice[1] % 3;
    cmd.flags ^= draft->choice[2] % 4;
    if (draft->choice[3] % 2) {
        cmd.value = cmd.mask = (struct qhca_match){ 0 };
    }
    draft_makes(draft, QHCA_OBJECT_FLOW, (Object){ 0 });
    draft_input(draft, &cmd, sizeof(cmd));
}

unsigned raw_command_opcode(RawCommand command)
{
    static const uint8_t opcodes[RAW_COMMANDS_END] = {
        [RAW_CREATE_QP] = QHCA_CMD_CREATE_QP,
        [RAW_MODIFY_QP] = QHCA_CMD_MODIFY_QP,
        [RAW_DESTROY_QP] = QHCA_CMD_DESTROY_QP,
        [RAW_CREATE_RQ_TABLE] = QHCA_CMD_CREATE_RQ_TABLE,
        [RAW_DESTROY_RQ_TABLE] = QHCA_CMD_DESTROY_RQ_TABLE,
        [RAW_CREATE_FLOW] = QHCA_CMD_CREATE_FLOW,
        [RAW_DESTROY_FLOW] = QHCA_CMD_DESTROY_FLOW,
    };

    return command < RAW_COMMANDS_END ? opcodes[command] : 0;
}

void draft_raw_command(Draft *draft)
{
    const Object *qp = side_pick(
        draft->side, draft->choice[3] % 2 ? POOL_SQ : POOL_RQ, draft->object);

    switch (draft->opcode) {
    case QHCA_CMD_CREATE_QP:
        create_qp(draft);
        break;
    case QHCA_CMD_MODIFY_QP:
        DRAFT(draft, qp_attr, .qpn = qp->number, .state = draft->choice[0] % 8,
              .mask = QHCA_QP_ATTR_STATE);
        break;
    case QHCA_CMD_DESTROY_QP:
        DRAFT(draft, cmd_object, qp->number);
        break;
    case QHCA_CMD_CREATE_RQ_TABLE:
        create_rq_table(draft);
        break;
    case QHCA_CMD_DESTROY_RQ_TABLE:
        DRAFT(draft, cmd_object,
              SIDE_PICK(draft->side, RQ_TABLE, draft->object)->number);
        break;
    case QHCA_CMD_CREATE_FLOW:
        create_flow(draft);
        break;
    default:
        DRAFT(draft, cmd_object,
              SIDE_PICK(draft->side, FLOW, draft->object)->number);
        break;
    }
}
