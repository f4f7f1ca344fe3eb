/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The PCI identity, BARs and vectors of the native interface. */
#include "face/native/operations.h"
#include "memory/dm.h"
#include "qhca/regs.h"
#include "qhca/uar.h"

#define CLASS_ETHERNET 0x0200
/* What QEMU gives a device that names no subsystem. */
#define SUBSYSTEM_VENDOR_ID 0x1af4
#define SUBSYSTEM_ID 0x1100
#define MSIX_CAP_OFFSET 0x40
#define EXPRESS_CAP_OFFSET 0x80

G_STATIC_ASSERT(QHCA_NUM_VECTORS <= QHCA_PCI_MAX_VECTORS);

/* Every access that a CPU can make reaches the card, which refuses bad ones. */
static QhcaPciBar memory_bar(const char *name, uint64_t size, bool prefetchable)
{
    return (QhcaPciBar){
        .size = size,
        .name = name,
        .is_64bit = true,
        .prefetchable = prefetchable,
        .reaches_card = true,
        .min_access_size = 1,
        .max_access_size = 8,
    };
}

static uint64_t uar_bar_size(const QhcaConfig *config)
{
    uint64_t size = QHCA_UAR_STRIDE;

    while (size < (uint64_t)config->max_uars * QHCA_UAR_STRIDE) {
        size *= 2;
    }
    return size;
}

void qhca_native_pci_layout(const QhcaConfig *config, QhcaPciLayout *layout)
{
    *layout = (QhcaPciLayout){
        .vendor_id = QHCA_PCI_VENDOR_ID,
        .device_id = QHCA_PCI_DEVICE_ID,
        .subsystem_vendor_id = SUBSYSTEM_VENDOR_ID,
        .subsystem_id = SUBSYSTEM_ID,
        .class_id = CLASS_ETHERNET,
        .revision = QHCA_PCI_REVISION,
        .msix.vectors = QHCA_NUM_VECTORS,
        .msix.cap_offset = MSIX_CAP_OFFSET,
        .msix.bar = QHCA_BAR_REGS,
        .msix.table_offset = QHCA_MSIX_TABLE_OFFSET,
        .msix.pba_offset = QHCA_MSIX_PBA_OFFSET,
        .express_cap_offset = EXPRESS_CAP_OFFSET,
    };
    layout->bars[QHCA_BAR_REGS] =
        memory_bar("qhca-regs", QHCA_BAR_REGS_SIZE, false);
    /*
     * Behind a bridge, only a prefetchable BAR can lie above 4 GiB. The two
     * large BARs may be prefetchable, because reading them has no side effect.
     */
    layout->bars[QHCA_BAR_UAR] =
        memory_bar("qhca-uar", uar_bar_size(config), true);
    if (qhca_dm_size(config)) {
        layout->bars[QHCA_BAR_DM] =
            memory_bar("qhca-dm", qhca_dm_size(config), true);
    }
}

bool qhca_native_is_send_doorbell(unsigned bar, uint64_t offset)
{
    return bar == QHCA_BAR_UAR && offset % QHCA_UAR_STRIDE == QHCA_UAR_SQ;
}
