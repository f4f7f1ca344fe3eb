/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands for Ethernet's queues, RSS and flow tables. */
#include "draft.h"

#define MAX_DESTINATIONS 32

#define CONTEXT(layout, field) \
    FIELD_AT(MLX5_OFFSET(create_sq_in, ctx), layout, field)
#define TABLE(field)                                                \
    FIELD_AT(MLX5_OFFSET(create_flow_table_in, flow_table_context), \
             flow_table_context, field)
#define MASK(field)                                             \
    FIELD_AT(MLX5_OFFSET(create_flow_group_in, match_criteria), \
             fte_match_set_lyr_2_4, field)

/* Turns a command that makes an object into one that changes the chosen one. */
static MlxCmd *as_change(const MlxDraft *draft, MlxCmd *cmd)
{
    MLX5_SET(nop_in, cmd->in, opcode, draft->opcode);
    MLX5_SET(dealloc_pd_in, cmd->in, pd, draft->object->number);
    return cmd;
}

static MlxCmd *create_tis(MlxDraft *draft)
{
    MlxCmd *cmd =
        mlx_cmd(draft->drv, draft->opcode, MLX5_BYTES(create_tis_in), 0);

    MLX5_SET(tisc, NIC_CONTEXT(cmd), transport_domain, draft->object->number);
    return cmd;
}

/* nic_sq_prepare() would also make a CQ, and so needs a card that works. */
static MlxCmd *create_queue(MlxDraft *draft)
{
    bool sends = draft->opcode == MLX5_CMD_OP_CREATE_SQ;
    DrvQp *qp = drv_own(draft->drv, sizeof(*qp));
    DrvRing *ring = sends ? &qp->sq : &qp->rq;
    uint8_t *context, *wq;
    MlxCmd *cmd;

    *ring = mlx_ring_new(draft->drv, (draft->choice[0] + 3) % 6,
                         MLX5_LOG_BLOCK_BYTES);
    cmd = mlx_cmd_with_pages(draft->drv, draft->opcode,
                             MLX5_BYTES(create_sq_in), ring->buf);
    context = NIC_CONTEXT(cmd);
    wq = MLX5_AT(sqc, context, wq);
    MLX5_SET(sqc, context, cqn, CHOSEN(draft, QHCA_OBJECT_CQ, 1)->number);
    MLX5_SET(sqc, context, tis_lst_sz, sends);
    MLX5_SET(sqc, context, tis_num_0,
             sends ? CHOSEN(draft, POOL_TIS, 2)->number : 0);
    MLX5_SET64(wq, wq, dbr_addr, ring->record);
    MLX5_SET(wq, wq, log_wq_sz, ring->log_entries);
    MLX5_SET(wq, wq, log_wq_stride, ring->log_stride);
    MLX5_SET(wq, wq, wq_type, MLX5_WQ_TYPE_CYCLIC);
    MLX5_SET(wq, wq, uar_page, draft->object->uar);
    MLX5_SET(wq, wq, pd, draft->object->number);
    draft->made = (Object){ 0, draft->object->uar, .qp = qp };
    mlx_misplace(draft, cmd, MLX5_BYTES(create_sq_in), draft->choice[3]);
    return cmd;
}

static MlxCmd *move_queue(MlxDraft *draft)
{
    static const uint8_t moves[][2] = {
        { MLX5_SQC_STATE_RDY, MLX5_SQC_STATE_RDY },
        { MLX5_SQC_STATE_RST, MLX5_SQC_STATE_RDY },
        { MLX5_SQC_STATE_RDY, MLX5_SQC_STATE_ERR },
        { MLX5_SQC_STATE_ERR, MLX5_SQC_STATE_RST },
        { MLX5_SQC_STATE_RDY, MLX5_SQC_STATE_RST },
    };
    const uint8_t *move = PICK(moves, draft->choice[0]);
    MlxCmd *cmd = nic_move_cmd(draft->nic, draft->opcode, draft->object->number,
                               move[0], move[1]);

    MLX5_SET64(modify_sq_in, cmd->in, modify_bitmask, draft->choice[1]);
    if (move[1] == MLX5_SQC_STATE_RST) {
        draft->object->qp->sq.index = draft->object->qp->rq.index = 0;
    }
    return cmd;
}

