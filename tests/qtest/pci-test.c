/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The PCI function: identity, BARs, doorbell pages and interrupts. */
#include <linux/pci_regs.h>

#include "machine.h"

#define MSI_DATA 0x1234

static uint64_t bar_size(Card *card, uint64_t bar)
{
    uint64_t addr = card_config(card) + PCI_BASE_ADDRESS_0 + 4 * bar;
    uint32_t bits;

    machine_write(card->machine, addr, UINT32_MAX, 4);
    bits = machine_read(card->machine, addr, 4);
    machine_write(card->machine, addr, card_bar(card, bar), 4);
    g_assert_true(!bits || bits & PCI_BASE_ADDRESS_MEM_TYPE_64);
    return (uint32_t) - (bits & PCI_BASE_ADDRESS_MEM_MASK);
}

static void test_identity(void)
{
    g_autoptr(Machine) machine =
        machine_new(CARD0 ",mac=02:11:22:33:44:55" CARD1 ",dm=off,max-uars=3");
    Card *card = &machine->card[0];
    uint64_t config = card_config(card);
    uint64_t express = card_capability(card, PCI_CAP_ID_EXP);
    uint64_t msix = card_capability(card, PCI_CAP_ID_MSIX);
    struct qhca_port_attr port;

    g_assert_cmphex(machine_read(machine, config, 4), ==, 0x10f81af4);
    g_assert_cmphex(machine_read(machine, config + PCI_CLASS_REVISION, 4), ==,
                    0x02000001);
    g_assert_true(machine_read(machine, express + PCI_EXP_DEVCAP, 4) &
                  PCI_EXP_DEVCAP_FLR);
    g_assert_cmpuint(machine_read(machine, msix + PCI_MSIX_FLAGS, 2), ==,
                     QHCA_NUM_VECTORS - 1);
    g_assert_cmphex(bar_size(card, QHCA_BAR_REGS), ==, QHCA_BAR_REGS_SIZE);
    g_assert_cmphex(bar_size(card, QHCA_BAR_UAR), ==, 64 << 20);
    g_assert_cmphex(bar_size(card, QHCA_BAR_DM), ==, 1 << 20);
    g_assert_cmphex(bar_size(&machine->card[1], QHCA_BAR_UAR), ==, 256 << 10);
    g_assert_cmphex(bar_size(&machine->card[1], QHCA_BAR_DM), ==, 0);

    g_assert_cmphex(drv_reg_read(card->drv, QHCA_REG_MAGIC), ==, QHCA_MAGIC);
    machine_start_drivers(machine);
    DRV_OK(
        drv_cmd(card->drv, QHCA_CMD_QUERY_PORT, NULL, 0, &port, sizeof(port)));
    g_assert_cmpmem(port.permanent_mac, 6, "\x02\x11\x22\x33\x44\x55", 6);
    DRV_REFUSED(drv_cmd(card->drv, 0xff, NULL, 0, NULL, 0), CMD_UNKNOWN_OPCODE);
}

