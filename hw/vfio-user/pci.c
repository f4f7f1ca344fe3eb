/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The PCI Express function, laid out as in hw/qemu/pci.c. The configuration
 * space is our own: libvfio-user's fails writes that hardware ignores, and
 * keeps its contents over a reset.
 */
#include "qhca/regs.h"
#include "server.h"

#define MSIX_CAP 0x40
#define EXPRESS_CAP 0x80
#define EXPRESS_VERSION 2
#define CLASS_ETHERNET 0x020000
#define QEMU_SUBSYSTEM_ID 0x1100
#define MSIX_TABLE_BYTES (QHCA_NUM_VECTORS * PCI_MSIX_ENTRY_SIZE)
#define MSIX_PBA_BYTES 8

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

static void define_bar(QhcaServer *s, unsigned bar, unsigned flags)
{
    uint64_t size = qhca_bar_size(s->card, bar);

    if (size) {
        define(&s->pci, PCI_BASE_ADDRESS_0 + 4 * bar, 8,
               PCI_BASE_ADDRESS_MEM_TYPE_64 | flags, ~(size - 1));
    }
}

static void define_capabilities(QhcaConfigSpace *pci)
{
    unsigned link = PCI_EXP_LNKSTA_CLS_2_5GB | PCI_EXP_LNKSTA_NLW_X1;

    define(pci, PCI_STATUS, 2, PCI_STATUS_CAP_LIST, 0);
    define(pci, PCI_CAPABILITY_LIST, 1, EXPRESS_CAP, 0);

    define(pci, EXPRESS_CAP, 2, PCI_CAP_ID_EXP | MSIX_CAP << 8, 0);
    define(pci, EXPRESS_CAP + PCI_EXP_FLAGS, 2, EXPRESS_VERSION, 0);
    define(pci, EXPRESS_CAP + PCI_EXP_DEVCAP, 4,
           PCI_EXP_DEVCAP_RBER | PCI_EXP_DEVCAP_FLR, 0);
    define(pci, EXPRESS_CAP + PCI_EXP_DEVCTL, 2, 0, UINT16_MAX);
    define(pci, EXPRESS_CAP + PCI_EXP_LNKCAP, 4, link, 0);
    define(pci, EXPRESS_CAP + PCI_EXP_LNKSTA, 2, link, 0);

    define(pci, MSIX_CAP, 2, PCI_CAP_ID_MSIX, 0);
    define(pci, MSIX_CAP + PCI_MSIX_FLAGS, 2, QHCA_NUM_VECTORS - 1,
           PCI_MSIX_FLAGS_ENABLE | PCI_MSIX_FLAGS_MASKALL);
    define(pci, MSIX_CAP + PCI_MSIX_TABLE, 4,
           QHCA_MSIX_TABLE_OFFSET | QHCA_BAR_REGS, 0);
    define(pci, MSIX_CAP + PCI_MSIX_PBA, 4,
           QHCA_MSIX_PBA_OFFSET | QHCA_BAR_REGS, 0);
}

