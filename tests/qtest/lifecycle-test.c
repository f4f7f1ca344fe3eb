/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reset, stop and resume, plug and unplug. */
#include <linux/pci_regs.h>

#include "machine.h"
#include "mlx5.h"

/* Leaves a retry timer running, for a peer that is not there. */
static DrvQp *start_retrying(Drv *drv)
{
    DrvQp *qp = drv->ops->qp_new(drv->ops->context_new(drv), (DrvQpInit){ 0 });

    drv->ops->qp_start(qp, drv_attr_to(drv_default_attr(), 9, 9));
    drv->ops->post(qp, &(DrvWr){ QHCA_WQE_WRITE, .id = 1 });
    DRV_EXPECT_NONE(qp->send_cq);
    return qp;
}

/* The interrupt comes from the bottom half, as the retries run out. */
static void interrupt_at(Card *card, uint64_t addr, uint32_t data)
{
    DrvQp *qp = start_retrying(card->drv);

    G_STATIC_ASSERT(DRV_COMPLETION_EQ == MLX_COMPLETION_VECTOR);
    card_route_vector(card, DRV_COMPLETION_EQ, addr, data);
    (card->is_mlx5 ? mlx_cq_arm : drv_cq_arm)(qp->send_cq, QHCA_ARM_ANY);
    DRV_EXPECT(qp->send_cq, 1, RETRY_EXC_ERR);
    drv_settle(card->drv);
}

static void reset_by_register(Card *card)
{
    if (card->is_mlx5) {
        mlx_reg_write(card->drv, MLX5_OFFSET(init_seg, cmdq_addr_l_sz),
                      MLX5_INITIAL_SEG_NIC_INTERFACE_SW_RESET << 8);
    } else {
        drv_reg_write(card->drv, QHCA_REG_RESET, QHCA_RESET_CARD);
    }
}

static void reset_by_flr(Card *card)
{
    machine_write(card->machine, card_device_control(card),
                  PCI_EXP_DEVCTL_BCR_FLR, 2);
    card_map(card);
}

static void reset_by_machine(Card *card)
{
    QMP_OK(card->machine, "{'execute':'system_reset'}");
    machine_advance(card->machine, 0);
    machine_map_cards(card->machine);
}

static void test_resets(const void *type)
{
    void (*const resets[])(Card *) = { reset_by_register, reset_by_flr,
                                       reset_by_machine };
    g_autoptr(Machine) machine = machine_new(ANY_CARD0, (const char *)type);
    Card *card = &machine->card[0];

    machine_start_drivers(machine);
    for (size_t i = 0; i < G_N_ELEMENTS(resets); i++) {
        DrvQp *qp = start_retrying(card->drv);
        struct qhca_cqe cqe;

        resets[i](card);
        g_assert_false(drv_wait(qp->send_cq, &cqe));
        card_check_reset(card);
    }
}

static void test_interrupt_that_resets(const void *type)
{
    g_autoptr(Machine) machine = machine_new(ANY_CARD0, (const char *)type);
    Card *card = &machine->card[0];

    machine_start_drivers(machine);
    interrupt_at(card, card_device_control(card), PCI_EXP_DEVCTL_BCR_FLR);
    card_map(card);
    card_check_reset(card);
}

static void test_interrupt_that_unplugs(const void *type)
{
    g_autoptr(Machine) machine = machine_new(ANY_CARD0, (const char *)type);
    Card *card = &machine->card[0];

    machine_start_drivers(machine);
    interrupt_at(card, card_slot_control(card), SLOT_OFF);
    EXPECT_TEXT(card_get(card, "mac"), "DeviceNotFound");
}

static void stage_on_mlx5(DrvQp *qp, const DrvWr *wr)
{
    mlx_push(&qp->sq, qp->number, mlx_encode_send(qp, wr), wr->id);
}

static void ring_send_queue(const Card *card, DrvQp *qp)
{
    if (card->is_mlx5) {
        mlx_ring_sq(qp->drv, qp->pd->uar, qp->number);
    } else {
        drv_ring_sq(qp);
    }
}

static void test_stopped_vm_gets_no_dma(const void *type)
{
    g_autoptr(Machine) machine = machine_new(ANY_CARD0, (const char *)type);
    Card *card = &machine->card[0];
    Drv *drv = card->drv;
    g_autofree uint8_t *before = NULL;
    Pair pair;

    machine_start_drivers(machine);
    pair = pair_new(drv, drv);
    QMP_OK(machine, "{'execute':'stop'}");
    drv_fill(pair.mr[0]->buf, 0, PAIR_BYTES, 1);
    (card->is_mlx5 ? stage_on_mlx5 : drv_stage)(
        pair.qp[0], &(DrvWr){ .opcode = QHCA_WQE_WRITE,
                              .id = 1,
                              .sge = drv_sge(pair.mr[0], 0, PAIR_BYTES),
                              .remote = drv_remote(pair.mr[1], 0) });
    before = g_memdup2(machine->ram, machine->ram_used);
    ring_send_queue(card, pair.qp[0]);
    drv_settle(drv);
    g_assert_cmpmem(machine->ram, machine->ram_used, before, machine->ram_used);

    QMP_OK(machine, "{'execute':'cont'}");
    ring_send_queue(card, pair.qp[0]);
    pair_expect_write(&pair, 1);
}

static void plug_and_unplug(Card *card, const char *type)
{
    QMP_OK(card->machine,
           "{'execute':'device_add','arguments':"
           "{'driver':'%s','id':'nic0','bus':'slot0'}}",
           type);
    card_set_power(card, true);
    card_check_reset(card);
    start_retrying(card->drv);
    card_set_power(card, false);
    g_assert_false(card->present);
    machine_advance(card->machine, 10 * DRV_SECOND);
}

static void test_plug_and_unplug(const void *type)
{
    g_autoptr(Machine) machine = machine_new("%s", "");

    EXPECT_TEXT(machine_qmp(machine,
                            "{'execute':'device_add','arguments':{'driver':"
                            "'%s','id':'nic0','bus':'slot0','max-qps':0}}",
                            (const char *)type),
                "max-qps");
    for (int cycle = 0; cycle < 5; cycle++) {
        plug_and_unplug(&machine->card[0], type);
    }
}

static void test_idle_card_is_small(const void *type)
{
    g_autoptr(Machine) without = machine_new("%s", "");
    g_autoptr(Machine) with = machine_new(ANY_CARD0, (const char *)type);
    int64_t kib;

    machine_start_drivers(without);
    machine_start_drivers(with);
    kib = (int64_t)(machine_resident_kib(with) - machine_resident_kib(without));
    g_test_message("an idle card takes %" G_GINT64_FORMAT " KiB", kib);
    g_assert_cmpint(kib, <, 8192);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add_test_on_both_faces("/lifecycle/resets", test_resets);
    add_test_on_both_faces("/lifecycle/interrupt-that-resets",
                           test_interrupt_that_resets);
    add_test_on_both_faces("/lifecycle/interrupt-that-unplugs",
                           test_interrupt_that_unplugs);
    add_test_on_both_faces("/lifecycle/stopped-vm-gets-no-dma",
                           test_stopped_vm_gets_no_dma);
    add_test_on_both_faces("/lifecycle/plug-and-unplug", test_plug_and_unplug);
    add_test_on_both_faces("/lifecycle/idle-card-is-small",
                           test_idle_card_is_small);
    return g_test_run();
}
