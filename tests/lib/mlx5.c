/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Bringing an mlx5 card up, and its command and event queues. */
#include "mlx5.h"

#include "face/mlx5/layout/port.h"

#define IN_SLOT_BYTES 16
#define OWNED_BY_CARD 1
#define EQ_ARM_DOORBELL 0x40
#define EQ_UPDATE_DOORBELL 0x48
/* An opcode that no CQE has, and the parity of the second lap. */
#define INVALID_ENTRY 0xf1
/* The port counts a frame's header, tag and FCS into its MTU. */
#define MTU_OVERHEAD 22
#define REGISTER(cmd) MLX5_AT(access_register_in, (cmd)->in, register_data)

#define OBJECT_EVENTS                                                     \
    (UINT64_MAX &                                                         \
     ~(uint64_t)(1U << MLX5_EVENT_TYPE_COMP | 1U << MLX5_EVENT_TYPE_CMD | \
                 1U << MLX5_EVENT_TYPE_PAGE_FAULT))

const DrvOps mlx_ops = {
    .context_new = mlx_context_new,
    .xrcd_new = mlx_xrcd_new,
    .mr_register = mlx_mr_register,
    .cq_new = mlx_cq_new,
    .srq_new = mlx_srq_new,
    .qp_new = mlx_qp_new,
    .qp_start = mlx_qp_start,
    .post = mlx_post,
    .post_recv = mlx_post_recv,
    .post_srq = mlx_post_srq,
    .poll = mlx_poll,
};

uint32_t mlx_reg_read(Drv *drv, uint64_t offset)
{
    uint32_t value = drv->backend->bar_read(drv->opaque, 0, offset, 4);

    return GUINT32_FROM_BE(value);
}

void mlx_reg_write(Drv *drv, uint64_t offset, uint32_t value)
{
    drv->backend->bar_write(drv->opaque, 0, offset, GUINT32_TO_BE(value), 4);
}

void mlx_doorbell(Drv *drv, uint32_t uar, unsigned offset, uint32_t first,
                  uint32_t second)
{
    drv->backend->bar_write(drv->opaque, 0, (uint64_t)uar * DRV_PAGE + offset,
                            GUINT64_TO_BE((uint64_t)first << 32 | second), 8);
}

MlxCmd *mlx_cmd(Drv *drv, unsigned opcode, size_t in_length, size_t out_length)
{
    MlxCmd *cmd = drv_own(drv, sizeof(*cmd));

    cmd->drv = drv;
    cmd->in_length = MAX(in_length, IN_SLOT_BYTES);
    cmd->out_length = MAX(out_length, IN_SLOT_BYTES);
    cmd->in = drv_own(drv, cmd->in_length);
    cmd->out = drv_own(drv, cmd->out_length);
    MLX5_SET(nop_in, cmd->in, opcode, opcode);
    return cmd;
}

MlxCmd *mlx_cmd_for(Drv *drv, unsigned opcode, uint32_t number,
                    size_t in_length, size_t out_length)
{
    MlxCmd *cmd = mlx_cmd(drv, opcode, in_length, out_length);

    MLX5_SET(dealloc_pd_in, cmd->in, pd, number);
    return cmd;
}

MlxCmd *mlx_cmd_with_pages(Drv *drv, unsigned opcode, size_t in_length,
                           const DrvBuf *buf)
{
    uint32_t count = buf ? buf->count : 0;
    MlxCmd *cmd = mlx_cmd(drv, opcode, in_length + count * sizeof(uint64_t), 0);

    for (uint32_t i = 0; i < count; i++) {
        qhca_put_be64(cmd->in + in_length + i * sizeof(uint64_t),
                      buf->pages[i]);
    }
    return cmd;
}

/* The blocks for what a slot has no room for. */
static uint64_t write_chain(Drv *drv, const uint8_t *message, uint32_t length)
{
    uint32_t rest = length - MIN(length, IN_SLOT_BYTES);
    uint32_t count =
        (rest + MLX5_CMD_DATA_BLOCK_SIZE - 1) / MLX5_CMD_DATA_BLOCK_SIZE;
    uint64_t first = drv_mem_alloc(drv, (uint64_t)count * MLX_BLOCK_SPACING,
                                   MLX_BLOCK_SPACING);

    for (uint32_t i = 0; i < count; i++) {
        uint8_t block[MLX5_BYTES(cmd_prot_block)] = { 0 };
        uint64_t addr = first + (uint64_t)i * MLX_BLOCK_SPACING;
        uint32_t done = i * MLX5_CMD_DATA_BLOCK_SIZE;

        memcpy(block, message + IN_SLOT_BYTES + done,
               MIN(rest - done, MLX5_CMD_DATA_BLOCK_SIZE));
        MLX5_SET(cmd_prot_block, block, block_num, i);
        MLX5_SET64(cmd_prot_block, block, next,
                   i + 1 < count ? addr + MLX_BLOCK_SPACING : 0);
        drv_mem_write(drv, addr, block, sizeof(block));
    }
    return count ? first : 0;
}

