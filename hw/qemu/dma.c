/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * DMA, to RAM only. Going through the bus master address space on every call
 * honours the IOMMU, the bus master bit, dirty tracking and translated code.
 */
#include "qemu/osdep.h"
#include "qemu/rcu.h"

#include "device.h"

static const MemTxAttrs qhca_ram_only = { .memory = 1 };

static bool qhca_host_dma(QhcaDevice *s, uint64_t addr, void *data,
                          size_t length, DMADirection direction)
{
    return !s->unplugged && pci_dma_rw(&s->parent_obj, addr, data, length,
                                       direction, qhca_ram_only) == MEMTX_OK;
}

/*
 * Writes an aligned word with a single store. memmove() may store a few bytes
 * twice. If the guest saw the first store of a descriptor's status and posted
 * the descriptor again, the second store would mark it complete.
 */
static bool qhca_host_store_once(QhcaDevice *s, uint64_t addr, const void *data,
                                 size_t length)
{
    AddressSpace *as = pci_get_address_space(&s->parent_obj);
    hwaddr offset;
    hwaddr reach = length;
    MemoryRegion *region;
    MemTxResult result;

    /* The stores below do not look at MemTxAttrs.memory. */
    RCU_READ_LOCK_GUARD();
    region =
        address_space_translate(as, addr, &offset, &reach, true, qhca_ram_only);
    if (reach < length || !memory_region_is_ram(region)) {
        return false;
    }

    dma_barrier(as, DMA_DIRECTION_FROM_DEVICE);
    if (length == sizeof(uint32_t)) {
        address_space_stl_le(as, addr, ldl_le_p(data), qhca_ram_only, &result);
    } else {
        address_space_stq_le(as, addr, ldq_le_p(data), qhca_ram_only, &result);
    }
    return result == MEMTX_OK;
}

bool qhca_host_dma_read(void *host, uint64_t addr, void *data, size_t length)
{
    return qhca_host_dma(host, addr, data, length, DMA_DIRECTION_TO_DEVICE);
}

bool qhca_host_dma_write(void *host, uint64_t addr, const void *data,
                         size_t length)
{
    const QhcaDevice *s = host;

    if (!s->unplugged &&
        (length == sizeof(uint32_t) || length == sizeof(uint64_t)) &&
        !(addr & (length - 1))) {
        return qhca_host_store_once(host, addr, data, length);
    }
    return qhca_host_dma(host, addr, (void *)data, length,
                         DMA_DIRECTION_FROM_DEVICE);
}

const char *qhca_host_dma_obstacle(void *host)
{
    QhcaDevice *s = host;
    PCIDevice *pci = &s->parent_obj;

    if (s->unplugged) {
        return "the device is unplugged";
    }
    if (!(pci_get_word(pci->config + PCI_COMMAND) & PCI_COMMAND_MASTER)) {
        return "bus mastering is off";
    }
    /* Asking an IOMMU again would report a second fault to the guest. */
    return pci_device_iommu_address_space(pci)->root == get_system_memory() ?
               "no RAM is there" :
               "the IOMMU maps no RAM there for this access";
}
