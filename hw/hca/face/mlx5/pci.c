/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The PCI identity, BARs and vectors of the mlx5 face. */
#include "face/mlx5/operations.h"

#define VENDOR_ID 0x15b3
/* A virtual function: Linux asks less of one, and needs no parent for it. */
#define DEVICE_ID 0x101e
/* The subsystem is what QEMU gives a device that names none. */
#define SUBSYSTEM_VENDOR_ID 0x1af4
#define SUBSYSTEM_ID 0x1100
#define CLASS_ETHERNET 0x0200

#define MSIX_BAR 2
#define MSIX_BAR_BYTES 0x1000
#define MSIX_PBA_OFFSET 0x800
#define MSIX_CAP_OFFSET 0x40
#define EXPRESS_CAP_OFFSET 0x80

G_STATIC_ASSERT(QHCA_MLX5_NUM_VECTORS <= QHCA_PCI_MAX_VECTORS);

/* A capability gives the size, in MiB. */
uint64_t qhca_mlx5_bar_size(const QhcaConfig *config)
{
    uint32_t pages = QHCA_MLX5_FIRST_UAR + config->max_uars;

    return MAX((uint64_t)QHCA_MLX5_UAR_BYTES << g_bit_storage(pages - 1),
               1 << 20);
}

void qhca_mlx5_pci_layout(const QhcaConfig *config, QhcaPciLayout *layout)
{
    *layout = (QhcaPciLayout){
        .vendor_id = VENDOR_ID,
        .device_id = DEVICE_ID,
        .subsystem_vendor_id = SUBSYSTEM_VENDOR_ID,
        .subsystem_id = SUBSYSTEM_ID,
        .class_id = CLASS_ETHERNET,
        .msix.vectors = QHCA_MLX5_NUM_VECTORS,
        .msix.cap_offset = MSIX_CAP_OFFSET,
        .msix.bar = MSIX_BAR,
        .msix.pba_offset = MSIX_PBA_OFFSET,
        .express_cap_offset = EXPRESS_CAP_OFFSET,
    };
    layout->bars[0] = (QhcaPciBar){
        .size = qhca_mlx5_bar_size(config),
        .name = "qhca-mlx5",
        .is_64bit = true,
        .prefetchable = true,
        .reaches_card = true,
        .min_access_size = 1,
        .max_access_size = 8,
    };
    layout->bars[MSIX_BAR] =
        (QhcaPciBar){ .size = MSIX_BAR_BYTES, .name = "qhca-mlx5-msix" };
}
