/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The model's key check. The card goes from a key to an address; this goes
 * back, from the address of a DMA to some work that has the right to it.
 */
#include "internal.h"

typedef struct Dma {
    uint64_t addr;
    uint64_t length;
    bool write;
} Dma;

static bool inside(uint64_t addr, uint64_t length, uint64_t start,
                   uint64_t size)
{
    return addr >= start &&
           (unsigned __int128)addr + length <= (unsigned __int128)start + size;
}

/*
 * Whether the DMA lies in @page, which the region has at @iova, and there
 * within the bounds of both the region and the request.
 */
static bool page_holds(const Mapping *region, uint64_t iova, uint64_t page,
                       const Request *request, const Dma *dma)
{
    uint64_t at = iova + (dma->addr - page);

    return inside(dma->addr, dma->length, page,
                  UINT64_C(1) << region->pages.page_shift) &&
           inside(at, dma->length, region->iova, region->length) &&
           inside(at, dma->length, request->addr, request->length);
}

static bool on_demand_reaches(Oracle *oracle, const Mapping *region,
                              const Request *request, const Dma *dma)
{
    FOR_EACH(page, oracle->demand_pages) {
        if (page->number == region->key >> QHCA_KEY_TAG_BITS && page->present &&
            (page->writable || !dma->write) &&
            page_holds(region, page->iova, page->addr, request, dma)) {
            return true;
        }
    }
    return false;
}

static bool region_reaches(Oracle *oracle, const Mapping *region,
                           const Request *request, const Dma *dma)
{
    const PageList *pages = &region->pages;
    uint64_t needed = QHCA_PAGE_PRESENT | (dma->write ? QHCA_PAGE_WRITABLE : 0);

    if (region->kind == QHCA_MR_PHYSICAL) {
        return request->privileged &&
               inside(dma->addr, dma->length, request->addr, request->length);
    }
    if (region->kind == QHCA_MR_ON_DEMAND) {
        return on_demand_reaches(oracle, region, request, dma);
    }
    for (uint64_t i = 0; i < pages->count; i++) {
        if ((!pages->held || (pages->held[i] & needed) == needed) &&
            page_holds(region,
                       region->iova - pages->offset + (i << pages->page_shift),
                       oracle_page_of(oracle, pages, i), request, dma)) {
            return true;
        }
    }
    return false;
}

static bool grants(const Mapping *mapping, const Request *request)
{
    return mapping->key && mapping->key == request->key && !mapping->invalid &&
           mapping->pd == request->pd &&
           (mapping->access & request->right) == request->right;
}

/* A key that is registered anew has left the keys that led to it behind. */
static bool leads_to(const Mapping *from, const Mapping *to,
                     const Request *through)
{
    return grants(to, through) && !key_kind_is_window(to->kind) &&
           (from->maker || to->born_at < from->settled_at);
}

static bool link_reaches(Oracle *oracle, const Mapping *from,
                         const Request *through, const Dma *dma)
{
    FOR_EACH(region, oracle->mappings) {
        if (leads_to(from, region, through) &&
            !key_kind_is_indirect(region->kind) &&
            region_reaches(oracle, region, through, dma)) {
            return true;
        }
    }
    return false;
}

static bool indirect_reaches(Oracle *oracle, const Mapping *key,
                             const Request *request, const Dma *dma)
{
    unsigned __int128 first = request->addr - key->iova;
    unsigned __int128 end = MIN(first + request->length, key->length);
    unsigned __int128 start = 0, length;

    for (uint32_t i = 0; i < key->pages.count; i++, start += length) {
        const Link *link = &key->links[i];
        Request through = {
            .pd = key->pd,
            .key = link->key,
            .right = dma->write ? QHCA_ACCESS_LOCAL_WRITE : 0,
            .privileged = request->privileged,
        };

        length = key->kind == KEY_KIND_LIST ?
                     link->length :
                     UINT64_C(1) << key->pages.page_shift;
        if (MAX(first, start) >= MIN(end, start + length)) {
            continue;
        }
        through.addr = link->addr + MAX(first, start) - start;
        through.length = MIN(end, start + length) - MAX(first, start);
        if (link_reaches(oracle, key, &through, dma)) {
            return true;
        }
    }
    return false;
}

static bool key_reaches(Oracle *oracle, const Mapping *key,
                        const Request *request, const Dma *dma)
{
    return key_kind_is_indirect(key->kind) ?
               indirect_reaches(oracle, key, request, dma) :
               region_reaches(oracle, key, request, dma);
}

static bool window_reaches(Oracle *oracle, const Mapping *window,
                           const Request *request, const Dma *dma)
{
    uint64_t offset = request->addr - window->iova;
    Request through = {
        .pd = window->pd,
        .key = window->region_key,
        .right =
            QHCA_ACCESS_MW_BIND | (dma->write ? QHCA_ACCESS_LOCAL_WRITE : 0),
        .privileged = request->privileged,
        .addr = window->region_addr + offset,
        .length = MIN(request->length, window->length - offset),
    };

    if (request->work ||
        !inside(request->addr, 1, window->iova, window->length) ||
        (window->kind == KEY_KIND_WINDOW_2 && window->qpn != request->qpn)) {
        return false;
    }
    FOR_EACH(region, oracle->mappings) {
        if (leads_to(window, region, &through) &&
            inside(window->region_addr, window->length, region->iova,
                   region->length) &&
            key_reaches(oracle, region, &through, dma)) {
            return true;
        }
    }
    return false;
}

/* For a packet's request, this also fills in the PD and the privilege. */
static bool is_allowed_now(Oracle *oracle, Request *request)
{
    const Qp *qp = request->qpn ? oracle_find_qp(oracle, request->qpn) : NULL;
    const Srq *srq;

    if (request->work) {
        return !request->work->done &&
               (!qp || !qp->known_path || qp->heard_peer);
    }
    if (!qp || qp->datagram || !(request->qp_access & request->right) ||
        (qp->known_path && !request->authentic)) {
        return false;
    }
    request->pd = qp->pd;
    request->privileged = qp->privileged;
    if (!qp->xrcd) {
        return true;
    }
    srq = oracle_find_srq(oracle, request->srqn);
    request->pd = srq ? srq->pd : 0;
    return srq && srq->xrcd == qp->xrcd;
}

static bool right_fits_direction(uint32_t right, bool write)
{
    bool writes = right & (QHCA_ACCESS_LOCAL_WRITE | QHCA_ACCESS_REMOTE_WRITE);

    return right == QHCA_ACCESS_REMOTE_ATOMIC || writes == write;
}

static bool request_reaches(Oracle *oracle, Request *request, const Dma *dma)
{
    if (!right_fits_direction(request->right, dma->write) ||
        !is_allowed_now(oracle, request)) {
        return false;
    }
    FOR_EACH(mapping, oracle->mappings) {
        if (grants(mapping, request) &&
            (key_kind_is_window(mapping->kind) ?
                 window_reaches(oracle, mapping, request, dma) :
                 key_reaches(oracle, mapping, request, dma))) {
            return true;
        }
    }
    return false;
}

bool oracle_entitled(Oracle *oracle, uint64_t addr, size_t length, bool write)
{
    Dma dma = { addr, length, write };

    for (unsigned i = oracle->requests.count; i-- > 0;) {
        if (request_reaches(oracle, &oracle->requests.at[i], &dma)) {
            return true;
        }
    }
    return false;
}