static MlxCmd *fill_rqt(MlxDraft *draft)
{
    NicQueue rqs[] = { { CHOSEN(draft, POOL_RQ, 1)->number },
                       { CHOSEN(draft, POOL_RQ, 2)->number } };
    uint32_t count = 1U << (draft->choice[0] + 1) % 10;
    MlxCmd *cmd = nic_rqt_cmd(draft->nic, count, count, rqs, G_N_ELEMENTS(rqs));

    MLX5_SET64(modify_rqt_in, cmd->in, bitmask, 1);
    return draft->object ? as_change(draft, cmd) : cmd;
}

static MlxCmd *fill_tir(MlxDraft *draft)
{
    MlxCmd *cmd = nic_tir_cmd(draft->nic, CHOSEN(draft, POOL_RQ, 1)->number);
    uint8_t *changes = MLX5_AT(modify_tir_in, cmd->in, bitmask);

    MLX5_SET(tirc, NIC_CONTEXT(cmd), disp_type, draft->choice[2] % 2);
    MLX5_SET(tirc, NIC_CONTEXT(cmd), indirect_table,
             CHOSEN(draft, POOL_RQT, 1)->number);
    MLX5_SET(modify_tir_bitmask, changes, hash, 1);
    MLX5_SET(modify_tir_bitmask, changes, self_lb_en, 1);
    mlx_set_hash(NIC_CONTEXT(cmd), draft->choice[0]);
    return draft->object ? as_change(draft, cmd) : cmd;
}

static MlxCmd *shape_table(MlxDraft *draft)
{
    uint32_t on_miss =
        draft->choice[1] % 2 ? 0 : CHOSEN(draft, POOL_TABLE, 2)->number;
    MlxCmd *cmd = nic_table_cmd(draft->nic, 1 + draft->choice[0] % 16, on_miss);

    if (draft->object) {
        MLX5_SET(nop_in, cmd->in, opcode, draft->opcode);
        MLX5_SET(destroy_flow_table_in, cmd->in, table_id,
                 draft->object->number);
        MLX5_SET(modify_flow_table_in, cmd->in, modify_field_select,
                 MLX5_MODIFY_FLOW_TABLE_MISS_TABLE_ID);
    }
    return cmd;
}

/* Also for the commands that name one of its groups or entries. */
static MlxCmd *name_table(MlxDraft *draft)
{
    MlxCmd *cmd =
        nic_flow_cmd(draft->nic, draft->opcode, draft->object->number);

    MLX5_SET(destroy_flow_group_in, cmd->in, group_id,
             draft->choice[0] % 4 * GROUP_ENTRIES);
    MLX5_SET(delete_fte_in, cmd->in, flow_index, draft->choice[0]);
    return cmd;
}

static MlxCmd *create_group(MlxDraft *draft)
{
    uint32_t first = (draft->choice[0] + 1) % 4 * GROUP_ENTRIES;
    MlxCmd *cmd = nic_group_cmd(draft->nic, draft->object->number, first,
                                first + GROUP_ENTRIES - 1);

    mlx_set_mask(NIC_MASK(cmd), draft->choice[1]);
    return cmd;
}

