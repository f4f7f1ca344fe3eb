/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A reset or an unplug in the middle of the card's work. Another NIC in the
 * same machine receives a frame within the card's call to send it, and stores
 * it wherever the guest likes, also in a configuration register.
 */
#include <linux/pci_regs.h>
#include <linux/virtio_config.h>
#include <linux/virtio_net.h>
#include <linux/virtio_pci.h>
#include <linux/virtio_ring.h>

#include "machine.h"

#define NEIGHBOUR_DEVICE 6
#define NEIGHBOUR_PORT 0x1000
#define NEIGHBOUR_FRAME_BYTES 8192
#define TWO_PACKETS 2048

static Machine *machine_with_neighbour(const char *type)
{
    Machine *machine = machine_new(
        "-netdev hubport,id=near,hubid=0 -netdev hubport,id=far,hubid=0"
        " -device virtio-net-pci,addr=%d,netdev=far,romfile=" ANY_CARD0
        ",netdev=near",
        NEIGHBOUR_DEVICE, type);
    uint64_t config = machine_config(0, NEIGHBOUR_DEVICE);

    machine_write(machine, config + PCI_BASE_ADDRESS_0, NEIGHBOUR_PORT, 4);
    machine_write(machine, config + PCI_COMMAND,
                  PCI_COMMAND_IO | PCI_COMMAND_MASTER, 2);
    machine_start_drivers(machine);
    return machine;
}

/* The neighbour will take two frames, and store the first's start at @addr. */
static struct vring_used *aim_neighbour(Card *card, uint64_t addr)
{
    const uint16_t chained = VRING_DESC_F_WRITE | VRING_DESC_F_NEXT;
    Machine *machine = card->machine;
    unsigned entries =
        machine_in16(machine, NEIGHBOUR_PORT + VIRTIO_PCI_QUEUE_NUM);
    size_t ring_bytes = vring_size(entries, DRV_PAGE);
    uint64_t ring_addr = drv_mem_alloc(card->drv, ring_bytes, DRV_PAGE);
    uint64_t rest = drv_mem_alloc(card->drv, NEIGHBOUR_FRAME_BYTES, 1);
    struct vring ring;

    vring_init(&ring, entries, card_ram_at(card, ring_addr, ring_bytes),
               DRV_PAGE);
    ring.desc[0] =
        (struct vring_desc){ rest, sizeof(struct virtio_net_hdr), chained, 1 };
    ring.desc[1] = (struct vring_desc){ addr, sizeof(uint16_t), chained, 2 };
    ring.desc[2] =
        (struct vring_desc){ rest, NEIGHBOUR_FRAME_BYTES, VRING_DESC_F_WRITE };
    ring.avail->ring[1] = 2;
    ring.avail->idx = 2;
    machine_out(machine, NEIGHBOUR_PORT + VIRTIO_PCI_QUEUE_PFN,
                ring_addr >> VIRTIO_PCI_QUEUE_ADDR_SHIFT);
    machine_out16(machine, NEIGHBOUR_PORT + VIRTIO_PCI_STATUS,
                  VIRTIO_CONFIG_S_DRIVER_OK);
    return ring.used;
}

/* Posts a WRITE whose frames start with @value. */
static DrvQp *send_to_neighbour(Drv *drv, uint16_t value)
{
    DrvPd *pd = drv->ops->context_new(drv);
    DrvQp *qp = drv->ops->qp_new(pd, (DrvQpInit){ 0 });
    DrvMr *mr = drv->ops->mr_register(pd, drv_buf_new(drv, TWO_PACKETS, 0), 0);
    struct qhca_qp_attr attr = drv_attr_to(drv_default_attr(), 9, 9);

    memcpy(attr.av.dmac, &value, sizeof(value));
    drv->ops->qp_start(qp, attr);
    drv->ops->post(
        qp, &(DrvWr){ QHCA_WQE_WRITE, 1, .sge = drv_sge(mr, 0, TWO_PACKETS) });
    drv_settle(drv);
    return qp;
}

/*
 * The reset must wait until the card has returned, so both packets leave. The
 * second can be read because QEMU's reset leaves the bus master's memory
 * mapped.
 */
static void test_reset(const void *type)
{
    g_autoptr(Machine) machine = machine_with_neighbour(type);
    Card *card = &machine->card[0];
    struct vring_used *frames = aim_neighbour(card, card_device_control(card));

    send_to_neighbour(card->drv, PCI_EXP_DEVCTL_BCR_FLR);
    g_assert_cmpuint(frames->idx, ==, 2);
    card_map(card);
    card_check_reset(card);
}

/* The next packet cannot be read, nor the completion that says so written. */
static void test_unplug(const void *type)
{
    g_autoptr(Machine) machine = machine_with_neighbour(type);
    Card *card = &machine->card[0];
    struct vring_used *frames = aim_neighbour(card, card_slot_control(card));
    DrvQp *qp = send_to_neighbour(card->drv, SLOT_OFF);

    g_assert_cmpuint(frames->idx, ==, 1);
    DRV_EXPECT_NONE(qp->send_cq);
    EXPECT_TEXT(card_get(card, "mac"), "DeviceNotFound");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add_test_on_both_faces("/neighbour/reset", test_reset);
    add_test_on_both_faces("/neighbour/unplug", test_unplug);
    return g_test_run();
}