static void test_accesses_arrive_whole(void)
{
    g_autoptr(Machine) machine = machine_new(CARD0);
    Card *card = &machine->card[0];
    uint64_t regs = card_bar(card, QHCA_BAR_REGS);
    uint64_t uar = card_bar(card, QHCA_BAR_UAR);
    uint64_t dm = card_bar(card, QHCA_BAR_DM);
    uint64_t start_ns;
    DrvPd *pd;

    machine_start_drivers(machine);
    pd = drv_context_new(card->drv);
    uar += (uint64_t)pd->uar * QHCA_UAR_STRIDE;
    dm += drv_dm_new(pd, DRV_PAGE);

    start_ns = machine_read(machine, uar + QHCA_UAR_CLOCK, 8);
    machine_advance(machine, 5 * DRV_SECOND);
    g_assert_cmpuint(machine_read(machine, uar + QHCA_UAR_CLOCK, 8) - start_ns,
                     ==, 5 * DRV_SECOND);

    machine_write(machine, dm + 3, UINT64_C(0x1122334455667788), 8);
    g_assert_cmphex(machine_read(machine, dm + 10, 1), ==, 0x11);

    /* Split or widened, each of these would be a valid access. */
    machine_read(machine, regs + QHCA_REG_MAGIC, 8);
    machine_read(machine, regs + QHCA_REG_MAGIC, 1);
    machine_read(machine, regs + QHCA_REG_MAGIC + 2, 4);
    g_assert_cmpuint(DRV_REFUSALS(card->drv, BAD_REGISTER), ==, 3);
    machine_write(machine, uar + QHCA_UAR_SQ, 1, 8);
    g_assert_cmpuint(DRV_REFUSALS(card->drv, DOORBELL_BAD_ACCESS), ==, 1);
    g_assert_cmpuint(DRV_REFUSALS(card->drv, DOORBELL_NO_SUCH_QUEUE), ==, 0);
}

/* Every page of a context's 64 KiB is its own, and no other is. */
static void test_ring_from_another_page(void)
{
    g_autoptr(Machine) machine = machine_new(CARD0);
    Drv *drv = machine->card[0].drv;
    Pair pair;
    DrvQp *qp;

    machine_start_drivers(machine);
    pair = pair_new(drv, drv);
    qp = pair.qp[0];
    drv_stage(qp, &(DrvWr){ .opcode = QHCA_WQE_WRITE, .id = 1 });
    for (unsigned page = 0; page < 64 * 1024; page += DRV_PAGE) {
        drv_doorbell(drv, pair.qp[1]->pd->uar, page + QHCA_UAR_SQ, qp->number);
    }
    DRV_EXPECT_NONE(qp->send_cq);
    g_assert_cmpuint(DRV_REFUSALS(drv, DOORBELL_WRONG_UAR), ==, 1);
    drv_ring_sq(qp);
    DRV_EXPECT(qp->send_cq, 1, SUCCESS);
}

static void complete_armed(const Pair *pair, unsigned id)
{
    DrvCq *cq = pair->qp[0]->send_cq;

    drv_cq_arm(cq, QHCA_ARM_ANY);
    pair_post_write(pair, id);
    pair_expect_write(pair, id);
    DRV_EXPECT_EVENT(cq->drv, COMPLETION, cq->number);
}

static void test_msix(void)
{
    g_autoptr(Machine) machine = machine_new(CARD0);
    Card *card = &machine->card[0];
    uint64_t pending = card_bar(card, QHCA_BAR_REGS) + QHCA_MSIX_PBA_OFFSET;
    uint64_t target = drv_mem_alloc(card->drv, 4, 4);
    Pair pair;

    machine_start_drivers(machine);
    pair = pair_new(card->drv, card->drv);

    /* Masked, it waits. */
    complete_armed(&pair, 1);
    g_assert_cmphex(machine_read(machine, pending, 4), ==,
                    1 << DRV_COMPLETION_EQ);
    card_route_vector(card, DRV_COMPLETION_EQ, target, MSI_DATA);
    g_assert_cmphex(machine_read(machine, target, 4), ==, MSI_DATA);
    g_assert_cmphex(machine_read(machine, pending, 4), ==, 0);

    machine_write(machine, target, 0, 4);
    pair_post_write(&pair, 2);
    pair_expect_write(&pair, 2);
    g_assert_cmphex(machine_read(machine, target, 4), ==, 0);
    complete_armed(&pair, 3);
    g_assert_cmphex(machine_read(machine, target, 4), ==, MSI_DATA);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/pci/identity", test_identity);
    g_test_add_func("/pci/accesses-arrive-whole", test_accesses_arrive_whole);
    g_test_add_func("/pci/ring-from-another-page", test_ring_from_another_page);
    g_test_add_func("/pci/msix", test_msix);
    return g_test_run();
}