void mlx_cmd_stage(MlxCmd *cmd, unsigned slot)
{
    uint8_t bytes[MLX5_BYTES(cmd_layout)] = { 0 };

    cmd->slot = cmd->drv->cmdq_addr + slot * sizeof(bytes);
    cmd->in_blocks = write_chain(cmd->drv, cmd->in, cmd->in_length);
    cmd->out_blocks = write_chain(cmd->drv, cmd->out, cmd->out_length);
    MLX5_SET(cmd_layout, bytes, type, MLX5_PCI_CMD_XPORT);
    MLX5_SET(cmd_layout, bytes, inlen, cmd->in_length);
    MLX5_SET64(cmd_layout, bytes, in_ptr, cmd->in_blocks);
    memcpy(MLX5_AT(cmd_layout, bytes, in), cmd->in, IN_SLOT_BYTES);
    MLX5_SET(cmd_layout, bytes, outlen, cmd->out_length);
    MLX5_SET64(cmd_layout, bytes, out_ptr, cmd->out_blocks);
    MLX5_SET(cmd_layout, bytes, status_own, OWNED_BY_CARD);
    drv_mem_write(cmd->drv, cmd->slot, bytes, sizeof(bytes));
}

void mlx_cmd_ring(Drv *drv, uint32_t slots)
{
    mlx_reg_write(drv, MLX5_OFFSET(init_seg, cmd_dbell), slots);
}

static bool is_answered(const MlxCmd *cmd)
{
    uint8_t status = 0;

    drv_mem_read(cmd->drv, cmd->slot + MLX5_OFFSET(cmd_layout, status_own),
                 &status, sizeof(status));
    return !status;
}

enum qhca_reason mlx_cmd_collect(MlxCmd *cmd)
{
    Drv *drv = cmd->drv;
    uint64_t block = cmd->out_blocks;

    if (!is_answered(cmd)) {
        drv_settle(drv);
    }
    if (!is_answered(cmd)) {
        return QHCA_REASON_CARD_FATAL;
    }
    drv_mem_read(drv, cmd->slot + MLX5_OFFSET(cmd_layout, out), cmd->out,
                 IN_SLOT_BYTES);
    for (uint32_t done = IN_SLOT_BYTES; done < cmd->out_length;
         done += MLX5_CMD_DATA_BLOCK_SIZE, block += MLX_BLOCK_SPACING) {
        drv_mem_read(drv, block, cmd->out + done,
                     MIN(cmd->out_length - done, MLX5_CMD_DATA_BLOCK_SIZE));
    }
    drv->mlx->status = MLX5_GET(nop_out, cmd->out, status);
    if (!drv->takes_false_replies) {
        g_assert_cmpint(drv->mlx->status == MLX5_CMD_STAT_OK, ==,
                        MLX5_GET(nop_out, cmd->out, syndrome) == QHCA_OK);
    }
    return MLX5_GET(nop_out, cmd->out, syndrome);
}

enum qhca_reason mlx_run(MlxCmd *cmd)
{
    MlxEq *eq = cmd->drv->mlx->commands;
    uint8_t eqe[MLX_ENTRY_BYTES];
    enum qhca_reason reason;

    mlx_cmd_stage(cmd, 0);
    mlx_cmd_ring(cmd->drv, 1);
    reason = mlx_cmd_collect(cmd);
    if (eq && reason != QHCA_REASON_CARD_FATAL) {
        g_assert_true(mlx_poll_event(eq, eqe));
        g_assert_cmphex(MLX5_GET(eqe, eqe, type), ==, MLX5_EVENT_TYPE_CMD);
        g_assert_cmphex(MLX5_GET(eqe_cmd, MLX5_AT(eqe, eqe, data), vector), ==,
                        1);
        g_assert_false(mlx_poll_event(eq, eqe));
    }
    return reason;
}

uint32_t mlx_make(MlxCmd *cmd)
{
    DRV_OK(mlx_run(cmd));
    return MLX5_GET(alloc_pd_out, cmd->out, pd);
}

const uint8_t *mlx_caps(Drv *drv, unsigned group)
{
    MlxCmd *cmd = mlx_cmd(drv, MLX5_CMD_OP_QUERY_HCA_CAP, 0,
                          MLX5_BYTES(query_hca_cap_out));

    MLX5_SET(nop_in, cmd->in, op_mod, group << 1 | 1);
    DRV_OK(mlx_run(cmd));
    return MLX5_AT(query_hca_cap_out, cmd->out, capability);
}