/* Entries 0 and 1 of most tables exist, so those are replaced. */
static MlxCmd *set_entry(MlxDraft *draft)
{
    static const uint8_t counts[] = { 1, 2, 3, MAX_DESTINATIONS,
                                      MAX_DESTINATIONS + 1 };
    uint32_t index = draft->choice[0] % (4 * GROUP_ENTRIES);
    bool to_table = draft->choice[1] % 2;
    size_t count = PICK(counts, draft->choice[1] / 2);
    MlxCmd *cmd = nic_entry_cmd(
        draft->nic, draft->object->number,
        index / GROUP_ENTRIES * GROUP_ENTRIES, index,
        to_table ? TO_TABLE : TO_TIR,
        CHOSEN(draft, to_table ? POOL_TABLE : POOL_TIR, 2)->number);

    mlx_lengthen(cmd, count * MLX5_BYTES(dest_format_struct));
    MLX5_SET(nop_in, cmd->in, op_mod, index < 2);
    MLX5_SET(fte_match_set_lyr_2_4, NIC_VALUE(cmd), udp_dport,
             FIRST_PORT + draft->choice[3] % 4);
    MLX5_SET(flow_context, NIC_FLOW(cmd), destination_list_size, count);
    for (size_t i = 1; i < count; i++) {
        uint8_t *item = MLX5_AT(flow_context, NIC_FLOW(cmd), destination) +
                        i * MLX5_BYTES(dest_format_struct);

        MLX5_SET(dest_format_struct, item, destination_type, TO_TIR);
        MLX5_SET(
            dest_format_struct, item, destination_id,
            side_pick(draft->side, POOL_TIR, draft->choice[2] + i)->number);
    }
    if (draft->choice[3] / 4 % 2) {
        mlx_count_entry(cmd, CHOSEN(draft, POOL_FLOW_COUNTER, 2)->number);
    }
    return cmd;
}

static MlxCmd *query_flow_counters(MlxDraft *draft)
{
    MlxCmd *cmd =
        mlx_cmd(draft->drv, draft->opcode, MLX5_BYTES(query_flow_counter_in),
                MLX5_CMD_DATA_BLOCK_SIZE);

    MLX5_SET(query_flow_counter_in, cmd->in, flow_counter_id,
             draft->object->number);
    MLX5_SET(query_flow_counter_in, cmd->in, num_of_counters, draft->choice[0]);
    return cmd;
}

static const MlxField queue_fields[] = {
    CONTEXT(sqc, state),
    CONTEXT(sqc, hairpin),
    CONTEXT(sqc, cqn),
    CONTEXT(sqc, packet_pacing_rate_limit_index),
    CONTEXT(sqc, tis_lst_sz),
    CONTEXT(sqc, tis_num_0),
    CONTEXT(rqc, scatter_fcs),
    CONTEXT(rqc, flush_in_error_en),
    CONTEXT(rqc, vsd),
    CONTEXT(rqc, counter_set_id),
    WQ_FIELDS,
    { NULL },
};

static const MlxField move_fields[] = {
    FIELD(modify_sq_in, sq_state), FIELD(modify_sq_in, modify_bitmask),
    CONTEXT(sqc, state),           CONTEXT(rqc, vsd),
    CONTEXT(rqc, counter_set_id),  { NULL },
};

static const MlxField rqt_fields[] = {
    CONTEXT(rqtc, rqt_max_size),
    CONTEXT(rqtc, rqt_actual_size),
    FIELD(modify_rqt_in, bitmask),
    { NULL },
};

static const MlxField tir_fields[] = {
    CONTEXT(tirc, disp_type),
    CONTEXT(tirc, tls_en),
    CONTEXT(tirc, packet_merge_mask),
    CONTEXT(tirc, inline_rqn),
    CONTEXT(tirc, indirect_table),
    CONTEXT(tirc, rx_hash_fn),
    CONTEXT(tirc, transport_domain),
    CONTEXT(tirc, rx_hash_field_selector_outer),
    FIELD(modify_tir_in, bitmask),
    { NULL },
};

static const MlxField table_fields[] = {
    NAMED_TABLE,
    TABLE(decap_en),
    TABLE(table_miss_action),
    TABLE(level),
    TABLE(log_size),
    TABLE(table_miss_id),
    FIELD(modify_flow_table_in, modify_field_select),
    { NULL },
};

static const MlxField group_fields[] = {
    NAMED_TABLE,
    FIELD(create_flow_group_in, group_type),
    FIELD(create_flow_group_in, start_flow_index),
    FIELD(create_flow_group_in, end_flow_index),
    FIELD(create_flow_group_in, match_criteria_enable),
    FIELD(create_flow_group_in, match_criteria),
    MASK(ethertype),
    MASK(frag),
    MASK(dst_ipv4_dst_ipv6),
    { NULL },
};

static const MlxField entry_fields[] = {
    NAMED_TABLE,
    FIELD(set_fte_in, flow_index),
    FLOW(group_id),
    FLOW(flow_tag),
    FLOW(action),
    FLOW(extended_destination),
    FLOW(flow_counter_list_size),
    FLOW(destination_list_size),
    DESTINATION(destination_type),
    DESTINATION(destination_id),
    { NULL },
};

