/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Unmapping a range. QEMU's IOMMU unmaps many regions with one message, as the
 * kernel's VFIO allows. libvfio-user takes only a region's exact bounds, and
 * the card would go on using pages that the guest has given to others. The
 * library has no hook for this, so the linker puts us in front of its function.
 * A region that is covered in part goes whole: failed DMA is the safe side.
 */
#include <lib/dma.h>

#include "server.h"

typeof(dma_controller_remove_region) __real_dma_controller_remove_region;
typeof(dma_controller_remove_region) __wrap_dma_controller_remove_region;

int __wrap_dma_controller_remove_region(dma_controller_t *dma,
                                        vfu_dma_addr_t addr, size_t size,
                                        vfu_dma_unregister_cb_t *callback,
                                        void *data)
{
    QhcaServer *s = vfu_get_private(dma->vfu_ctx);
    struct iovec region;

    while (qhca_dma_find_overlap(&s->dma, (uintptr_t)addr, size, &region)) {
        if (__real_dma_controller_remove_region(
                dma, region.iov_base, region.iov_len, callback, data)) {
            return -1;
        }
    }
    return 0;
}
