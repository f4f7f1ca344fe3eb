/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * DMA, to RAM only. Stores of a word, and all that ram.c does not find, go
 * through the bus master address space, and so through the IOMMU.
 */
#include "qemu/osdep.h"
#include "qemu/rcu.h"

#include "device.h"

static const MemTxAttrs qhca_ram_only = { .memory = 1 };

/*
 * Other CPUs must see the card's accesses in order. Only a read that follows a
 * write needs the full barrier that pci_dma_rw() has for each, which also waits
 * for all that we have stored to the link.
 */
static void qhca_host_order_dma(QhcaDevice *s, bool is_write)
{
    if (s->dma_wrote_last && !is_write) {
        smp_mb();
    } else if (is_write) {
        smp_mb_release();
    } else {
        smp_mb_acquire();
    }
    s->dma_wrote_last = is_write;
}

static bool qhca_host_dma(QhcaDevice *s, uint64_t addr, void *data,
                          size_t length, bool is_write)
{
    qhca_host_order_dma(s, is_write);
    return !s->unplugged &&
           address_space_rw(pci_get_address_space(&s->parent_obj), addr,
                            qhca_ram_only, data, length, is_write) == MEMTX_OK;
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

    qhca_host_order_dma(s, true);
    if (length == sizeof(uint32_t)) {
        address_space_stl_le(as, addr, ldl_le_p(data), qhca_ram_only, &result);
    } else {
        address_space_stq_le(as, addr, ldq_le_p(data), qhca_ram_only, &result);
    }
    return result == MEMTX_OK;
}

static QhcaRamRange *qhca_host_find_ram(const QhcaDevice *s, uint64_t addr,
                                        size_t length)
{
    return s->unplugged ? NULL : qhca_ram_find(&s->ram, addr, length);
}

/* RCU keeps the memory until the card returns. */
const void *qhca_host_dma_view(void *host, uint64_t addr, size_t length)
{
    const QhcaRamRange *range = qhca_host_find_ram(host, addr, length);

    if (!range) {
        return NULL;
    }
    qhca_host_order_dma(host, false);
    return range->cache.ptr + (addr - range->addr);
}

bool qhca_host_dma_read(void *host, uint64_t addr, void *data, size_t length)
{
    QhcaRamRange *range = qhca_host_find_ram(host, addr, length);

    if (!range) {
        return qhca_host_dma(host, addr, data, length, false);
    }
    qhca_host_order_dma(host, false);
    return address_space_read_cached(&range->cache, addr - range->addr, data,
                                     length) == MEMTX_OK;
}

bool qhca_host_dma_write(void *host, uint64_t addr, const void *data,
                         size_t length)
{
    const QhcaDevice *s = host;
    QhcaRamRange *range;

    if (!s->unplugged &&
        (length == sizeof(uint32_t) || length == sizeof(uint64_t)) &&
        !(addr & (length - 1))) {
        return qhca_host_store_once(host, addr, data, length);
    }
    range = qhca_host_find_ram(s, addr, length);
    /* TCG cannot be told of an empty range: it takes a first and last byte. */
    if (!range || !length) {
        return qhca_host_dma(host, addr, (void *)data, length, true);
    }
    qhca_host_order_dma(host, true);
    /* Not address_space_write_cached(): @data may be a view that overlaps. */
    memmove(range->cache.ptr + (addr - range->addr), data, length);
    /* Migration must send these pages again, and TCG translate them again. */
    address_space_cache_invalidate(&range->cache, addr - range->addr, length);
    return true;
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
    if (pci_device_iommu_address_space(pci)->root != get_system_memory()) {
        return "the IOMMU maps no RAM there for this access";
    }
    return "no RAM is there";
}
