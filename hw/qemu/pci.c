/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The PCI Express function: BARs, MSI-X, reset and unplug. */
#include "qemu/osdep.h"
#include "hw/pci/msix.h"
#include "hw/pci/pcie.h"
#include "qapi/error.h"
#include "qemu/module.h"

#include "qhca/regs.h"
#include "qhca/uar.h"
#include "compat.h"
#include "device.h"

#define QHCA_MSIX_CAP_OFFSET 0x40
#define QHCA_EXPRESS_CAP_OFFSET 0x80

/*
 * Behind a bridge, only prefetchable BARs can lie above 4 GiB. Reading the
 * large ones has no side effect.
 */
static const struct {
    const char *name;
    unsigned index;
    uint8_t flags;
} qhca_bar_layout[QHCA_NUM_BARS] = {
    { "qhca-regs", QHCA_BAR_REGS, 0 },
    { "qhca-uar", QHCA_BAR_UAR, PCI_BASE_ADDRESS_MEM_PREFETCH },
    { "qhca-dm", QHCA_BAR_DM, PCI_BASE_ADDRESS_MEM_PREFETCH },
};

static uint64_t qhca_mmio_read(void *opaque, hwaddr addr, unsigned size)
{
    QhcaBar *bar = opaque;
    QhcaDevice *s = bar->device;
    uint64_t value;

    /* A vCPU may have waited for the big lock while we were unplugged. */
    if (!s->card) {
        return UINT64_MAX;
    }
    qhca_host_enter(s);
    value = qhca_bar_read(s->card, bar->index, addr, size);
    qhca_host_leave_and_interrupt(s);
    return value;
}

static void qhca_mmio_write(void *opaque, hwaddr addr, uint64_t value,
                            unsigned size)
{
    QhcaBar *bar = opaque;
    QhcaDevice *s = bar->device;

    if (!s->card) {
        return;
    }
    qhca_host_enter(s);
    s->batching.ringing =
        bar->index == QHCA_BAR_UAR && addr % QHCA_UAR_STRIDE == QHCA_UAR_SQ;
    if (s->batching.ringing) {
        qhca_batching_count_ring(s);
    }
    qhca_bar_write(s->card, bar->index, addr, value, size);
    s->batching.ringing = false;
    qhca_host_leave_and_interrupt(s);
}

/* Every access reaches the card whole; the card refuses the wrong ones. */
static const MemoryRegionOps qhca_mmio_ops = {
    .read = qhca_mmio_read,
    .write = qhca_mmio_write,
    .endianness = DEVICE_LITTLE_ENDIAN,
    .valid = { .min_access_size = 1, .max_access_size = 8, .unaligned = true },
    .impl = { .min_access_size = 1, .max_access_size = 8, .unaligned = true },
};

static void qhca_pci_init_bars(QhcaDevice *s)
{
    for (int i = 0; i < QHCA_NUM_BARS; i++) {
        QhcaBar *bar = &s->bars[i];
        uint64_t size = qhca_bar_size(s->card, qhca_bar_layout[i].index);

        if (!size) {
            continue;
        }
        bar->device = s;
        bar->index = qhca_bar_layout[i].index;
        memory_region_init_io(&bar->region, OBJECT(s), &qhca_mmio_ops, bar,
                              qhca_bar_layout[i].name, pow2ceil(size));
        pci_register_bar(PCI_DEVICE(s), (int)bar->index,
                         PCI_BASE_ADDRESS_MEM_TYPE_64 |
                             qhca_bar_layout[i].flags,
                         &bar->region);
    }
}

static bool qhca_pci_init_capabilities(QhcaDevice *s, Error **errp)
{
    PCIDevice *pci = PCI_DEVICE(s);
    MemoryRegion *regs = &s->bars[0].region;

    if (msix_init(pci, QHCA_NUM_VECTORS, regs, QHCA_BAR_REGS,
                  QHCA_MSIX_TABLE_OFFSET, regs, QHCA_BAR_REGS,
                  QHCA_MSIX_PBA_OFFSET, QHCA_MSIX_CAP_OFFSET, errp) < 0) {
        return false;
    }
    if (pcie_endpoint_cap_init(pci, QHCA_EXPRESS_CAP_OFFSET) < 0) {
        error_setg(errp, "cannot add the PCI Express capability");
        msix_uninit(pci, regs, regs);
        return false;
    }
    pcie_cap_flr_init(pci);
    for (unsigned vector = 0; vector < QHCA_NUM_VECTORS; vector++) {
        msix_vector_use(pci, vector);
    }
    return true;
}

static void qhca_pci_realize(PCIDevice *pci, Error **errp)
{
    QhcaDevice *s = QHCA(pci);

    if (!qhca_host_realize(s, errp)) {
        return;
    }
    qhca_pci_init_bars(s);
    if (!qhca_pci_init_capabilities(s, errp)) {
        qhca_host_unrealize(s);
    }
}

static void qhca_pci_exit(PCIDevice *pci)
{
    QhcaDevice *s = QHCA(pci);

    qhca_host_unrealize(s);
    pcie_cap_exit(pci);
    msix_unuse_all_vectors(pci);
    msix_uninit(pci, &s->bars[0].region, &s->bars[0].region);
}

static void qhca_pci_write_config(PCIDevice *pci, uint32_t addr, uint32_t value,
                                  int length)
{
    pci_default_write_config(pci, addr, value, length);
    pcie_cap_flr_write_config(pci, addr, value, length);
}

static void qhca_pci_reset_hold(Object *obj, ResetType type)
{
    qhca_host_reset(QHCA(obj));
}

static void qhca_instance_init(Object *obj)
{
    qhca_config_init(&QHCA(obj)->config);
}

static void qhca_instance_finalize(Object *obj)
{
    g_free(QHCA(obj)->waiting_faults);
}

static void qhca_class_init(ObjectClass *oc, QhcaClassData *data)
{
    DeviceClass *dc = DEVICE_CLASS(oc);
    PCIDeviceClass *pc = PCI_DEVICE_CLASS(oc);

    pc->realize = qhca_pci_realize;
    pc->exit = qhca_pci_exit;
    pc->config_write = qhca_pci_write_config;
    pc->vendor_id = QHCA_PCI_VENDOR_ID;
    pc->device_id = QHCA_PCI_DEVICE_ID;
    pc->revision = QHCA_PCI_REVISION;
    pc->class_id = PCI_CLASS_NETWORK_ETHERNET;

    RESETTABLE_CLASS(oc)->phases.hold = qhca_pci_reset_hold;

    dc->vmsd = &qhca_vmstate;
    dc->desc = "RDMA NIC (RoCEv2)";
    set_bit(DEVICE_CATEGORY_NETWORK, dc->categories);
    qhca_props_class_init(dc);
    qhca_monitor_class_init(oc);
}

static const TypeInfo qhca_types[] = {
    {
        .name = TYPE_QHCA,
        .parent = TYPE_PCI_DEVICE,
        .instance_size = sizeof(QhcaDevice),
        .instance_init = qhca_instance_init,
        .instance_finalize = qhca_instance_finalize,
        .class_init = qhca_class_init,
        .interfaces = (InterfaceInfo[]){ { INTERFACE_PCIE_DEVICE }, { NULL } },
    },
};

DEFINE_TYPES(qhca_types)
