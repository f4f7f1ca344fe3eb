/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The PCI Express function, as the card lays it out. The configuration
 * space is our own: libvfio-user's fails writes that hardware ignores, and
 * keeps its contents over a reset.
 */
#include "server.h"

#define EXPRESS_VERSION 2
#define MSIX_PBA_BYTES (QHCA_PCI_MAX_VECTORS / 8)

static uint64_t load_le(const void *bytes, size_t size)
{
    uint64_t value = 0;

    memcpy(&value, bytes, size);
    return GUINT64_FROM_LE(value);
}

static void store_le(void *bytes, size_t size, uint64_t value)
{
    value = GUINT64_TO_LE(value);
    memcpy(bytes, &value, size);
}

static void define(QhcaConfigSpace *pci, unsigned offset, size_t size,
                   uint64_t value, uint64_t writable)
{
    store_le(pci->bytes + offset, size, value);
    store_le(pci->writable + offset, size, writable);
}

static void define_bar(QhcaConfigSpace *pci, unsigned index,
                       const QhcaPciBar *bar)
{
    unsigned type = (bar->is_64bit ? PCI_BASE_ADDRESS_MEM_TYPE_64 : 0) |
                    (bar->prefetchable ? PCI_BASE_ADDRESS_MEM_PREFETCH : 0);

    define(pci, PCI_BASE_ADDRESS_0 + 4 * index, bar->is_64bit ? 8 : 4, type,
           ~(bar->size - 1));
}

static void define_capabilities(QhcaConfigSpace *pci,
                                const QhcaPciLayout *layout)
{
    const QhcaPciMsix *msix = &layout->msix;
    unsigned express = layout->express_cap_offset;
    unsigned link = PCI_EXP_LNKSTA_CLS_2_5GB | PCI_EXP_LNKSTA_NLW_X1;

    define(pci, PCI_STATUS, 2, PCI_STATUS_CAP_LIST, 0);
    define(pci, PCI_CAPABILITY_LIST, 1, express, 0);

    define(pci, express, 2, PCI_CAP_ID_EXP | msix->cap_offset << 8, 0);
    define(pci, express + PCI_EXP_FLAGS, 2, EXPRESS_VERSION, 0);
    define(pci, express + PCI_EXP_DEVCAP, 4,
           PCI_EXP_DEVCAP_RBER | PCI_EXP_DEVCAP_FLR, 0);
    define(pci, express + PCI_EXP_DEVCTL, 2, 0, UINT16_MAX);
    define(pci, express + PCI_EXP_LNKCAP, 4, link, 0);
    define(pci, express + PCI_EXP_LNKSTA, 2, link, 0);

    define(pci, msix->cap_offset, 2, PCI_CAP_ID_MSIX, 0);
    define(pci, msix->cap_offset + PCI_MSIX_FLAGS, 2, msix->vectors - 1,
           PCI_MSIX_FLAGS_ENABLE | PCI_MSIX_FLAGS_MASKALL);
    define(pci, msix->cap_offset + PCI_MSIX_TABLE, 4,
           msix->table_offset | msix->bar, 0);
    define(pci, msix->cap_offset + PCI_MSIX_PBA, 4,
           msix->pba_offset | msix->bar, 0);
}

void qhca_pci_reset(QhcaServer *s)
{
    const QhcaPciLayout *layout = &s->layout;
    QhcaConfigSpace *pci = &s->pci;

    define(pci, PCI_VENDOR_ID, 2, layout->vendor_id, 0);
    define(pci, PCI_DEVICE_ID, 2, layout->device_id, 0);
    define(pci, PCI_COMMAND, 2, 0,
           PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER | PCI_COMMAND_SERR |
               PCI_COMMAND_INTX_DISABLE);
    define(pci, PCI_REVISION_ID, 1, layout->revision, 0);
    define(pci, PCI_CLASS_DEVICE, 2, layout->class_id, 0);
    define(pci, PCI_CACHE_LINE_SIZE, 1, 0, UINT8_MAX);
    define(pci, PCI_SUBSYSTEM_VENDOR_ID, 2, layout->subsystem_vendor_id, 0);
    define(pci, PCI_SUBSYSTEM_ID, 2, layout->subsystem_id, 0);
    define(pci, PCI_INTERRUPT_LINE, 1, 0, UINT8_MAX);
    for (unsigned index = 0; index < QHCA_PCI_NUM_BARS; index++) {
        if (layout->bars[index].size) {
            define_bar(pci, index, &layout->bars[index]);
        }
    }
    define_capabilities(pci, layout);
}

static bool has_bit(const QhcaServer *s, unsigned offset, uint16_t bit)
{
    return load_le(s->pci.bytes + offset, 2) & bit;
}