MlxCmd *mlx_gid_cmd(Drv *drv, unsigned index, const uint8_t gid[16])
{
    MlxCmd *cmd = mlx_cmd(drv, MLX5_CMD_OP_SET_ROCE_ADDRESS,
                          MLX5_BYTES(set_roce_address_in), 0);
    uint8_t *entry = MLX5_AT(set_roce_address_in, cmd->in, roce_address);

    MLX5_SET(set_roce_address_in, cmd->in, roce_address_index, index);
    memcpy(MLX5_AT(roce_addr_layout, entry, source_l3_address), gid, 16);
    drv_station_mac(drv->station,
                    MLX5_AT(roce_addr_layout, entry, source_mac_47_32));
    MLX5_SET(roce_addr_layout, entry, roce_version, MLX5_ROCE_VERSION_2);
    return cmd;
}

DrvRing mlx_ring_new(Drv *drv, unsigned log_entries, unsigned log_stride)
{
    return (DrvRing){
        .buf = drv_buf_new(drv, UINT64_C(1) << (log_entries + log_stride), 0),
        .log_entries = log_entries,
        .log_stride = log_stride,
        .record = drv_mem_alloc(drv, sizeof(uint64_t), sizeof(uint64_t)),
        .ids = drv_own(drv, sizeof(uint64_t) << log_entries),
    };
}

DrvRing mlx_entries_new(Drv *drv, unsigned log_entries, unsigned log_stride)
{
    DrvRing ring = mlx_ring_new(drv, log_entries, log_stride);

    for (uint64_t i = 1; i <= UINT64_C(1) << log_entries; i++) {
        drv_buf_write(ring.buf, (i << log_stride) - 1,
                      &(uint8_t){ INVALID_ENTRY }, 1);
    }
    return ring;
}

bool mlx_ring_pop(DrvRing *ring, uint8_t entry[MLX_ENTRY_BYTES])
{
    uint64_t end = drv_ring_slot(ring, ring->index) + (1U << ring->log_stride);
    uint8_t last;

    drv_buf_read(ring->buf, end - MLX_ENTRY_BYTES, entry, MLX_ENTRY_BYTES);
    last = entry[MLX_ENTRY_BYTES - 1];
    if (last == INVALID_ENTRY ||
        (last & 1) != (ring->index >> ring->log_entries & 1)) {
        return false;
    }
    ring->index++;
    return true;
}

void mlx_record_set(const DrvRing *ring, unsigned word, uint32_t value)
{
    value = GUINT32_TO_BE(value);
    drv_mem_write(ring->buf->drv, ring->record + word * sizeof(value), &value,
                  sizeof(value));
}

MlxCmd *mlx_eq_prepare(Drv *drv, uint64_t types, unsigned vector, MlxEq *eq)
{
    MlxCmd *cmd;
    uint8_t *eqc;

    *eq = (MlxEq){ .uar = drv->mlx->uar,
                   .ring = mlx_entries_new(drv, drv->log_eq_entries, 6) };
    cmd = mlx_cmd_with_pages(drv, MLX5_CMD_OP_CREATE_EQ,
                             MLX5_BYTES(create_eq_in), eq->ring.buf);
    eqc = MLX5_AT(create_eq_in, cmd->in, eq_context_entry);
    MLX5_SET64(create_eq_in, cmd->in, event_bitmask, types);
    MLX5_SET(eqc, eqc, log_eq_size, drv->log_eq_entries);
    MLX5_SET(eqc, eqc, log_page_size, drv->page_shift - QHCA_MIN_PAGE_SHIFT);
    MLX5_SET(eqc, eqc, uar_page, eq->uar);
    MLX5_SET(eqc, eqc, intr, vector);
    return cmd;
}

MlxEq *mlx_eq_new(Drv *drv, uint64_t types, unsigned vector)
{
    MlxEq *eq = drv_own(drv, sizeof(*eq));
    MlxCmd *cmd = mlx_eq_prepare(drv, types, vector, eq);

    eq->number = mlx_make(cmd);
    return eq;
}

void mlx_eq_update(const MlxEq *eq, bool arm)
{
    mlx_reg_write(eq->ring.buf->drv,
                  (uint64_t)eq->uar * DRV_PAGE +
                      (arm ? EQ_ARM_DOORBELL : EQ_UPDATE_DOORBELL),
                  eq->number << 24 | (eq->ring.index & QHCA_NUMBER_MASK));
}

bool mlx_poll_event(MlxEq *eq, uint8_t eqe[MLX_ENTRY_BYTES])
{
    if (!mlx_ring_pop(&eq->ring, eqe)) {
        return false;
    }
    mlx_eq_update(eq, true);
    return true;
}

