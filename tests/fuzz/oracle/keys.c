/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Regions and windows, as commands make and change them. */
#include "internal.h"

#define REMOTE_RIGHTS                                     \
    (QHCA_ACCESS_REMOTE_WRITE | QHCA_ACCESS_REMOTE_READ | \
     QHCA_ACCESS_REMOTE_ATOMIC)

bool same_entry(uint32_t a, uint32_t b)
{
    return (a ^ b) <= QHCA_KEY_TAG_MASK;
}

uint64_t oracle_page_of(const Oracle *oracle, const PageList *pages,
                        uint32_t index)
{
    return pages->held ? pages->held[index] / RAM_PAGE * RAM_PAGE :
                         oracle->guest.list_entry(oracle, pages->addr, index);
}

void oracle_claim_region(Oracle *oracle, const PageList *pages)
{
    for (uint32_t i = 0; i < pages->count && !oracle->down; i++) {
        if (!pages->held || pages->held[i] & QHCA_PAGE_PRESENT) {
            oracle_claim(oracle, oracle_page_of(oracle, pages, i),
                         UINT64_C(1) << pages->page_shift, PAGE_DATA);
        }
    }
}

void oracle_unmap(Oracle *oracle, uint32_t key, uint32_t time, bool replaced)
{
    FOR_EACH(mapping, oracle->mappings) {
        if (!same_entry(mapping->key, key) || mapping->maker ||
            mapping->settled_at >= time) {
            continue;
        }
        mapping->invalid = true;
        if (replaced || !key_kind_is_changeable(mapping->kind)) {
            mapping->key = 0;
        }
    }
}

void oracle_claim_for_peer(Oracle *oracle, const Request *request)
{
    FOR_EACH(mapping, oracle->mappings) {
        if (!request->work && mapping->kind == QHCA_MR_PHYSICAL &&
            mapping->key == request->key && mapping->access & request->right) {
            oracle_claim(oracle, request->addr, request->length, PAGE_DATA);
        }
    }
}

static void add_entry(Oracle *oracle, uint32_t key, uint32_t pd, unsigned kind)
{
    *APPEND(oracle, oracle->keys) =
        (KeyEntry){ key >> QHCA_KEY_TAG_BITS, pd, kind };
}

static void check_global_rkey(Oracle *oracle, unsigned kind, uint32_t pd,
                              uint32_t access)
{
    if (kind == QHCA_MR_PHYSICAL && access & REMOTE_RIGHTS &&
        !oracle_is_kernel_pd(oracle, pd) && !oracle->down) {
        fuzz_finding("entitlement", "PD 0x%x of a process gets a global rkey",
                     pd);
    }
}

void oracle_add_region(Oracle *oracle, uint32_t key, const Region *region)
{
    PageList pages = region->pages;

    check_global_rkey(oracle, region->kind, region->pd, region->access);
    add_entry(oracle, key, region->pd, region->kind);
    if (region->kind == QHCA_MR_DEVICE || region->kind == QHCA_MR_FAST) {
        return; /* the one needs no DMA, and the other is still empty */
    }
    if (pages.held) {
        pages.held =
            memcpy(APPEND_MANY(oracle, oracle->held_pages, pages.count),
                   pages.held, pages.count * sizeof(*pages.held));
    }
    if (region->kind == QHCA_MR_PAGES) {
        oracle_claim_region(oracle, &pages);
    }
    *APPEND(oracle, oracle->mappings) = (Mapping){
        .key = key,
        .kind = region->kind,
        .pd = region->pd,
        .access = region->access,
        .iova = region->iova,
        .length = region->length,
        .pages = pages,
        .invalid = key_kind_is_changeable(region->kind),
    };
}

void oracle_add_window(Oracle *oracle, uint32_t key, uint32_t pd, unsigned type)
{
    add_entry(oracle, key, pd,
              type == 1 ? KEY_KIND_WINDOW_1 : KEY_KIND_WINDOW_2);
}

void oracle_change_rights(Oracle *oracle, uint32_t key, uint32_t pd,
                          uint32_t access)
{
    KeyEntry *entry = oracle_find_key(oracle, key);

    check_global_rkey(oracle, entry->kind, pd, access);
    entry->pd = pd;
    FOR_EACH(mapping, oracle->mappings) {
        if (same_entry(mapping->key, key)) {
            mapping->pd = pd;
            /* A registration in flight may or may not have run. */
            mapping->access = access | (mapping->maker ? mapping->access : 0);
        }
    }
    FOR_EACH(request, oracle->requests) {
        oracle_claim_for_peer(oracle, request);
    }
}

void oracle_drop_key(Oracle *oracle, uint32_t key)
{
    *oracle_find_key(oracle, key) = (KeyEntry){ UINT32_MAX };
    FOR_EACH(mapping, oracle->mappings) {
        if (same_entry(mapping->key, key)) {
            mapping->key = 0;
        }
    }
}

unsigned oracle_key_kind(Oracle *oracle, uint32_t key)
{
    const KeyEntry *entry = oracle_find_key(oracle, key);

    return entry ? entry->kind : 0;
}

uint64_t oracle_page_size(Oracle *oracle, uint32_t key)
{
    FOR_EACH(mapping, oracle->mappings) {
        if (same_entry(mapping->key, key)) {
            return UINT64_C(1) << mapping->pages.page_shift;
        }
    }
    fuzz_finding("entitlement", "key 0x%x has no pages to change", key);
}

void oracle_map_page(Oracle *oracle, uint32_t key, uint64_t iova, uint64_t addr,
                     bool writable)
{
    uint64_t size = oracle_page_size(oracle, key);

    oracle_claim(oracle, addr / size * size, size, PAGE_DATA);
    *APPEND(oracle, oracle->demand_pages) = (DemandPage){
        .number = key >> QHCA_KEY_TAG_BITS,
        .present = true,
        .writable = writable,
        .iova = iova,
        .addr = addr,
    };
}

void oracle_unmap_pages(Oracle *oracle, uint32_t key, uint64_t iova,
                        uint64_t length)
{
    uint64_t size = oracle_page_size(oracle, key);
    uint64_t last = iova + MIN(length - 1, UINT64_MAX - iova);

    FOR_EACH(page, oracle->demand_pages) {
        if (length && page->number == key >> QHCA_KEY_TAG_BITS &&
            page->iova / size >= iova / size && page->iova <= last) {
            page->present = false;
        }
    }
}
