/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Page lists, device memory, regions and windows. */
#include "state/memory.h"

static bool code_page_shift(QhcaCodec *c, uint8_t *shift)
{
    qhca_codec_u8(c, shift);
    return qhca_codec_require(c, qhca_page_shift_valid(*shift),
                              "its page size is impossible");
}

/* Gives how many pages @length bytes take. */
static uint64_t code_geometry(QhcaCodec *c, QhcaPages *pages, uint64_t length)
{
    qhca_codec_u32(c, &pages->offset);
    if (!code_page_shift(c, &pages->shift) ||
        !qhca_codec_require(c, !(pages->offset >> pages->shift),
                            "it starts beyond its first page")) {
        return 0;
    }
    return length ? qhca_pages_needed(pages->offset, length, pages->shift) : 0;
}

static void allocate_pages(QhcaCodec *c, QhcaContext *context, QhcaPages *pages,
                           uint32_t count)
{
    if (qhca_codec_builds(c) &&
        qhca_codec_accept(c, qhca_memory_charge(c->card, context,
                                                count * sizeof(uint64_t)))) {
        pages->addrs = g_new0(uint64_t, count);
        pages->count = count;
    }
}

void qhca_codec_addresses(QhcaCodec *c, uint64_t *addrs, uint32_t count,
                          unsigned shift, uint64_t flags)
{
    uint64_t bits = 0;

    if (!qhca_codec_ok(c)) {
        return;
    }
    if (c->card->face->decode_pages) {
        shift = QHCA_MIN_PAGE_SHIFT;
    }
    qhca_codec_u64s(c, addrs, count);
    for (uint32_t i = 0; c->loading && i < count; i++) {
        bits |= addrs[i];
    }
    qhca_codec_require(c, !(bits & ((UINT64_C(1) << shift) - 1) & ~flags),
                       "a page is not aligned");
}

void qhca_codec_pages(QhcaCodec *c, QhcaContext *context, QhcaPages *pages,
                      uint64_t length)
{
    uint64_t count = code_geometry(c, pages, length);

    qhca_codec_at_most(c, "its number of pages (max-list-pages)", count,
                       c->card->config.max_list_pages);
    qhca_codec_holds(c, count * sizeof(uint64_t));
    allocate_pages(c, context, pages, count);
    qhca_codec_addresses(c, pages->addrs, count, pages->shift, 0);
}

void qhca_codec_dm(QhcaCodec *c, uint32_t number, void *object)
{
    QhcaDm *dm = object;
    QhcaContext *context = qhca_codec_name(
        c, QHCA_OBJECT_CONTEXT, dm ? dm->object.context : NULL, NULL);
    uint32_t length = dm ? dm->length : 0;
    uint32_t extent = dm ? dm->extent : 0;
    QhcaReason reason = QHCA_OK;

    qhca_codec_u32(c, &length);
    qhca_codec_u32(c, &extent);
    qhca_codec_require(
        c,
        length && length <= extent &&
            (!c->loading || qhca_dm_has_room_at(c->card, number, extent)),
        "it does not fit in device memory");
    if (qhca_codec_holds(c, extent) && c->loading) {
        dm = qhca_dm_new_at(c->card, context, number, length, extent, &reason);
    }
    if (qhca_codec_accept(c, reason) && dm) {
        qhca_codec_bytes(c, dm->bytes, extent);
    }
}

/* Until it is made valid, such a region may have any range and rights. */
static bool is_changeable(const QhcaCodec *c, unsigned kind)
{
    return qhca_kind_is_changeable(kind) && c->card->face->changes_keys;
}

