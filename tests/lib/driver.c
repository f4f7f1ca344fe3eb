/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Bringing a card up, and its command and event queues. */
#include "driver.h"

static const DrvOps native_ops = {
    .context_new = drv_context_new,
    .xrcd_new = drv_xrcd_new,
    .mr_register = drv_mr_register,
    .cq_new = drv_cq_new,
    .srq_new = drv_srq_new,
    .qp_new = drv_qp_new,
    .qp_start = drv_qp_start,
    .post = drv_post,
    .post_recv = drv_post_recv,
    .post_srq = drv_post_srq,
    .poll = drv_poll,
};

Drv *drv_new(const DrvBackend *backend, void *opaque)
{
    Drv *drv = g_new0(Drv, 1);

    drv->backend = backend;
    drv->opaque = opaque;
    drv->ops = &native_ops;
    drv->features = UINT64_MAX;
    drv->log_eq_entries = 6;
    drv->page_shift = QHCA_MIN_PAGE_SHIFT;
    drv->owned = g_ptr_array_new_full(64, g_free);
    return drv;
}

void drv_free(Drv *drv)
{
    g_ptr_array_unref(drv->owned);
    g_free(drv);
}

void *drv_own(Drv *drv, size_t size)
{
    void *memory = g_malloc0(size);

    g_ptr_array_add(drv->owned, memory);
    return memory;
}

uint32_t drv_reg_read(Drv *drv, uint64_t offset)
{
    return drv->backend->bar_read(drv->opaque, QHCA_BAR_REGS, offset, 4);
}

void drv_reg_write(Drv *drv, uint64_t offset, uint32_t value)
{
    drv->backend->bar_write(drv->opaque, QHCA_BAR_REGS, offset, value, 4);
}

void drv_doorbell(Drv *drv, uint32_t uar, unsigned offset, uint32_t value)
{
    drv->backend->bar_write(drv->opaque, QHCA_BAR_UAR,
                            (uint64_t)uar * QHCA_UAR_STRIDE + offset, value, 4);
}

void drv_mem_read(Drv *drv, uint64_t addr, void *data, size_t length)
{
    if (length) {
        drv->backend->mem_read(drv->opaque, addr, data, length);
    }
}

void drv_mem_write(Drv *drv, uint64_t addr, const void *data, size_t length)
{
    if (length) {
        drv->backend->mem_write(drv->opaque, addr, data, length);
    }
}

uint64_t drv_mem_alloc(Drv *drv, uint64_t length, uint64_t align)
{
    return drv->backend->mem_alloc(drv->opaque, length, align);
}

uint64_t drv_mem_dup(Drv *drv, const void *data, size_t length)
{
    uint64_t addr = drv_mem_alloc(drv, MAX(length, 1), 64);

    drv_mem_write(drv, addr, data, length);
    return addr;
}

void drv_advance(Drv *drv, int64_t ns)
{
    drv->backend->advance(drv->opaque, ns);
}

void drv_settle(Drv *drv)
{
    drv_advance(drv, 0);
}

static uint64_t post_desc(Drv *drv, const struct qhca_cmd_desc *desc)
{
    uint64_t addr =
        drv->cmdq_addr + drv->cmdq_producer % DRV_CMDQ_ENTRIES * sizeof(*desc);

    drv_mem_write(drv, addr, desc, sizeof(*desc));
    drv_reg_write(drv, QHCA_REG_CMDQ_PRODUCER, ++drv->cmdq_producer);
    return addr;
}

uint64_t drv_cmd_post(Drv *drv, unsigned opcode, const void *in,
                      size_t in_length)
{
    struct qhca_cmd_desc desc = {
        .opcode = opcode,
        .port = QHCA_PORT_NUMBER,
        .in_addr = drv_mem_dup(drv, in, in_length),
        .out_addr = drv->out_addr,
        .in_length = in_length,
        .out_length = sizeof(struct qhca_cmd_object),
    };

    return post_desc(drv, &desc);
}

enum qhca_reason drv_cmd_desc(Drv *drv, const struct qhca_cmd_desc *desc)
{
    uint64_t addr = post_desc(drv, desc);
    struct qhca_cmd_desc done;

    if (drv_reg_read(drv, QHCA_REG_CMDQ_CONSUMER) != drv->cmdq_producer) {
        drv_settle(drv);
    }
    drv_mem_read(drv, addr, &done, sizeof(done));
    if (!(done.status & QHCA_CMD_DONE)) {
        drv->status = QHCA_CMD_INTERNAL;
        return QHCA_REASON_CARD_FATAL;
    }
    drv->status = done.status & QHCA_CMD_STATUS_MASK;
    if (!drv->takes_false_replies) {
        g_assert_cmpint(drv->status == QHCA_CMD_OK, ==, done.reason == QHCA_OK);
    }
    return done.reason;
}

enum qhca_reason drv_cmd(Drv *drv, unsigned opcode, const void *in,
                         size_t in_length, void *out, size_t out_length)
{
    struct qhca_cmd_desc desc = {
        .opcode = opcode,
        .port = QHCA_PORT_NUMBER,
        .in_addr = in_length ? drv->in_addr : 0,
        .out_addr = out_length ? drv->out_addr : 0,
        .in_length = in_length,
        .out_length = out_length,
    };
    enum qhca_reason reason;

    g_assert_cmpuint(MAX(in_length, out_length), <=, QHCA_CMD_MAX_LENGTH);
    drv_mem_write(drv, drv->in_addr, in, in_length);
    reason = drv_cmd_desc(drv, &desc);
    drv_mem_read(drv, drv->out_addr, out, out_length);
    return reason;
}

