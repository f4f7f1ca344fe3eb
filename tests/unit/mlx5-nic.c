/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An mlx5 card with Ethernet queues and flow tables. */
#include "mlx5-nic.h"

#include "core/card.h"

#define LOG_RQ_STRIDE 6
#define LOG_TABLE_SIZE 16

void nic_open(Nic *nic, SimHost *host)
{
    MlxCmd *tis;

    *nic = (Nic){ host->sim, host, host->drv };
    nic->pd = mlx_kernel_pd(nic->drv);
    nic->domain = MLX_ALLOC(nic->drv, ALLOC_TRANSPORT_DOMAIN);
    nic->counter_set = MLX_ALLOC(nic->drv, ALLOC_Q_COUNTER);
    tis =
        mlx_cmd(nic->drv, MLX5_CMD_OP_CREATE_TIS, MLX5_BYTES(create_tis_in), 0);
    MLX5_SET(tisc, NIC_CONTEXT(tis), transport_domain, nic->domain);
    nic->tis = mlx_make(tis);
    nic->sq = nic_sq_new(nic, nic->pd, nic->tis);
    nic->rq = nic_rq_new(nic, nic->pd);
    nic->table = nic_steer_all(nic, nic->rq.tir);
}

Nic *nic_new_with(QhcaConfig config)
{
    Sim *sim = sim_new(1, &config, 1);
    Nic *nic = g_new(Nic, 1);

    sim_start(sim);
    sim->host[0].tx.capturing = true;
    nic_open(nic, &sim->host[0]);
    return nic;
}

Nic *nic_new(void)
{
    return nic_new_with(fixture_mlx5_config());
}

void nic_free(Nic *nic)
{
    sim_free(nic->sim);
    g_free(nic);
}

uint64_t nic_memory_used(const Nic *nic)
{
    return nic->host->card->memory_used;
}

void nic_check_refused(const char *where, Nic *nic, MlxCmd *cmd,
                       enum qhca_reason wanted)
{
    uint64_t before = nic_memory_used(nic);

    drv_check_reason(where, mlx_run(cmd), wanted);
    g_assert_cmpuint(nic_memory_used(nic), ==, before);
}

static MlxCmd *queue_cmd(DrvPd *pd, unsigned opcode, unsigned log_stride,
                         NicQueue *queue)
{
    MlxCmd *cmd;
    uint8_t *wq;

    *queue = (NicQueue){
        .ring = mlx_ring_new(pd->drv, NIC_LOG_ENTRIES, log_stride),
        .cq = mlx_cq_new(pd, NIC_LOG_ENTRIES),
    };
    cmd = mlx_cmd_with_pages(pd->drv, opcode, MLX5_BYTES(create_sq_in),
                             queue->ring.buf);
    wq = MLX5_AT(sqc, NIC_CONTEXT(cmd), wq);
    MLX5_SET(sqc, NIC_CONTEXT(cmd), cqn, queue->cq->number);
    MLX5_SET(wq, wq, wq_type, MLX5_WQ_TYPE_CYCLIC);
    MLX5_SET(wq, wq, pd, pd->number);
    MLX5_SET(wq, wq, uar_page, pd->uar);
    MLX5_SET64(wq, wq, dbr_addr, queue->ring.record);
    MLX5_SET(wq, wq, log_wq_stride, log_stride);
    MLX5_SET(wq, wq, log_wq_sz, NIC_LOG_ENTRIES);
    return cmd;
}

MlxCmd *nic_sq_prepare(DrvPd *pd, uint32_t tis, NicQueue *sq)
{
    MlxCmd *cmd =
        queue_cmd(pd, MLX5_CMD_OP_CREATE_SQ, MLX5_LOG_BLOCK_BYTES, sq);

    MLX5_SET(sqc, NIC_CONTEXT(cmd), tis_lst_sz, tis != 0);
    MLX5_SET(sqc, NIC_CONTEXT(cmd), tis_num_0, tis);
    return cmd;
}

MlxCmd *nic_rq_prepare(Nic *nic, DrvPd *pd, NicQueue *rq)
{
    MlxCmd *cmd = queue_cmd(pd, MLX5_CMD_OP_CREATE_RQ, LOG_RQ_STRIDE, rq);

    MLX5_SET(rqc, NIC_CONTEXT(cmd), counter_set_id, nic->counter_set);
    return cmd;
}