/* What regions and windows share. The entry has no kind yet when loading. */
static QhcaMpt *code_entry(QhcaCodec *c, QhcaKind table, uint32_t number,
                           QhcaMpt *mpt, uint8_t *kind)
{
    QhcaPd *pd = qhca_codec_name(c, QHCA_OBJECT_PD, mpt ? mpt->pd : NULL, NULL);
    QhcaReason reason = QHCA_OK;

    qhca_codec_require(c, !qhca_mpt_find(c->card, number << QHCA_KEY_TAG_BITS),
                       "a region has the same key");
    if (qhca_codec_builds(c)) {
        mpt = qhca_mpt_new(c->card, table, pd, number, &reason);
    }
    if (!qhca_codec_accept(c, reason) || !mpt) {
        return NULL;
    }
    *kind = mpt->kind;
    qhca_codec_u8(c, kind);
    qhca_codec_u8(c, &mpt->tag);
    qhca_codec_u32(c, &mpt->access);
    qhca_codec_u64(c, &mpt->iova);
    qhca_codec_u64(c, &mpt->length);
    return qhca_codec_require(c,
                              is_changeable(c, *kind) || !mpt->length ||
                                  mpt->length - 1 <= UINT64_MAX - mpt->iova,
                              "its range wraps around") ?
               mpt :
               NULL;
}

static void code_fast_pages(QhcaCodec *c, QhcaMpt *mpt)
{
    QhcaPages *pages = &mpt->pages;
    uint32_t room =
        qhca_codec_count(c, pages->count, c->card->config.max_fast_reg_pages);
    uint64_t used;

    qhca_codec_bool(c, &mpt->valid);
    used = code_geometry(c, pages, mpt->valid ? mpt->length : 0);
    qhca_codec_require(c, room && used <= room, "it has no room for its pages");
    allocate_pages(c, mpt->object.context, pages, room);
    qhca_codec_addresses(c, pages->addrs, used, pages->shift, 0);
}

static void code_dm_backing(QhcaCodec *c, QhcaMpt *mpt)
{
    QhcaDm *dm =
        qhca_codec_use(c, QHCA_OBJECT_DM, mpt->dm.block, mpt->object.context);

    if (!dm) {
        return;
    }
    mpt->kind = QHCA_MR_DEVICE;
    mpt->dm.block = dm;
    qhca_codec_u32(c, &mpt->dm.offset);
    qhca_codec_require(c,
                       mpt->dm.offset <= dm->length &&
                           mpt->length <= dm->length - mpt->dm.offset,
                       "it exceeds its block");
}

static void code_chunk(QhcaCodec *c, QhcaMpt *mpt, QhcaOdpChunk *chunk)
{
    QhcaOdp *odp = &mpt->odp;

    qhca_codec_u64(c, &chunk->first_page);
    qhca_codec_addresses(c, chunk->entries, QHCA_ODP_CHUNK_PAGES, odp->shift,
                         QHCA_PAGE_FLAGS);
    qhca_codec_require(c,
                       chunk->first_page % QHCA_ODP_CHUNK_PAGES == 0 &&
                           chunk->first_page <=
                               (mpt->iova + (mpt->length - 1)) >> odp->shift,
                       "it maps pages beyond its end");
    if (qhca_codec_builds(c)) {
        qhca_codec_accept(c, qhca_odp_map(c->card, mpt->object.context, odp,
                                          chunk->first_page, chunk->entries,
                                          QHCA_ODP_CHUNK_PAGES));
    }
}

static void code_on_demand(QhcaCodec *c, QhcaMpt *mpt)
{
    QhcaOdpChunk *loaded = NULL;
    QhcaOdp *odp = &mpt->odp;
    GTreeNode *node;
    uint32_t count;

    qhca_codec_require(c, mpt->length, "it is empty");
    if (!code_page_shift(c, &odp->shift)) {
        return;
    }
    if (c->loading) {
        qhca_odp_init(odp, odp->shift);
        mpt->kind = QHCA_MR_ON_DEMAND;
        loaded = g_new0(QhcaOdpChunk, 1);
    }
    node = g_tree_node_first(odp->chunks);
    count = qhca_codec_count(c, g_tree_nnodes(odp->chunks), UINT32_MAX);
    for (uint32_t i = 0; i < count && qhca_codec_ok(c); i++) {
        code_chunk(c, mpt, loaded ? loaded : g_tree_node_value(node));
        node = loaded ? NULL : g_tree_node_next(node);
    }
    g_free(loaded);
}