void qhca_pci_reset(QhcaServer *s)
{
    QhcaConfigSpace *pci = &s->pci;

    define(pci, PCI_VENDOR_ID, 2, QHCA_PCI_VENDOR_ID, 0);
    define(pci, PCI_DEVICE_ID, 2, QHCA_PCI_DEVICE_ID, 0);
    define(pci, PCI_COMMAND, 2, 0,
           PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER | PCI_COMMAND_SERR |
               PCI_COMMAND_INTX_DISABLE);
    define(pci, PCI_CLASS_REVISION, 4, CLASS_ETHERNET << 8 | QHCA_PCI_REVISION,
           0);
    define(pci, PCI_CACHE_LINE_SIZE, 1, 0, UINT8_MAX);
    define(pci, PCI_SUBSYSTEM_VENDOR_ID, 2, QHCA_PCI_VENDOR_ID, 0);
    define(pci, PCI_SUBSYSTEM_ID, 2, QEMU_SUBSYSTEM_ID, 0);
    define(pci, PCI_INTERRUPT_LINE, 1, 0, UINT8_MAX);
    define_bar(s, QHCA_BAR_REGS, 0);
    define_bar(s, QHCA_BAR_UAR, PCI_BASE_ADDRESS_MEM_PREFETCH);
    define_bar(s, QHCA_BAR_DM, PCI_BASE_ADDRESS_MEM_PREFETCH);
    define_capabilities(pci);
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
    return has_bit(s, MSIX_CAP + PCI_MSIX_FLAGS, PCI_MSIX_FLAGS_ENABLE);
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
    if (has_bit(s, EXPRESS_CAP + PCI_EXP_DEVCTL, PCI_EXP_DEVCTL_BCR_FLR)) {
        qhca_host_reset(s);
    }
    return size;
}

/* The client keeps the MSI-X table, and asks us for the pending bits. */
static bool access_msix(const QhcaServer *s, uint64_t offset, uint64_t *value)
{
    uint64_t in_pba = offset - QHCA_MSIX_PBA_OFFSET;

    if (in_pba < MSIX_PBA_BYTES) {
        *value = (uint64_t)s->client.pending_vectors >> 8 * in_pba;
        return true;
    }
    return offset - QHCA_MSIX_TABLE_OFFSET < MSIX_TABLE_BYTES;
}

/* Every access that a CPU can make reaches the card, which judges it. */
static ssize_t access_bar(vfu_ctx_t *context, unsigned bar, char *data,
                          size_t size, uint64_t offset, bool is_write)
{
    QhcaServer *s = vfu_get_private(context);
    uint64_t value = 0;
    bool is_msix = bar == QHCA_BAR_REGS && access_msix(s, offset, &value);

    if (size != 1 && size != 2 && size != 4 && size != 8) {
        errno = EINVAL;
        return -1;
    }
    if (!is_write) {
        store_le(data, size,
                 is_msix ? value : qhca_bar_read(s->card, bar, offset, size));
    } else if (!is_msix) {
        qhca_bar_write(s->card, bar, offset, load_le(data, size), size);
    }
    return size;
}

#define DEFINE_BAR_ACCESS(name, bar)                                     \
    static ssize_t name(vfu_ctx_t *context, char *data, size_t size,     \
                        loff_t offset, bool is_write)                    \
    {                                                                    \
        return access_bar(context, (bar), data, size, offset, is_write); \
    }

DEFINE_BAR_ACCESS(access_regs, QHCA_BAR_REGS)
DEFINE_BAR_ACCESS(access_uar, QHCA_BAR_UAR)
DEFINE_BAR_ACCESS(access_dm, QHCA_BAR_DM)

static bool setup_bar(QhcaServer *s, unsigned bar,
                      vfu_region_access_cb_t *callback)
{
    uint64_t size = qhca_bar_size(s->card, bar);

    return !size ||
           !vfu_setup_region(s->client.context,
                             VFU_PCI_DEV_BAR0_REGION_IDX + bar, size, callback,
                             VFU_REGION_FLAG_RW | VFU_REGION_FLAG_MEM, NULL, 0,
                             -1, 0);
}

bool qhca_pci_setup_regions(QhcaServer *s)
{
    return !vfu_setup_region(s->client.context, VFU_PCI_DEV_CFG_REGION_IDX,
                             sizeof(s->pci.bytes), access_config,
                             VFU_REGION_FLAG_RW | VFU_REGION_FLAG_ALWAYS_CB,
                             NULL, 0, -1, 0) &&
           setup_bar(s, QHCA_BAR_REGS, access_regs) &&
           setup_bar(s, QHCA_BAR_UAR, access_uar) &&
           setup_bar(s, QHCA_BAR_DM, access_dm);
}
