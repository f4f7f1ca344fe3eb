/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands for memory keys. */
#include "face/mlx5/cmd/command.h"
#include "face/mlx5/layout/objects.h"
#include "face/mlx5/wqe.h"
#include "verbs/memory.h"

#define PAGES_PER_OCTOWORD 2
/* UMR loads lists in multiples of this, also into a key with less room. */
#define OCTOWORD_ALIGNMENT 4

static QhcaMpt *create_physical(QhcaCard *card, const uint8_t *mkc,
                                QhcaMrInit *init, QhcaReason *reason)
{
    QhcaPd *pd = qhca_table_get(card, QHCA_OBJECT_PD, init->pd, NULL, reason);
    QhcaMpt *region;
    bool was_kernel;

    if (!pd) {
        return NULL;
    }
    if (!MLX5_GET(mkc, mkc, length64) || init->iova ||
        MLX5_GET(mkc, mkc, free)) {
        *reason = qhca_mlx5_lacks(
            card, "a physical key that does not cover all memory");
        return NULL;
    }
    /* See qhca_mlx5_is_kernel_pd(). */
    was_kernel = pd->object.context->kernel;
    pd->object.context->kernel = true;
    init->kind = QHCA_MR_PHYSICAL;
    region = qhca_mr_create(card, init, NULL, reason);
    pd->object.context->kernel = region || was_kernel;
    return region;
}

/* A key that the command fills. UMR cannot change it. */
static QhcaMpt *create_filled(QhcaCard *card, const QhcaMlx5Call *call,
                              QhcaMrInit init, QhcaReason *reason)
{
    const uint8_t *list = MLX5_AT(create_mkey_in, call->in, klm_pas_mtt);
    uint32_t listed = qhca_mlx5_list_length(call, list);
    QhcaPages pages = { .shift = init.page_shift };
    QhcaContext *context;
    QhcaMpt *region;

    init.kind = QHCA_MR_PAGES;
    init.access |= QHCA_ACCESS_MW_BIND;
    init.pages = &pages;
    *reason = qhca_check_page_shift(card, QHCA_REASON_CMD_BAD_PAGE_LIST,
                                    "a key's page", pages.shift);
    context = *reason ? NULL : qhca_mr_check(card, &init, NULL, reason);
    if (!context) {
        return NULL;
    }
    /* The list may be padded. One that is too short is refused next. */
    pages.offset = init.iova & ((1U << pages.shift) - 1);
    pages.count =
        MIN(listed, qhca_pages_needed(pages.offset, init.length, pages.shift));
    *reason = qhca_pages_allocate(card, context, &pages, init.length);
    if (*reason) {
        return NULL;
    }
    if (pages.count) {
        memcpy(pages.addrs, list, pages.count * sizeof(uint64_t));
        qhca_mlx5_decode_addresses(pages.addrs, pages.count);
    }
    region = qhca_mr_create(card, &init, NULL, reason);
    qhca_pages_free(card, context, &pages);
    return region;
}

/* Its start is an address of BAR 0, but work counts from 0. */
static QhcaMpt *create_in_device(QhcaCard *card, QhcaMrInit init,
                                 QhcaReason *reason)
{
    uint64_t start = init.iova;
    const QhcaDm *dm;

    init.access |= QHCA_ACCESS_MW_BIND;
    init.iova = 0;
    /* It gets no block: at the end of its own, it would pin the next one. */
    if (!init.length) {
        init.kind = QHCA_MR_PAGES;
        return qhca_mr_create(card, &init, NULL, reason);
    }
    dm = qhca_mlx5_dm_at(card, start, reason);
    if (!dm) {
        return NULL;
    }
    init.kind = QHCA_MR_DEVICE;
    init.dm = dm->object.number;
    init.dm_offset = start - QHCA_MLX5_DM_OFFSET - dm->object.number;
    return qhca_mr_create(card, &init, NULL, reason);
}

/* The same kind of key is a window for a process, and a list for the kernel. */
static QhcaMpt *create_list(QhcaCard *card, const uint8_t *mkc, uint64_t room,
                            QhcaReason *reason)
{
    uint32_t number = MLX5_GET(mkc, mkc, pd);
    const QhcaPd *pd =
        qhca_table_get(card, QHCA_OBJECT_PD, number, NULL, reason);

    if (pd) {
        *reason = qhca_require_features(card, QHCA_FEATURE_WINDOWS);
    }
    if (!pd || *reason) {
        return NULL;
    }
    if (qhca_mlx5_is_kernel_pd(pd)) {
        return qhca_mr_create_changeable(card, QHCA_MPT_KEY_LIST, number, room,
                                         reason);
    }
    return qhca_mw_create(card, number, MLX5_GET(mkc, mkc, en_rinval) ? 2 : 1,
                          reason);
}