enum qhca_reason drv_cmd_on(Drv *drv, unsigned opcode, uint32_t number)
{
    struct qhca_cmd_object in = { .number = number };

    return drv_cmd(drv, opcode, &in, sizeof(in), NULL, 0);
}

enum qhca_reason drv_cmd_make(Drv *drv, unsigned opcode, const void *in,
                              size_t in_length, uint32_t *number)
{
    struct qhca_cmd_object out = { 0 };
    enum qhca_reason reason =
        drv_cmd(drv, opcode, in, in_length, &out, sizeof(out));

    if (number && reason == QHCA_OK) {
        *number = out.number;
    }
    return reason;
}

uint64_t drv_query_counter(Drv *drv, unsigned group, unsigned number)
{
    struct qhca_cmd_query_counters in = { .group = group,
                                          .first = number,
                                          .count = 1 };
    uint64_t value = 0;

    DRV_OK(drv_cmd(drv, QHCA_CMD_QUERY_COUNTERS, &in, sizeof(in), &value,
                   sizeof(value)));
    return value;
}

void drv_eq_new(Drv *drv, unsigned index)
{
    struct qhca_cmd_create_eq cmd = { .index = index };

    drv->eq[index] =
        drv_ring_new(drv, drv->log_eq_entries, QHCA_EVENT_LOG_STRIDE);
    cmd.ring = drv_ring_desc(&drv->eq[index]);
    DRV_OK(DRV_CMD(drv, CREATE_EQ, &cmd));
}

bool drv_poll_event(Drv *drv, unsigned eq, struct qhca_event *event)
{
    if (!drv_ring_pop(&drv->eq[eq], event)) {
        return false;
    }
    drv_reg_write(drv, QHCA_REG_EQ_CONSUMER(eq), drv->eq[eq].index);
    return true;
}

void drv_station_mac(unsigned station, uint8_t mac[6])
{
    memcpy(mac, (uint8_t[6]){ 2, 0, 0, 0, 0, station }, 6);
}

void drv_station_gid(unsigned station, unsigned gid_index, uint8_t gid[16])
{
    const uint8_t ipv4[16] = { [10] = 0xff, 0xff, 10, 0, 0, station };
    const uint8_t ipv6[16] = { 0xfd, [15] = station };

    memcpy(gid, gid_index == DRV_GID_IPV6 ? ipv6 : ipv4, 16);
}

struct qhca_av drv_av(unsigned to_station, unsigned gid_index)
{
    struct qhca_av av = { .type = QHCA_AV_ROCE,
                          .hop_limit = 64,
                          .gid_index = gid_index };

    drv_station_mac(to_station, av.dmac);
    drv_station_gid(to_station, gid_index, av.dgid);
    return av;
}

struct qhca_cmd_set_gid drv_gid_entry(unsigned station, unsigned gid_index)
{
    struct qhca_cmd_set_gid entry = { .index = gid_index };

    drv_station_mac(station, entry.mac);
    drv_station_gid(station, gid_index, entry.gid);
    return entry;
}

void drv_start_cmdq(Drv *drv)
{
    if (!drv->cmdq_addr) {
        drv->cmdq_addr = drv_mem_alloc(drv, DRV_PAGE, DRV_PAGE);
        drv->in_addr = drv_mem_alloc(drv, QHCA_CMD_MAX_LENGTH, DRV_PAGE);
        drv->out_addr = drv_mem_alloc(drv, QHCA_CMD_MAX_LENGTH, DRV_PAGE);
    }
    drv->cmdq_producer = 0;
    drv_reg_write(drv, QHCA_REG_CMDQ_ADDR_LO, drv->cmdq_addr);
    drv_reg_write(drv, QHCA_REG_CMDQ_ADDR_HI, drv->cmdq_addr >> 32);
    drv_reg_write(drv, QHCA_REG_CMDQ_ENTRIES, DRV_CMDQ_ENTRIES);
    g_assert_cmphex(drv_reg_read(drv, QHCA_REG_STATUS), ==, QHCA_STATUS_READY);
}

void drv_start(Drv *drv, unsigned station)
{
    struct qhca_cmd_enable enable = { .version = QHCA_HW_VERSION };
    struct qhca_cmd_set_port port = { .mtu = DRV_PORT_MTU,
                                      .flags = QHCA_PORT_ENABLED };

    drv->station = station;
    drv_start_cmdq(drv);
    DRV_OK(drv_cmd(drv, QHCA_CMD_QUERY_CAPS, NULL, 0, &drv->caps,
                   sizeof(drv->caps)));
    enable.features = drv->caps.features & drv->features;
    DRV_OK(DRV_CMD(drv, ENABLE, &enable));
    drv_eq_new(drv, QHCA_ASYNC_EQ);
    drv_eq_new(drv, DRV_COMPLETION_EQ);
    drv_station_mac(station, port.mac);
    DRV_OK(DRV_CMD(drv, SET_PORT, &port));
    for (unsigned i = 0; i < MIN(DRV_NUM_GIDS, drv->caps.max_gids); i++) {
        struct qhca_cmd_set_gid entry = drv_gid_entry(station, i);

        DRV_OK(DRV_CMD(drv, SET_GID, &entry));
    }
}
