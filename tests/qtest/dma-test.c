/* SPDX-License-Identifier: GPL-2.0-or-later */
/* DMA: pages of each size, and addresses that are not RAM. */
#include "machine.h"
#include "mlx5.h"

/* From QEMU's docs/specs/acpi_mem_hotplug.rst; slot 0 is selected at first. */
#define ACPI_DIMM_FLAGS_PORT 0xa14
#define ACPI_DIMM_EJECT 0x8
#define DIMM_ADDR (5L << 30)

typedef enum Nowhere {
    OWN_REGISTERS,
    OWN_DOORBELLS,
    OTHER_CARD,
    NO_MEMORY,
} Nowhere;

static void test_page_sizes(void)
{
    g_autoptr(Machine) machine = machine_new(CARD0);
    Drv *drv = machine->card[0].drv;

    machine_start_drivers(machine);
    for (drv->page_shift = 12; drv->page_shift <= 16; drv->page_shift++) {
        Pair pair = pair_new(drv, drv);

        pair_exercise(&pair);
        /* Once around the send ring. */
        for (unsigned id = 0; id < 1U << pair.qp[0]->sq.log_entries; id++) {
            DRV_POST(pair.qp[0], WRITE, .id = id);
            DRV_EXPECT(pair.qp[0]->send_cq, id, SUCCESS);
        }
    }
}

/* The other card's device memory would take any access that reached it. */
static uint64_t page_at(Machine *machine, Nowhere nowhere)
{
    Card *other = &machine->card[1];

    switch (nowhere) {
    case OWN_REGISTERS:
        return card_bar(&machine->card[0], QHCA_BAR_REGS);
    case OWN_DOORBELLS:
        return card_bar(&machine->card[0], QHCA_BAR_UAR);
    case OTHER_CARD:
        return card_bar(other, QHCA_BAR_DM) +
               drv_dm_new(drv_context_new(other->drv), DRV_PAGE);
    default:
        return MACHINE_NO_MEMORY;
    }
}

static DrvBuf *buffer_at(Drv *drv, uint64_t page)
{
    DrvBuf *buf = drv_buf_new(drv, DRV_PAGE, 0);

    buf->pages[0] = page;
    return buf;
}

static void check_buffers(Drv *drv, uint64_t page, uint32_t length)
{
    Pair source = pair_new(drv, drv);
    Pair target = pair_new(drv, drv);
    DrvMr *mr;

    mr = drv->ops->mr_register(source.qp[0]->pd, buffer_at(drv, page), 0);
    drv->ops->post(source.qp[0],
                   &(DrvWr){ QHCA_WQE_WRITE, 1, .sge = drv_sge(mr, 0, length),
                             .remote = drv_remote(source.mr[1], 0) });
    DRV_REFUSED(DRV_EXPECT(source.qp[0]->send_cq, 1, LOC_PROT_ERR).reason,
                DMA_FAILED);

    mr = drv->ops->mr_register(target.qp[1]->pd, buffer_at(drv, page),
                               DRV_ACCESS_ALL);
    drv_fill(target.mr[0]->buf, 0, length, 1);
    drv->ops->post(target.qp[0],
                   &(DrvWr){ QHCA_WQE_WRITE, 2,
                             .sge = drv_sge(target.mr[0], 0, length),
                             .remote = drv_remote(mr, 0) });
    DRV_EXPECT(target.qp[0]->send_cq, 2, REM_OP_ERR);
}

static void check_ring(Drv *drv, uint64_t page)
{
    DrvPd *pd = drv_context_new(drv);
    struct qhca_cmd_create_qp cmd;
    DrvQp *qp = drv_qp_prepare(
        pd, (DrvQpInit){ .log_entries = 1, .sq_log_stride = 6 }, &cmd);

    cmd.sq.pages = drv_buf_list(buffer_at(drv, page));
    DRV_OK(DRV_MAKE(drv, CREATE_QP, &cmd, &qp->number));
    drv_qp_start(qp, drv_attr_to(drv_default_attr(), drv->station, qp->number));
    drv_ring_sq(qp);
    drv_settle(drv);
    g_assert_cmpuint(drv_qp_query(qp).state, ==, QHCA_QPS_ERR);
}