/* The entry gets its kind as soon as it can be released as one of that kind. */
void qhca_codec_mr(QhcaCodec *c, uint32_t number, void *object)
{
    uint8_t kind = 0;
    QhcaMpt *mpt = code_entry(c, QHCA_OBJECT_MR, number, object, &kind);

    if (mpt && is_changeable(c, kind)) {
        qhca_codec_changeable(c, mpt, kind);
        return;
    }
    if (!mpt ||
        !qhca_codec_require(c, qhca_region_access_valid(kind, mpt->access),
                            "its rights are impossible")) {
        return;
    }
    mpt->valid |= kind != QHCA_MR_FAST;
    switch (kind) {
    case QHCA_MR_PAGES:
        mpt->kind = kind;
        qhca_codec_pages(c, mpt->object.context, &mpt->pages, mpt->length);
        break;
    case QHCA_MR_PHYSICAL:
        mpt->kind = kind;
        qhca_codec_require(c, !mpt->iova && mpt->length == UINT64_MAX,
                           "it does not cover all memory");
        qhca_codec_require(c,
                           !qhca_is_global_rkey(kind, mpt->access) ||
                               mpt->object.context->kernel,
                           "it opens all memory to a process's peers");
        qhca_codec_require(c,
                           !qhca_is_global_rkey(kind, mpt->access) ||
                               c->card->features & QHCA_FEATURE_GLOBAL_RKEY,
                           "it opens all memory, and global-rkey is off");
        break;
    case QHCA_MR_FAST:
        mpt->kind = kind;
        code_fast_pages(c, mpt);
        break;
    case QHCA_MR_DEVICE:
        code_dm_backing(c, mpt);
        break;
    case QHCA_MR_ON_DEMAND:
        code_on_demand(c, mpt);
        break;
    default:
        qhca_codec_require(c, false, "its kind is unknown");
        break;
    }
}

static bool may_be_bound(const QhcaMpt *window, const QhcaMpt *region)
{
    uint32_t needed = qhca_rights_to_bind(window->access);

    return region->valid && region->pd == window->pd &&
           !(needed & ~region->access) &&
           !(window->access & ~QHCA_WINDOW_RIGHTS) &&
           window->window.offset <= region->length &&
           window->length <= region->length - window->window.offset;
}

static void code_pinning_window(QhcaCodec *c, QhcaMpt *mpt)
{
    mpt->window.region =
        qhca_codec_use(c, QHCA_OBJECT_MR, mpt->window.region, NULL);
    mpt->valid = mpt->window.region != NULL;
    qhca_codec_u64(c, &mpt->window.offset);
    qhca_codec_u32(c, &mpt->window.qpn);
    qhca_codec_require(
        c, mpt->window.region && may_be_bound(mpt, mpt->window.region),
        "it cannot be bound so");
}

static void code_linked_window(QhcaCodec *c, QhcaMpt *mpt)
{
    mpt->valid = true;
    qhca_codec_link(c, &mpt->window.link);
    qhca_codec_u32(c, &mpt->window.qpn);
    qhca_codec_require(c, !(mpt->access & ~QHCA_WINDOW_RIGHTS),
                       "it cannot be bound so");
}

void qhca_codec_mw(QhcaCodec *c, uint32_t number, void *object)
{
    uint8_t kind = 0;
    QhcaMpt *mpt = code_entry(c, QHCA_OBJECT_MW, number, object, &kind);

    if (!mpt || !qhca_codec_require(
                    c, kind == QHCA_MPT_WINDOW_1 || kind == QHCA_MPT_WINDOW_2,
                    "its kind is unknown")) {
        return;
    }
    mpt->kind = kind;
    if (!qhca_codec_present(c, mpt->valid)) {
        return;
    }
    if (c->card->face->changes_keys &&
        qhca_codec_present(c, !mpt->window.region)) {
        code_linked_window(c, mpt);
    } else {
        code_pinning_window(c, mpt);
    }
}