MlxCmd *nic_move_cmd(Nic *nic, unsigned opcode, uint32_t number, unsigned from,
                     unsigned to)
{
    MlxCmd *cmd =
        mlx_cmd_for(nic->drv, opcode, number, MLX5_BYTES(modify_sq_in), 0);

    MLX5_SET(modify_sq_in, cmd->in, sq_state, from);
    MLX5_SET(sqc, NIC_CONTEXT(cmd), state, to);
    return cmd;
}

NicQueue nic_sq_new(Nic *nic, DrvPd *pd, uint32_t tis)
{
    NicQueue sq;
    MlxCmd *cmd = nic_sq_prepare(pd, tis, &sq);

    sq.number = mlx_make(cmd);
    DRV_OK(mlx_run(NIC_MOVE(nic, SQ, sq.number, RST, RDY)));
    return sq;
}

NicQueue nic_rq_new(Nic *nic, DrvPd *pd)
{
    NicQueue rq;
    MlxCmd *cmd = nic_rq_prepare(nic, pd, &rq);

    rq.number = mlx_make(cmd);
    DRV_OK(mlx_run(NIC_MOVE(nic, RQ, rq.number, RST, RDY)));
    rq.tir = mlx_make(nic_tir_cmd(nic, rq.number));
    return rq;
}

MlxCmd *nic_tir_cmd(Nic *nic, uint32_t rq)
{
    MlxCmd *cmd =
        mlx_cmd(nic->drv, MLX5_CMD_OP_CREATE_TIR, MLX5_BYTES(create_tir_in), 0);

    MLX5_SET(tirc, NIC_CONTEXT(cmd), inline_rqn, rq);
    MLX5_SET(tirc, NIC_CONTEXT(cmd), transport_domain, nic->domain);
    return cmd;
}

MlxCmd *nic_rqt_cmd(Nic *nic, uint32_t room, uint32_t count,
                    const NicQueue *rqs, unsigned num_rqs)
{
    MlxCmd *cmd = mlx_cmd(nic->drv, MLX5_CMD_OP_CREATE_RQT,
                          MLX5_BYTES(create_rqt_in) + count * 4, 0);
    uint8_t *list = cmd->in + MLX5_BYTES(create_rqt_in);

    MLX5_SET(rqtc, NIC_CONTEXT(cmd), rqt_max_size, room);
    MLX5_SET(rqtc, NIC_CONTEXT(cmd), rqt_actual_size, count);
    for (uint32_t i = 0; i < count; i++) {
        list = qhca_put_be32(list, rqs[i % num_rqs].number);
    }
    return cmd;
}

MlxCmd *nic_list_cmd(Nic *nic, unsigned type, uint32_t count)
{
    MlxCmd *cmd =
        mlx_cmd(nic->drv, MLX5_CMD_OP_MODIFY_NIC_VPORT_CONTEXT,
                MLX5_BYTES(modify_nic_vport_context_in) + count * 8, 0);
    uint8_t *vport =
        MLX5_AT(modify_nic_vport_context_in, cmd->in, nic_vport_context);
    uint8_t *at = MLX5_AT(nic_vport_context, vport, current_uc_mac_address);

    MLX5_SET(modify_nic_vport_field_select,
             MLX5_AT(modify_nic_vport_context_in, cmd->in, field_select),
             addresses_list, 1);
    MLX5_SET(nic_vport_context, vport, allowed_list_type, type);
    MLX5_SET(nic_vport_context, vport, allowed_list_size, count);
    for (uint32_t i = 0; i < count; i++) {
        at = qhca_put_be64(at, UINT64_C(0x020000000100) + i);
    }
    return cmd;
}

MlxCmd *nic_flow_cmd(Nic *nic, unsigned opcode, uint32_t table)
{
    MlxCmd *cmd = mlx_cmd(nic->drv, opcode, 2 * MLX5_BYTES(set_fte_in), 0);

    MLX5_SET(destroy_flow_table_in, cmd->in, table_id, table);
    return cmd;
}

