/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * DMA, only to RAM that the client has mapped into this process.
 *
 * The table is our own because vfu_addr_to_sgl() trusts too much: it ignores
 * the right to read, and takes a region that is longer than its mapping.
 */
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>

#include "server.h"

/*
 * The limit that QEMU assumes. Behind an IOMMU, each of the guest's mappings is
 * a region.
 */
#define MAX_REGIONS 65535

struct QhcaRam {
    uint64_t addr;
    uint64_t size;
    uint8_t *host; /* NULL if the client has sent no file for it */
    uint32_t prot;
    struct iovec claimed;
};

static sigjmp_buf copy_failed;
static volatile sig_atomic_t copying;

static int compare_ram(const void *a, const void *b, void *unused)
{
    const QhcaRam *left = a;
    const QhcaRam *right = b;

    return (left->addr > right->addr) - (left->addr < right->addr);
}

static int search_ram(const void *key, const void *wanted)
{
    const QhcaRam *ram = key;
    uint64_t addr = *(const uint64_t *)wanted;

    return addr < ram->addr ? -1 : addr - ram->addr >= ram->size;
}

static void add_ram(vfu_ctx_t *context, vfu_dma_info_t *info)
{
    QhcaServer *s = vfu_get_private(context);
    QhcaRam ram = { (uintptr_t)info->iova.iov_base, info->iova.iov_len,
                    info->vaddr, info->prot, info->iova };
    QhcaRam *copy;

    if (ram.host) {
        size_t skipped = ram.host - (uint8_t *)info->mapping.iov_base;

        ram.size = MIN(ram.size, info->mapping.iov_len - skipped);
    }
    copy = g_memdup2(&ram, sizeof(ram));
    g_tree_replace(s->dma.ram, copy, copy);
    s->dma.last_used = NULL;
}

static void remove_ram(vfu_ctx_t *context, vfu_dma_info_t *info)
{
    QhcaServer *s = vfu_get_private(context);
    QhcaRam key = { .addr = (uintptr_t)info->iova.iov_base };

    g_tree_remove(s->dma.ram, &key);
    s->dma.last_used = NULL;
}

bool qhca_dma_find_overlap(const QhcaDma *dma, uint64_t addr, uint64_t size,
                           struct iovec *region)
{
    const QhcaRam *ram = g_tree_search(dma->ram, search_ram, &addr);

    if (!ram) {
        GTreeNode *next =
            g_tree_lower_bound(dma->ram, &(QhcaRam){ .addr = addr });

        ram = next ? g_tree_node_value(next) : NULL;
        if (!ram || ram->addr - addr >= size) {
            return false;
        }
    }
    *region = ram->claimed;
    return true;
}

static const QhcaRam *find_ram(QhcaDma *dma, uint64_t addr, uint32_t prot)
{
    const QhcaRam *ram = dma->last_used;

    if (!ram || search_ram(ram, &addr)) {
        ram = dma->last_used = g_tree_search(dma->ram, search_ram, &addr);
    }
    if (!ram) {
        dma->obstacle = "the client has mapped no RAM there";
        return NULL;
    }
    if (!(ram->prot & prot)) {
        dma->obstacle = "the client's mapping does not allow this access";
        return NULL;
    }
    if (!ram->host) {
        dma->obstacle = "QEMU does not share that RAM with the server";
    }
    if (!ram->host && !dma->warned) {
        dma->warned = true;
        qhca_report("the card cannot reach the guest's memory at 0x%" PRIx64
                    ", which is not shared. QEMU needs: -machine "
                    "memory-backend=ram -object "
                    "memory-backend-memfd,id=ram,share=on,size=SIZE",
                    addr);
    }
    return ram->host ? ram : NULL;
}

/*
 * The guest reads and writes these words at the same time, and memcpy() may
 * touch one twice, or in parts.
 */
#define COPY_WORD(type, ram, data, is_write)                          \
    do {                                                              \
        type word_;                                                   \
                                                                      \
        if (is_write) {                                               \
            memcpy(&word_, (data), sizeof(word_));                    \
            __atomic_store_n((type *)(ram), word_, __ATOMIC_RELAXED); \
        } else {                                                      \
            word_ = __atomic_load_n((type *)(ram), __ATOMIC_RELAXED); \
            memcpy((data), &word_, sizeof(word_));                    \
        }                                                             \
    } while (0)

/*
 * If this were inlined into try_copy(), siglongjmp() could clobber its
 * variables.
 */
__attribute__((noinline)) static void
copy_in_order(void *ram, void *data, size_t length, bool is_write)
{
    bool aligned = !((uintptr_t)ram & (length - 1));

    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    if (aligned && length == sizeof(uint32_t)) {
        COPY_WORD(uint32_t, ram, data, is_write);
    } else if (aligned && length == sizeof(uint64_t)) {
        COPY_WORD(uint64_t, ram, data, is_write);
    } else {
        memcpy(is_write ? ram : data, is_write ? data : ram, length);
    }
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

/*
 * False if the copy raises SIGBUS. The client can truncate its file at any
 * time, or run out of huge pages.
 */
static bool try_copy(void *ram, void *data, size_t length, bool is_write)
{
    if (sigsetjmp(copy_failed, false)) {
        copying = false;
        return false;
    }
    copying = true;
    copy_in_order(ram, data, length, is_write);
    copying = false;
    return true;
}

static void on_bus_error(int number)
{
    if (copying) {
        siglongjmp(copy_failed, 1);
    }
    signal(number, SIG_DFL);
    raise(number);
}

static bool transfer(QhcaServer *s, uint64_t addr, uint8_t *data, size_t length,
                     uint32_t prot)
{
    if (!qhca_pci_is_bus_master(s)) {
        s->dma.obstacle = "bus mastering is off";
        return false;
    }
    while (length) {
        const QhcaRam *ram = find_ram(&s->dma, addr, prot);
        uint64_t offset;
        size_t part;

        if (!ram) {
            return false;
        }
        offset = addr - ram->addr;
        part = MIN(length, ram->size - offset);
        if (!try_copy(ram->host + offset, data, part, prot == PROT_WRITE)) {
            s->dma.obstacle = "the client's file has no page there";
            return false;
        }
        addr += part;
        data += part;
        length -= part;
    }
    return true;
}

bool qhca_host_dma_read(void *host, uint64_t addr, void *data, size_t length)
{
    return transfer(host, addr, data, length, PROT_READ);
}

bool qhca_host_dma_write(void *host, uint64_t addr, const void *data,
                         size_t length)
{
    return transfer(host, addr, (void *)data, length, PROT_WRITE);
}

const char *qhca_host_dma_obstacle(void *host)
{
    return ((QhcaServer *)host)->dma.obstacle;
}

bool qhca_dma_setup(QhcaServer *s)
{
    /*
     * With SA_NODEFER the handler does not block SIGBUS, so try_copy() need not
     * save the signal mask, which takes a system call.
     */
    const struct sigaction action = { .sa_handler = on_bus_error,
                                      .sa_flags = SA_NODEFER };

    s->dma.ram = g_tree_new_full(compare_ram, NULL, g_free, NULL);
    return !sigaction(SIGBUS, &action, NULL) &&
           !vfu_setup_device_dma(s->client.context, MAX_REGIONS, add_ram,
                                 remove_ram);
}
