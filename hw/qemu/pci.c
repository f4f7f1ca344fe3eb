/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The PCI Express function: BARs, MSI-X, reset and unplug. */
#include "qemu/osdep.h"
#include "hw/pci/msix.h"
#include "hw/pci/pcie.h"
#include "qapi/error.h"
#include "qemu/module.h"

#include "device.h"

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

static void qhca_send_doorbell(QhcaBar *bar, hwaddr addr, uint64_t value,
                               unsigned size)
{
    QhcaDevice *s = bar->device;
    bool polls = qhca_polling_applies(s);

    if (!polls) {
        qhca_batching_before_doorbell(s);
    }
    s->runs_itself = true;
    qhca_host_enter(s);
    qhca_bar_write(s->card, bar->index, addr, value, size);
    qhca_host_leave_and_interrupt(s);
    /* If that has unplugged us, RCU still keeps @s until this access ends. */
    if (s->card && polls) {
        qhca_polling_after_doorbell(s);
    } else if (s->card) {
        qhca_batching_after_doorbell(s);
    }
    s->runs_itself = false;
}

static void qhca_mmio_write(void *opaque, hwaddr addr, uint64_t value,
                            unsigned size)
{
    QhcaBar *bar = opaque;
    QhcaDevice *s = bar->device;

    if (!s->card) {
        return;
    }
    if (qhca_is_send_doorbell(s->card, bar->index, addr)) {
        qhca_send_doorbell(bar, addr, value, size);
        return;
    }
    qhca_host_enter(s);
    qhca_bar_write(s->card, bar->index, addr, value, size);
    qhca_host_leave_and_interrupt(s);
}

static void qhca_pci_init_bar(QhcaDevice *s, unsigned index)
{
    const QhcaPciBar *layout = &s->layout.bars[index];
    QhcaBar *bar = &s->bars[index];
    uint8_t type = PCI_BASE_ADDRESS_SPACE_MEMORY;

    bar->device = s;
    bar->index = index;
    /* With the same limits in .valid and .impl, QEMU splits no access. */
    bar->ops = (MemoryRegionOps){
        .read = qhca_mmio_read,
        .write = qhca_mmio_write,
        .endianness = DEVICE_LITTLE_ENDIAN,
        .valid.min_access_size = layout->min_access_size,
        .valid.max_access_size = layout->max_access_size,
        .valid.unaligned = true,
        .impl.min_access_size = layout->min_access_size,
        .impl.max_access_size = layout->max_access_size,
        .impl.unaligned = true,
    };
    if (layout->reaches_card) {
        memory_region_init_io(&bar->region, OBJECT(s), &bar->ops, bar,
                              layout->name, layout->size);
    } else {
        memory_region_init(&bar->region, OBJECT(s), layout->name, layout->size);
    }
    if (layout->is_64bit) {
        type |= PCI_BASE_ADDRESS_MEM_TYPE_64;
    }
    if (layout->prefetchable) {
        type |= PCI_BASE_ADDRESS_MEM_PREFETCH;
    }
    pci_register_bar(PCI_DEVICE(s), (int)index, type, &bar->region);
}

static MemoryRegion *qhca_pci_msix_region(QhcaDevice *s)
{
    return &s->bars[s->layout.msix.bar].region;
}

static bool qhca_pci_init_capabilities(QhcaDevice *s, Error **errp)
{
    PCIDevice *pci = PCI_DEVICE(s);
    const QhcaPciMsix *msix = &s->layout.msix;
    MemoryRegion *region = qhca_pci_msix_region(s);

    if (msix_init(pci, msix->vectors, region, msix->bar, msix->table_offset,
                  region, msix->bar, msix->pba_offset, msix->cap_offset,
                  errp) < 0) {
        return false;
    }
    if (pcie_endpoint_cap_init(pci, s->layout.express_cap_offset) < 0) {
        error_setg(errp, "cannot add the PCI Express capability");
        msix_uninit(pci, region, region);
        return false;
    }
    pcie_cap_flr_init(pci);
    for (unsigned vector = 0; vector < msix->vectors; vector++) {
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
    for (unsigned index = 0; index < QHCA_PCI_NUM_BARS; index++) {
        if (s->layout.bars[index].size) {
            qhca_pci_init_bar(s, index);
        }
    }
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
    msix_uninit(pci, qhca_pci_msix_region(s), qhca_pci_msix_region(s));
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
    QhcaDevice *s = QHCA(obj);

    qhca_config_init(&s->config);
    s->config.face = QHCA_GET_CLASS(s)->face;
}

static void qhca_instance_finalize(Object *obj)
{
    g_free(QHCA(obj)->waiting_faults);
}

static void qhca_pci_set_identity(PCIDeviceClass *pc, QhcaFaceKind face)
{
    QhcaConfig config;
    QhcaPciLayout layout;

    qhca_config_init(&config);
    config.face = face;
    qhca_pci_layout(&config, &layout);
    pc->vendor_id = layout.vendor_id;
    pc->device_id = layout.device_id;
    pc->subsystem_vendor_id = layout.subsystem_vendor_id;
    pc->subsystem_id = layout.subsystem_id;
    pc->class_id = layout.class_id;
    pc->revision = layout.revision;
}

static void qhca_class_init(ObjectClass *oc, QhcaClassData *data)
{
    DeviceClass *dc = DEVICE_CLASS(oc);
    PCIDeviceClass *pc = PCI_DEVICE_CLASS(oc);

    pc->realize = qhca_pci_realize;
    pc->exit = qhca_pci_exit;
    pc->config_write = qhca_pci_write_config;

    RESETTABLE_CLASS(oc)->phases.hold = qhca_pci_reset_hold;

    dc->vmsd = &qhca_vmstate;
    set_bit(DEVICE_CATEGORY_NETWORK, dc->categories);
    qhca_monitor_class_init(oc);
}

static void qhca_class_set_face(ObjectClass *oc, QhcaFaceKind face)
{
    QHCA_CLASS(oc)->face = face;
    qhca_pci_set_identity(PCI_DEVICE_CLASS(oc), face);
    qhca_props_class_init(DEVICE_CLASS(oc));
}

static void qhca_native_class_init(ObjectClass *oc, QhcaClassData *data)
{
    DEVICE_CLASS(oc)->desc = "RDMA NIC (RoCEv2)";
    qhca_class_set_face(oc, QHCA_FACE_NATIVE);
}

static void qhca_mlx5_class_init(ObjectClass *oc, QhcaClassData *data)
{
    DEVICE_CLASS(oc)->desc = "RDMA NIC (RoCEv2) for the mlx5 drivers";
    qhca_class_set_face(oc, QHCA_FACE_MLX5);
}

static const TypeInfo qhca_types[] = {
    {
        .name = TYPE_QHCA,
        .parent = TYPE_PCI_DEVICE,
        .instance_size = sizeof(QhcaDevice),
        .instance_init = qhca_instance_init,
        .instance_finalize = qhca_instance_finalize,
        .abstract = true,
        .class_size = sizeof(QhcaDeviceClass),
        .class_init = qhca_class_init,
        .interfaces = (InterfaceInfo[]){ { INTERFACE_PCIE_DEVICE }, { NULL } },
    },
    {
        .name = TYPE_QHCA_NATIVE,
        .parent = TYPE_QHCA,
        .class_init = qhca_native_class_init,
    },
    {
        .name = TYPE_QHCA_MLX5,
        .parent = TYPE_QHCA,
        .class_init = qhca_mlx5_class_init,
    },
};

DEFINE_TYPES(qhca_types)