MlxCmd *nic_table_cmd(Nic *nic, unsigned level, uint32_t on_miss)
{
    MlxCmd *cmd = nic_flow_cmd(nic, MLX5_CMD_OP_CREATE_FLOW_TABLE, 0);
    uint8_t *context =
        MLX5_AT(create_flow_table_in, cmd->in, flow_table_context);

    MLX5_SET(flow_table_context, context, level, level);
    MLX5_SET(flow_table_context, context, log_size, LOG_TABLE_SIZE);
    MLX5_SET(flow_table_context, context, table_miss_action, on_miss != 0);
    MLX5_SET(flow_table_context, context, table_miss_id, on_miss);
    return cmd;
}

MlxCmd *nic_group_cmd(Nic *nic, uint32_t table, uint32_t first, uint32_t last)
{
    MlxCmd *cmd = nic_flow_cmd(nic, MLX5_CMD_OP_CREATE_FLOW_GROUP, table);

    MLX5_SET(create_flow_group_in, cmd->in, start_flow_index, first);
    MLX5_SET(create_flow_group_in, cmd->in, end_flow_index, last);
    MLX5_SET(create_flow_group_in, cmd->in, match_criteria_enable,
             MLX5_MATCH_OUTER_HEADERS);
    return cmd;
}

MlxCmd *nic_entry_cmd(Nic *nic, uint32_t table, uint32_t group, uint32_t index,
                      unsigned type, uint32_t number)
{
    MlxCmd *cmd = nic_flow_cmd(nic, MLX5_CMD_OP_SET_FLOW_TABLE_ENTRY, table);

    MLX5_SET(set_fte_in, cmd->in, flow_index, index);
    MLX5_SET(flow_context, NIC_FLOW(cmd), group_id, group);
    MLX5_SET(flow_context, NIC_FLOW(cmd), action,
             MLX5_FLOW_CONTEXT_ACTION_FWD_DEST);
    nic_entry_add(cmd, type, number);
    return cmd;
}

static uint8_t *end_of_destinations(MlxCmd *entry)
{
    return MLX5_AT(flow_context, NIC_FLOW(entry), destination) +
           MLX5_GET(flow_context, NIC_FLOW(entry), destination_list_size) *
               MLX5_BYTES(dest_format_struct);
}

void nic_entry_add(MlxCmd *entry, unsigned type, uint32_t number)
{
    uint8_t *destination = end_of_destinations(entry);

    MLX5_SET(dest_format_struct, destination, destination_type, type);
    MLX5_SET(dest_format_struct, destination, destination_id, number);
    MLX5_SET(flow_context, NIC_FLOW(entry), destination_list_size,
             MLX5_GET(flow_context, NIC_FLOW(entry), destination_list_size) +
                 1);
}

void nic_entry_count(MlxCmd *entry, uint32_t counter)
{
    uint8_t *context = NIC_FLOW(entry);

    MLX5_SET(flow_counter_list, end_of_destinations(entry), flow_counter_id,
             counter);
    MLX5_SET(flow_context, context, flow_counter_list_size, 1);
    MLX5_SET(flow_context, context, action,
             MLX5_GET(flow_context, context, action) |
                 MLX5_FLOW_CONTEXT_ACTION_COUNT);
}

MlxCmd *nic_counter_cmd(Nic *nic, uint32_t counter, uint32_t count)
{
    MlxCmd *cmd = mlx_cmd(nic->drv, MLX5_CMD_OP_QUERY_FLOW_COUNTER,
                          MLX5_BYTES(query_flow_counter_in),
                          MLX5_BYTES(query_flow_counter_out) +
                              MAX(count, 1) * MLX5_BYTES(traffic_counter));

    MLX5_SET(query_flow_counter_in, cmd->in, flow_counter_id, counter);
    MLX5_SET(query_flow_counter_in, cmd->in, num_of_counters, count);
    return cmd;
}

uint32_t nic_steer_all(Nic *nic, uint32_t tir)
{
    uint32_t table = mlx_make(nic_table_cmd(nic, 100, 0));
    uint32_t group = mlx_make(nic_group_cmd(nic, table, 0, 0));

    DRV_OK(mlx_run(nic_entry_cmd(nic, table, group, 0, TO_TIR, tir)));
    DRV_OK(mlx_run(nic_flow_cmd(nic, MLX5_CMD_OP_SET_FLOW_TABLE_ROOT, table)));
    return table;
}
