/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * DMA, to RAM only. Going through the bus master address space on every call
 * honours the IOMMU, the bus master bit, dirty tracking and translated code.
 */
#include "qemu/osdep.h"
#include "qemu/rcu.h"

#include "device.h"

#define QHCA_DMA_PAGE_BYTES 4096

static const MemTxAttrs qhca_ram_only = { .memory = 1 };

/*
 * Other CPUs must see the card's accesses in order. Only a read that follows a
 * write needs the full barrier that pci_dma_rw() has for each, which also waits
 * for all that we have stored to the link.
 */
static void qhca_host_order_dma(QhcaDevice *s, bool is_write)
{
    if (s->dma.wrote_last && !is_write) {
        smp_mb();
    } else if (is_write) {
        smp_mb_release();
    } else {
        smp_mb_acquire();
    }
    s->dma.wrote_last = is_write;
}

static bool qhca_host_dma(QhcaDevice *s, uint64_t addr, void *data,
                          size_t length, bool is_write)
{
    qhca_host_order_dma(s, is_write);
    return !s->unplugged &&
           address_space_rw(pci_get_address_space(&s->parent_obj), addr,
                            qhca_ram_only, data, length, is_write) == MEMTX_OK;
}

/* NULL unless all bytes lie in one region of RAM. The caller holds RCU's lock.
 */
static MemoryRegion *qhca_host_find_ram(QhcaDevice *s, uint64_t addr,
                                        size_t length, bool is_write,
                                        hwaddr *offset)
{
    hwaddr reach = length;
    MemoryRegion *region =
        address_space_translate(pci_get_address_space(&s->parent_obj), addr,
                                offset, &reach, is_write, qhca_ram_only);

    return reach >= length && memory_region_is_ram(region) ? region : NULL;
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
    MemTxResult result;

    /* The stores below do not look at MemTxAttrs.memory. */
    RCU_READ_LOCK_GUARD();
    if (!qhca_host_find_ram(s, addr, length, true, &offset)) {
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

/* RCU keeps the memory until the card returns. */
const void *qhca_host_dma_view(void *host, uint64_t addr, size_t length)
{
    QhcaDevice *s = host;
    hwaddr offset;
    MemoryRegion *region;

    if (s->unplugged || s->dma.has_iommu) {
        return NULL;
    }
    region = qhca_host_find_ram(s, addr, length, false, &offset);
    if (!region || memory_region_is_ram_device(region)) {
        return NULL;
    }
    qhca_host_order_dma(s, false);
    return qemu_map_ram_ptr(region->ram_block, offset);
}

static const uint8_t *qhca_host_page(QhcaDevice *s, uint64_t addr)
{
    QhcaDma *dma = &s->dma;
    QhcaDmaPage *page;

    for (unsigned i = 0; i < MIN(dma->pages_used, QHCA_DMA_PAGES); i++) {
        if (dma->pages[i].addr == addr) {
            return dma->pages[i].bytes;
        }
    }
    page = &dma->pages[dma->pages_used++ % QHCA_DMA_PAGES];
    page->addr = addr;
    page->bytes = qhca_host_dma_view(s, addr, QHCA_DMA_PAGE_BYTES);
    return page->bytes;
}

bool qhca_host_dma_read(void *host, uint64_t addr, void *data, size_t length)
{
    QhcaDevice *s = host;
    uint64_t within = addr % QHCA_DMA_PAGE_BYTES;
    const uint8_t *page = NULL;

    /* Ring entries and short payloads come in many reads of a few pages. */
    if (!s->unplugged && length && length <= QHCA_DMA_PAGE_BYTES - within) {
        page = qhca_host_page(s, addr - within);
    }
    if (!page) {
        return qhca_host_dma(s, addr, data, length, false);
    }
    qhca_host_order_dma(s, false);
    memcpy(data, page + within, length);
    return true;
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
    return qhca_host_dma(host, addr, (void *)data, length, true);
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
    return s->dma.has_iommu ? "the IOMMU maps no RAM there for this access" :
                              "no RAM is there";
}

void qhca_dma_reset(QhcaDevice *s)
{
    AddressSpace *as = pci_device_iommu_address_space(&s->parent_obj);

    s->dma.has_iommu = as->root != get_system_memory();
}