const MlxForm mlx_ethernet_forms[] = {
    { MLX5_CMD_OP_CREATE_TIS, OF(POOL_DOMAIN), create_tis,
      FIELDS(CONTEXT(tisc, tls_en), CONTEXT(tisc, transport_domain)),
      OF(POOL_TIS) },
    { MLX5_CMD_OP_DESTROY_TIS, OF(POOL_TIS) },
    { MLX5_CMD_OP_CREATE_SQ, OF_KIND(PD), create_queue, queue_fields,
      OF(POOL_SQ) },
    { MLX5_CMD_OP_MODIFY_SQ, OF(POOL_SQ), move_queue, move_fields },
    { MLX5_CMD_OP_QUERY_SQ, OF(POOL_SQ) },
    { MLX5_CMD_OP_DESTROY_SQ, OF(POOL_SQ) },
    { MLX5_CMD_OP_CREATE_RQ, OF_KIND(PD), create_queue, queue_fields,
      OF(POOL_RQ) },
    { MLX5_CMD_OP_MODIFY_RQ, OF(POOL_RQ), move_queue, move_fields },
    { MLX5_CMD_OP_QUERY_RQ, OF(POOL_RQ) },
    { MLX5_CMD_OP_DESTROY_RQ, OF(POOL_RQ) },
    { MLX5_CMD_OP_CREATE_RQT, 0, fill_rqt, rqt_fields, OF(POOL_RQT) },
    { MLX5_CMD_OP_MODIFY_RQT, OF(POOL_RQT), fill_rqt, rqt_fields },
    { MLX5_CMD_OP_DESTROY_RQT, OF(POOL_RQT) },
    { MLX5_CMD_OP_CREATE_TIR, 0, fill_tir, tir_fields, OF(POOL_TIR) },
    { MLX5_CMD_OP_MODIFY_TIR, OF(POOL_TIR), fill_tir, tir_fields },
    { MLX5_CMD_OP_DESTROY_TIR, OF(POOL_TIR) },
    { MLX5_CMD_OP_CREATE_FLOW_TABLE, 0, shape_table, table_fields,
      OF(POOL_TABLE) },
    { MLX5_CMD_OP_MODIFY_FLOW_TABLE, OF(POOL_TABLE), shape_table,
      table_fields },
    { MLX5_CMD_OP_DESTROY_FLOW_TABLE, OF(POOL_TABLE), name_table,
      FIELDS(NAMED_TABLE) },
    { MLX5_CMD_OP_SET_FLOW_TABLE_ROOT, OF(POOL_TABLE), name_table,
      FIELDS(NAMED_TABLE) },
    { MLX5_CMD_OP_CREATE_FLOW_GROUP, OF(POOL_TABLE), create_group,
      group_fields },
    { MLX5_CMD_OP_DESTROY_FLOW_GROUP, OF(POOL_TABLE), name_table,
      FIELDS(NAMED_TABLE) },
    { MLX5_CMD_OP_SET_FLOW_TABLE_ENTRY, OF(POOL_TABLE), set_entry,
      entry_fields },
    { MLX5_CMD_OP_DELETE_FLOW_TABLE_ENTRY, OF(POOL_TABLE), name_table,
      FIELDS(NAMED_TABLE) },
    { MLX5_CMD_OP_ALLOC_FLOW_COUNTER, 0, NULL,
      FIELDS(FIELD(alloc_flow_counter_in, flow_counter_bulk)),
      OF(POOL_FLOW_COUNTER) },
    { MLX5_CMD_OP_DEALLOC_FLOW_COUNTER, OF(POOL_FLOW_COUNTER) },
    { MLX5_CMD_OP_QUERY_FLOW_COUNTER, OF(POOL_FLOW_COUNTER),
      query_flow_counters,
      FIELDS(FIELD(query_flow_counter_in, clear),
             FIELD(query_flow_counter_in, num_of_counters),
             FIELD(query_flow_counter_in, flow_counter_id)) },
    { 0 },
};
