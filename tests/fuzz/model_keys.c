/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The model's key check. The card goes from a key to an address; this goes
 * back, from the address of a DMA to some work that has the right to it.
 */
#include "model.h"

typedef struct Dma {
    uint64_t addr;
    uint64_t length;
    bool write;
} Dma;

Entry *model_entry(Model *model, uint32_t key)
{
    FOR_EACH(entry, model->entries) {
        if (entry->number == key >> QHCA_KEY_TAG_BITS) {
            return entry;
        }
    }
    return NULL;
}

void model_claim_region(Model *model, const struct qhca_page_list *pages)
{
    for (uint32_t i = 0; i < pages->count && !model->down; i++) {
        model_claim(model, model_list_entry(model, pages->first_block, i),
                    UINT64_C(1) << pages->page_shift, PAGE_DATA);
    }
}

void model_unmap(Model *model, uint32_t key, uint32_t time)
{
    FOR_EACH(mapping, model->mappings) {
        if ((mapping->key ^ key) <= QHCA_KEY_TAG_MASK && !mapping->maker &&
            mapping->settled_at < time) {
            mapping->key = 0;
        }
    }
}

static bool inside(uint64_t addr, uint64_t length, uint64_t start,
                   uint64_t size)
{
    return addr >= start &&
           (unsigned __int128)addr + length <= (unsigned __int128)start + size;
}

/* Whether a page at @iova holds the DMA, within both region and request. */
static bool page_holds(const Mapping *region, uint64_t iova, uint64_t page,
                       const Request *request, const Dma *dma)
{
    uint64_t at = iova + (dma->addr - page);

    return inside(dma->addr, dma->length, page,
                  UINT64_C(1) << region->pages.page_shift) &&
           inside(at, dma->length, region->iova, region->length) &&
           inside(at, dma->length, request->addr, request->length);
}

static bool on_demand_reaches(Model *model, const Mapping *region,
                              const Request *request, const Dma *dma)
{
    uint64_t needed = QHCA_PAGE_PRESENT | (dma->write ? QHCA_PAGE_WRITABLE : 0);

    FOR_EACH(page, model->demand_pages) {
        if (page->number == region->key >> QHCA_KEY_TAG_BITS &&
            (page->entry & needed) == needed &&
            page_holds(region, page->iova, page->entry / DRV_PAGE * DRV_PAGE,
                       request, dma)) {
            return true;
        }
    }
    return false;
}

static bool region_reaches(Model *model, const Mapping *region,
                           const Request *request, const Dma *dma)
{
    const struct qhca_page_list *pages = &region->pages;

    if (region->kind == QHCA_MR_PHYSICAL) {
        return request->privileged &&
               inside(dma->addr, dma->length, request->addr, request->length);
    }
    if (region->kind == QHCA_MR_ON_DEMAND) {
        return on_demand_reaches(model, region, request, dma);
    }
    for (uint64_t i = 0; i < pages->count; i++) {
        if (page_holds(
                region, region->iova - pages->offset + (i << pages->page_shift),
                model_list_entry(model, pages->first_block, i), request, dma)) {
            return true;
        }
    }
    return false;
}

static bool is_window(const Mapping *mapping)
{
    return mapping->kind >= MAPPING_WINDOW_1;
}

static bool grants(const Mapping *mapping, const Request *request)
{
    return mapping->key && mapping->key == request->key &&
           mapping->pd == request->pd &&
           (mapping->access & request->right) == request->right;
}

static bool window_reaches(Model *model, const Mapping *window,
                           const Request *request, const Dma *dma)
{
    uint64_t offset = request->addr - window->iova;
    Request through = {
        .pd = window->pd,
        .key = window->region_key,
        .right =
            QHCA_ACCESS_MW_BIND | (dma->write ? QHCA_ACCESS_LOCAL_WRITE : 0),
        .addr = window->region_addr + offset,
        .length = MIN(request->length, window->length - offset),
    };

    if (request->work ||
        !inside(request->addr, 1, window->iova, window->length) ||
        (window->kind == MAPPING_WINDOW_2 && window->qpn != request->qpn)) {
        return false;
    }
    FOR_EACH(region, model->mappings) {
        if (!is_window(region) && grants(region, &through) &&
            inside(window->region_addr, window->length, region->iova,
                   region->length) &&
            region_reaches(model, region, &through, dma)) {
            return true;
        }
    }
    return false;
}

/* Also finds the PD of a remote request. */
static bool is_allowed_now(Model *model, Request *request)
{
    const Qp *qp = request->qpn ? model_qp(model, request->qpn) : NULL;
    const Ring *srq;

    if (request->work) {
        return !request->work->done && (!qp || !qp->strict || qp->heard);
    }
    if (!qp || qp->datagram || !(qp->access & request->right) ||
        (qp->strict && !request->authentic)) {
        return false;
    }
    request->pd = qp->pd;
    request->privileged = qp->privileged;
    if (!qp->xrcd) {
        return true;
    }
    srq = model_ring(model, RING_SRQ, request->srqn);
    request->pd = srq ? srq->pd : 0;
    return srq && srq->xrcd == qp->xrcd;
}

static bool goes_this_way(uint32_t right, bool write)
{
    bool writes = right & (QHCA_ACCESS_LOCAL_WRITE | QHCA_ACCESS_REMOTE_WRITE);

    return right == QHCA_ACCESS_REMOTE_ATOMIC || writes == write;
}

static bool request_reaches(Model *model, Request *request, const Dma *dma)
{
    if (!goes_this_way(request->right, dma->write) ||
        !is_allowed_now(model, request)) {
        return false;
    }
    FOR_EACH(mapping, model->mappings) {
        if (grants(mapping, request) &&
            (is_window(mapping) ?
                 window_reaches(model, mapping, request, dma) :
                 region_reaches(model, mapping, request, dma))) {
            return true;
        }
    }
    return false;
}

void model_claim_for_peer(Model *model, const Request *request)
{
    FOR_EACH(mapping, model->mappings) {
        if (!request->work && mapping->kind == QHCA_MR_PHYSICAL &&
            mapping->key == request->key && mapping->access & request->right) {
            model_claim(model, request->addr, request->length, PAGE_DATA);
        }
    }
}

bool model_entitled(Model *model, uint64_t addr, size_t length, bool write)
{
    Dma dma = { addr, length, write };

    for (unsigned i = model->requests.count; i-- > 0;) {
        if (request_reaches(model, &model->requests.at[i], &dma)) {
            return true;
        }
    }
    return false;
}