static enum qhca_reason query_caps_to(Drv *drv, uint64_t addr)
{
    struct qhca_cmd_desc desc = { .opcode = QHCA_CMD_QUERY_CAPS,
                                  .port = QHCA_PORT_NUMBER,
                                  .out_addr = addr,
                                  .out_length = sizeof(struct qhca_caps) };

    return drv_cmd_desc(drv, &desc);
}

static void check_mailbox(Drv *drv, uint64_t addr)
{
    DRV_REFUSED(query_caps_to(drv, addr), DMA_FAILED);
}

static void test_not_ram(const void *data)
{
    g_autoptr(Machine) machine = machine_new(CARD0 CARD1);
    Drv *drv = machine->card[0].drv;
    Nowhere nowhere = GPOINTER_TO_UINT(data);
    Pair bystander;
    uint64_t page;

    machine_start_drivers(machine);
    bystander = pair_new(drv, drv);
    page = page_at(machine, nowhere);
    /* Words take another path through the device than other lengths do. */
    check_buffers(drv, page, 4);
    check_buffers(drv, page, 8);
    check_buffers(drv, page, 1000);
    check_ring(drv, page);
    check_mailbox(drv, page);
    if (nowhere == OTHER_CARD) {
        g_assert_cmphex(machine_read(machine, page, 8), ==, 0);
    }
    g_assert_cmpuint(DRV_REFUSALS(drv, BAD_REGISTER), ==, 0);
    g_assert_cmpuint(DRV_REFUSALS(drv, DOORBELL_BAD_ACCESS), ==, 0);
    pair_exercise(&bystander);
}

/* A write to its own BAR 0 would be one to the command doorbell or a UAR. */
static void test_mlx5_not_ram(void)
{
    g_autoptr(Machine) machine = machine_new(MLX5_CARD0);
    Card *card = &machine->card[0];
    Pair bystander;

    machine_start_drivers(machine);
    bystander = pair_new(card->drv, card->drv);
    for (uint32_t length = 4; length <= 1024; length *= 16) {
        uint64_t uar = (uint64_t)bystander.qp[0]->pd->uar * DRV_PAGE;

        check_buffers(card->drv, card_bar(card, 0), length);
        check_buffers(card->drv, card_bar(card, 0) + uar, length);
        check_buffers(card->drv, MACHINE_NO_MEMORY, length);
    }
    g_assert_null(strstr(card_get(card, "inspect-refusals"), "bad_register"));
    g_assert_null(strstr(card_get(card, "inspect-refusals"), "doorbell"));
    pair_exercise(&bystander);
}

static void test_mlx5_bus_master_off(void)
{
    g_autoptr(Machine) machine = machine_new(MLX5_CARD0);
    Card *card = &machine->card[0];
    Pair pair;

    machine_start_drivers(machine);
    card_set_bus_master(card, false);
    DRV_REFUSED(MLX_ON(card->drv, NOP, 0), CARD_FATAL);
    EXPECT_TEXT(card_get(card, "inspect-refusals"),
                "the command queue cannot be read: bus mastering is off");

    card_set_bus_master(card, true);
    machine_start_drivers(machine);
    pair = pair_new(card->drv, card->drv);
    pair_exercise(&pair);
}

static void test_edges_of_memory(void)
{
    g_autoptr(Machine) machine = machine_new(CARD0);
    Drv *drv = machine->card[0].drv;

    machine_start_drivers(machine);
    check_mailbox(drv, MACHINE_RAM_BASE + MACHINE_RAM_BYTES - 64);
    check_mailbox(drv, UINT64_MAX - 63);
    g_assert_cmphex(machine_read(machine, 0, 8), ==, 0);
}

static void test_rom_stays(void)
{
    const uint64_t reset_vector = 0xfffffff0;
    g_autoptr(Machine) machine = machine_new(CARD0);
    uint64_t before = machine_read(machine, reset_vector, 8);

    machine_start_drivers(machine);
    check_mailbox(machine->card[0].drv,
                  reset_vector + 8 - sizeof(struct qhca_caps));
    g_assert_cmphex(machine_read(machine, reset_vector, 8), ==, before);
}

static void check_dimm_is_reached(Machine *machine)
{
    Drv *drv = machine->card[0].drv;
    uint64_t start;

    machine_write(machine, DIMM_ADDR, 0, sizeof(start));
    DRV_OK(query_caps_to(drv, DIMM_ADDR));
    start = machine_read(machine, DIMM_ADDR, sizeof(start));
    g_assert_cmpmem(&start, sizeof(start), &drv->caps, sizeof(start));
}