/* Of a change of the port, that is its subtype. */
static uint32_t object_of(const uint8_t *eqe)
{
    const uint8_t *data = MLX5_AT(eqe, eqe, data);

    switch (MLX5_GET(eqe, eqe, type)) {
    case MLX5_EVENT_TYPE_COMP:
        return MLX5_GET(eqe_comp, data, cqn);
    case MLX5_EVENT_TYPE_CQ_ERROR:
        return MLX5_GET(eqe_cq_err, data, cqn);
    case MLX5_EVENT_TYPE_PORT_CHANGE:
        return MLX5_GET(eqe, eqe, sub_type);
    default:
        return MLX5_GET(eqe_qp_srq, data, qp_srq_n);
    }
}

void mlx_check_event(const char *where, Drv *drv, unsigned type,
                     uint32_t object)
{
    uint8_t eqe[MLX_ENTRY_BYTES];

    drv_settle(drv);
    if (!mlx_poll_event(type == MLX5_EVENT_TYPE_COMP ? drv->mlx->completions :
                                                       drv->mlx->events,
                        eqe)) {
        g_error("%s: no event of type 0x%x", where, type);
    }
    if (MLX5_GET(eqe, eqe, type) != type || object_of(eqe) != object) {
        g_error("%s: event 0x%x for 0x%x; expected 0x%x for 0x%x", where,
                MLX5_GET(eqe, eqe, type), object_of(eqe), type, object);
    }
}

void mlx_check_no_event(const char *where, MlxEq *eq)
{
    uint8_t eqe[MLX_ENTRY_BYTES];

    drv_settle(eq->ring.buf->drv);
    if (mlx_poll_event(eq, eqe)) {
        g_error("%s: unexpected event 0x%x for 0x%x", where,
                MLX5_GET(eqe, eqe, type), object_of(eqe));
    }
}

void mlx_start_cmdq(Drv *drv)
{
    drv->ops = &mlx_ops;
    drv->mlx = drv_own(drv, sizeof(*drv->mlx));
    drv->cmdq_addr = drv_mem_alloc(drv, DRV_PAGE, DRV_PAGE);
    mlx_reg_write(drv, MLX5_OFFSET(init_seg, cmdq_addr_h),
                  drv->cmdq_addr >> 32);
    mlx_reg_write(drv, MLX5_OFFSET(init_seg, cmdq_addr_l_sz), drv->cmdq_addr);
}

void mlx_start_function(Drv *drv)
{
    mlx_start_cmdq(drv);
    DRV_OK(MLX_ON(drv, ENABLE_HCA, 0));
    DRV_OK(MLX_ON(drv, INIT_HCA, 0));
    drv->mlx->uar = MLX_ALLOC(drv, ALLOC_UAR);
}

void mlx_start_alone(Drv *drv, unsigned station)
{
    Mlx *mlx;

    drv->station = station;
    mlx_start_function(drv);
    mlx = drv->mlx;
    mlx->commands =
        mlx_eq_new(drv, 1U << MLX5_EVENT_TYPE_CMD, MLX_CONTROL_VECTOR);
    mlx->events = mlx_eq_new(drv, OBJECT_EVENTS, MLX_CONTROL_VECTOR);
    mlx->completions = mlx_eq_new(drv, 0, MLX_COMPLETION_VECTOR);
    for (unsigned i = 0; i < DRV_NUM_GIDS; i++) {
        uint8_t gid[16];

        drv_station_gid(station, i, gid);
        DRV_OK(mlx_run(mlx_gid_cmd(drv, i, gid)));
    }
}

static MlxCmd *register_cmd(Drv *drv, unsigned id, size_t length)
{
    MlxCmd *cmd = mlx_cmd(drv, MLX5_CMD_OP_ACCESS_REG,
                          MLX5_BYTES(access_register_in) + length,
                          MLX5_BYTES(access_register_out) + length);

    MLX5_SET(access_register_in, cmd->in, register_id, id);
    MLX5_SET(paos_reg, REGISTER(cmd), local_port, QHCA_PORT_NUMBER);
    return cmd;
}

void mlx_start(Drv *drv, unsigned station)
{
    MlxCmd *mtu = register_cmd(drv, MLX5_REG_PMTU, MLX5_BYTES(pmtu_reg));
    MlxCmd *status = register_cmd(drv, MLX5_REG_PAOS, MLX5_BYTES(paos_reg));
    uint8_t eqe[MLX_ENTRY_BYTES];

    mlx_start_alone(drv, station);
    MLX5_SET(pmtu_reg, REGISTER(mtu), admin_mtu, DRV_PORT_MTU + MTU_OVERHEAD);
    DRV_OK(mlx_run(mtu));
    MLX5_SET(paos_reg, REGISTER(status), admin_status, MLX5_PORT_UP);
    MLX5_SET(paos_reg, REGISTER(status), ase, 1);
    DRV_OK(mlx_run(status));
    /* Tests start without the news that the port is up. */
    mlx_poll_event(drv->mlx->events, eqe);
}