bool qhca_pci_is_bus_master(const QhcaServer *s)
{
    return has_bit(s, PCI_COMMAND, PCI_COMMAND_MASTER);
}

bool qhca_pci_has_msix_enabled(const QhcaServer *s)
{
    return has_bit(s, s->layout.msix.cap_offset + PCI_MSIX_FLAGS,
                   PCI_MSIX_FLAGS_ENABLE);
}

/* libvfio-user has checked that each access lies within its region. */
static ssize_t access_config(vfu_ctx_t *context, char *data, size_t size,
                             loff_t offset, bool is_write)
{
    QhcaServer *s = vfu_get_private(context);
    uint8_t *bytes = s->pci.bytes + offset;
    const uint8_t *writable = s->pci.writable + offset;

    if (!is_write) {
        memcpy(data, bytes, size);
        return size;
    }
    for (size_t i = 0; i < size; i++) {
        bytes[i] = (bytes[i] & ~writable[i]) | (data[i] & writable[i]);
    }
    if (has_bit(s, s->layout.express_cap_offset + PCI_EXP_DEVCTL,
                PCI_EXP_DEVCTL_BCR_FLR)) {
        qhca_host_reset(s);
    }
    return size;
}

/*
 * Whether the access is to the MSI-X table or the pending bit array. The client
 * emulates the table, but reads the pending bits from us: they go to @value.
 */
static bool access_msix(const QhcaServer *s, unsigned bar, uint64_t offset,
                        uint64_t *value)
{
    const QhcaPciMsix *msix = &s->layout.msix;
    uint64_t in_pba = offset - msix->pba_offset;

    if (bar != msix->bar) {
        return false;
    }
    if (in_pba < MSIX_PBA_BYTES) {
        *value = s->client.pending_vectors >> 8 * in_pba;
        return true;
    }
    return offset - msix->table_offset < msix->vectors * PCI_MSIX_ENTRY_SIZE;
}

static bool takes_size(const QhcaPciBar *bar, size_t size)
{
    /* The layout gives no sizes for a BAR that only the host serves. */
    size_t least = bar->reaches_card ? bar->min_access_size : 1;
    size_t most = bar->reaches_card ? bar->max_access_size : sizeof(uint64_t);

    return size >= least && size <= most && !(size & (size - 1));
}

static ssize_t access_bar(vfu_ctx_t *context, unsigned bar, char *data,
                          size_t size, uint64_t offset, bool is_write)
{
    QhcaServer *s = vfu_get_private(context);
    const QhcaPciBar *layout = &s->layout.bars[bar];
    uint64_t value = 0;
    bool to_card = !access_msix(s, bar, offset, &value) && layout->reaches_card;

    if (!takes_size(layout, size)) {
        errno = EINVAL;
        return -1;
    }
    if (!is_write) {
        store_le(data, size,
                 to_card ? qhca_bar_read(s->card, bar, offset, size) : value);
    } else if (to_card) {
        qhca_bar_write(s->card, bar, offset, load_le(data, size), size);
    }
    return size;
}

/* libvfio-user does not tell a callback which region it is called for. */
#define DEFINE_BAR_ACCESS(bar)                                                \
    static ssize_t access_bar##bar(vfu_ctx_t *context, char *data,            \
                                   size_t size, loff_t offset, bool is_write) \
    {                                                                         \
        return access_bar(context, (bar), data, size, offset, is_write);      \
    }

DEFINE_BAR_ACCESS(0)
DEFINE_BAR_ACCESS(1)
DEFINE_BAR_ACCESS(2)
DEFINE_BAR_ACCESS(3)
DEFINE_BAR_ACCESS(4)
DEFINE_BAR_ACCESS(5)

static vfu_region_access_cb_t *const bar_callbacks[QHCA_PCI_NUM_BARS] = {
    access_bar0, access_bar1, access_bar2,
    access_bar3, access_bar4, access_bar5,
};

bool qhca_pci_setup_regions(QhcaServer *s)
{
    for (unsigned bar = 0; bar < QHCA_PCI_NUM_BARS; bar++) {
        uint64_t size = s->layout.bars[bar].size;

        if (size && vfu_setup_region(s->client.context,
                                     VFU_PCI_DEV_BAR0_REGION_IDX + bar, size,
                                     bar_callbacks[bar],
                                     VFU_REGION_FLAG_RW | VFU_REGION_FLAG_MEM,
                                     NULL, 0, -1, 0)) {
            return false;
        }
    }
    return !vfu_setup_region(s->client.context, VFU_PCI_DEV_CFG_REGION_IDX,
                             sizeof(s->pci.bytes), access_config,
                             VFU_REGION_FLAG_RW | VFU_REGION_FLAG_ALWAYS_CB,
                             NULL, 0, -1, 0);
}
