/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The RAM that the card reaches without an IOMMU's help. To look up each page
 * in the address space would cost half as much as to copy it, so the few ranges
 * are looked up once, and again whenever the machine's memory map changes. When
 * the guest turns bus mastering off, there are none.
 */
#include "qemu/osdep.h"

#include "device.h"

static AddressSpace *qhca_ram_address_space(QhcaRam *ram)
{
    return pci_get_address_space(
        &container_of(ram, QhcaDevice, ram)->parent_obj);
}

static bool qhca_ram_add_range(Int128 start, Int128 length,
                               const MemoryRegion *region, hwaddr offset,
                               void *opaque)
{
    QhcaRam *ram = opaque;
    QhcaRamRange range = { .addr = int128_get64(start) };

    if (region->ram) {
        address_space_cache_init(&range.cache, qhca_ram_address_space(ram),
                                 range.addr, int128_get64(length), true);
        /* For writing, ROM and passed-through BARs give no pointer. */
        if (range.cache.ptr) {
            g_array_append_val(ram->ranges, range);
        } else {
            address_space_cache_destroy(&range.cache);
        }
    }
    return false;
}

static void qhca_ram_clear_range(void *opaque)
{
    QhcaRamRange *range = opaque;

    address_space_cache_destroy(&range->cache);
}

static void qhca_ram_commit(MemoryListener *listener)
{
    QhcaRam *ram = container_of(listener, QhcaRam, listener);

    RCU_READ_LOCK_GUARD();
    g_array_set_size(ram->ranges, 0);
    flatview_for_each_range(
        address_space_to_flatview(qhca_ram_address_space(ram)),
        qhca_ram_add_range, ram);
}

QhcaRamRange *qhca_ram_find(const QhcaRam *ram, uint64_t addr, size_t length)
{
    /* They are in order. Most DMA goes to the large ones, at the top. */
    for (unsigned i = ram->ranges->len; i-- > 0;) {
        QhcaRamRange *range = &g_array_index(ram->ranges, QhcaRamRange, i);

        if (addr >= range->addr) {
            uint64_t offset = addr - range->addr;
            hwaddr size = range->cache.len;

            return offset < size && length <= size - offset ? range : NULL;
        }
    }
    return NULL;
}

void qhca_ram_realize(QhcaRam *ram)
{
    ram->ranges = g_array_new(false, false, sizeof(QhcaRamRange));
    g_array_set_clear_func(ram->ranges, qhca_ram_clear_range);
    ram->listener = (MemoryListener){
        .name = TYPE_QHCA_NATIVE,
        .commit = qhca_ram_commit,
    };
    memory_listener_register(&ram->listener, qhca_ram_address_space(ram));
}

/* May be called twice: QEMU ignores a listener that it no longer has. */
void qhca_ram_unrealize(QhcaRam *ram)
{
    memory_listener_unregister(&ram->listener);
    g_clear_pointer(&ram->ranges, g_array_unref);
}