static void test_memory_goes_and_comes(void)
{
    g_autoptr(Machine) machine =
        machine_new("-m %ldB,slots=1,maxmem=1G"
                    " -object memory-backend-ram,id=more,size=128M"
                    " -device pc-dimm,memdev=more,addr=%ld" CARD0,
                    MACHINE_LOW_RAM_BYTES + MACHINE_RAM_BYTES, DIMM_ADDR);

    machine_start_drivers(machine);
    check_dimm_is_reached(machine);

    machine_out(machine, ACPI_DIMM_FLAGS_PORT, ACPI_DIMM_EJECT);
    check_mailbox(machine->card[0].drv, DIMM_ADDR);

    QMP_OK(machine,
           "{'execute':'device_add','arguments':"
           "{'driver':'pc-dimm','memdev':'more','addr':%ld}}",
           DIMM_ADDR);
    check_dimm_is_reached(machine);
}

static void test_bus_master_off(void)
{
    g_autoptr(Machine) machine = machine_new(CARD0);
    Card *card = &machine->card[0];
    Pair pair;

    machine_start_drivers(machine);
    pair = pair_new(card->drv, card->drv);
    card_set_bus_master(card, false);
    pair_post_write(&pair, 1);
    DRV_EXPECT_NONE(pair.qp[0]->send_cq);
    DRV_EXPECT_BYTES(pair.mr[1]->buf, 0, PAIR_BYTES, 0);
    DRV_REFUSED(drv_cmd_on(card->drv, QHCA_CMD_DESTROY_MR, pair.mr[0]->key),
                CARD_FATAL);
    EXPECT_TEXT(card_get(card, "inspect-refusals"),
                "an event queue cannot be written: bus mastering is off");

    card_set_bus_master(card, true);
    drv_reg_write(card->drv, QHCA_REG_RESET, QHCA_RESET_CARD);
    machine_start_drivers(machine);
    pair = pair_new(card->drv, card->drv);
    pair_exercise(&pair);
}

/* The write of the doorbell leaves most of it to QEMU's main loop. */
static void test_largest_region(void)
{
    g_autoptr(Machine) machine = machine_new(CARD0);
    Drv *drv = machine->card[0].drv;
    struct qhca_cmd_create_mr cmd;
    struct qhca_cmd_desc desc;
    uint64_t addr;

    machine_start_drivers(machine);
    cmd = drv_huge_mr_cmd(drv_context_new(drv), MACHINE_RAM_BASE,
                          drv->caps.max_list_pages);
    addr = drv_cmd_post(drv, QHCA_CMD_CREATE_MR, &cmd, sizeof(cmd));
    /* As a driver does that waits with its interrupts off. */
    do {
        g_assert_cmphex(drv_reg_read(drv, QHCA_REG_STATUS), ==,
                        QHCA_STATUS_READY);
        drv_mem_read(drv, addr, &desc, sizeof(desc));
    } while (!desc.status);
    DRV_OK(desc.reason);
    EXPECT_TEXT(card_get(&machine->card[0], "inspect-mr"),
                "\"pages\": 16777216");
}

int main(int argc, char **argv)
{
    static const char *const names[] = {
        [OWN_REGISTERS] = "/dma/not-ram/own-registers",
        [OWN_DOORBELLS] = "/dma/not-ram/own-doorbells",
        [OTHER_CARD] = "/dma/not-ram/other-card",
        [NO_MEMORY] = "/dma/not-ram/no-memory",
    };

    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/dma/page-sizes", test_page_sizes);
    for (unsigned i = 0; i < G_N_ELEMENTS(names); i++) {
        g_test_add_data_func(names[i], GUINT_TO_POINTER(i), test_not_ram);
    }
    g_test_add_func("/dma/edges-of-memory", test_edges_of_memory);
    g_test_add_func("/dma/rom", test_rom_stays);
    g_test_add_func("/dma/memory-goes-and-comes", test_memory_goes_and_comes);
    g_test_add_func("/dma/bus-master-off", test_bus_master_off);
    g_test_add_func("/dma/largest-region", test_largest_region);
    g_test_add_func("/dma/mlx5/not-ram", test_mlx5_not_ram);
    g_test_add_func("/dma/mlx5/bus-master-off", test_mlx5_bus_master_off);
    return g_test_run();
}