/* A key that UMR is to fill. */
static QhcaMpt *create_free(QhcaCard *card, const uint8_t *mkc, uint32_t mode,
                            QhcaReason *reason)
{
    uint32_t pd = MLX5_GET(mkc, mkc, pd);
    uint64_t octowords =
        ((uint64_t)MLX5_GET(mkc, mkc, translations_octword_size) +
         OCTOWORD_ALIGNMENT - 1) /
        OCTOWORD_ALIGNMENT * OCTOWORD_ALIGNMENT;

    if (!MLX5_GET(mkc, mkc, umr_en)) {
        *reason = QHCA_BAD_PARAMETER(
            card, "a key that is free, but closed to UMR, could never be used");
        return NULL;
    }
    switch (mode) {
    case MLX5_MKC_ACCESS_MODE_MTT:
        return qhca_mr_create_changeable(card, QHCA_MPT_CHANGEABLE, pd,
                                         octowords * PAGES_PER_OCTOWORD,
                                         reason);
    case MLX5_MKC_ACCESS_MODE_KLMS:
        return create_list(card, mkc, octowords, reason);
    case MLX5_MKC_ACCESS_MODE_KSM:
        *reason = qhca_require_features(card, QHCA_FEATURE_ODP);
        return *reason ? NULL :
                         qhca_mr_create_changeable(card, QHCA_MPT_KEY_DIRECTORY,
                                                   pd, octowords, reason);
    default:
        *reason = qhca_mlx5_lacks(card, "a free key of access mode %u", mode);
        return NULL;
    }
}

/* pg_access is ignored: a key that the command fills has all its pages. */
static QhcaReason create_mkey(QhcaCard *card, const QhcaMlx5Call *call)
{
    const uint8_t *mkc =
        MLX5_AT(create_mkey_in, call->in, memory_key_mkey_entry);
    uint32_t mode = MLX5_GET(mkc, mkc, access_mode_4_2) << 2 |
                    MLX5_GET(mkc, mkc, access_mode_1_0);
    QhcaMrInit init = {
        .pd = MLX5_GET(mkc, mkc, pd),
        .access = qhca_mlx5_key_rights(mkc),
        .iova = MLX5_GET64(mkc, mkc, start_addr),
        .length = MLX5_GET64(mkc, mkc, len),
        .page_shift = MLX5_GET(mkc, mkc, log_page_size),
    };
    QhcaReason reason = QHCA_OK;
    QhcaMpt *key = NULL;

    if (MLX5_GET(mkc, mkc, bsf_en)) {
        reason = qhca_mlx5_lacks(card, "signatures");
    } else if (mode == MLX5_MKC_ACCESS_MODE_PA) {
        key = create_physical(card, mkc, &init, &reason);
    } else if (MLX5_GET(mkc, mkc, free)) {
        key = create_free(card, mkc, mode, &reason);
    } else if (mode == MLX5_MKC_ACCESS_MODE_MTT) {
        key = create_filled(card, call, init, &reason);
    } else if (mode == MLX5_MKC_ACCESS_MODE_MEMIC) {
        key = create_in_device(card, init, &reason);
    } else {
        reason = qhca_mlx5_lacks(
            card, "a key of access mode %u that the command fills", mode);
    }
    if (key) {
        key->tag = MLX5_GET(mkc, mkc, mkey_7_0);
    }
    return qhca_mlx5_out_object(call, key, reason);
}

static QhcaReason destroy_mkey(QhcaCard *card, const QhcaMlx5Call *call)
{
    uint32_t number = qhca_mlx5_in_number(call);

    return qhca_destroy(card,
                        qhca_table_find(card, QHCA_OBJECT_MW, number) ?
                            QHCA_OBJECT_MW :
                            QHCA_OBJECT_MR,
                        number);
}

const QhcaMlx5Command qhca_mlx5_key_commands[] = {
    { MLX5_CMD_OP_CREATE_MKEY, create_mkey },
    { MLX5_CMD_OP_DESTROY_MKEY, destroy_mkey },
    { 0 },
};
