/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands for memory keys. */
#include "face/mlx5/cmd/command.h"
#include "face/mlx5/layout/objects.h"
#include "face/mlx5/wqe.h"
#include "verbs/memory.h"

#define PAGES_PER_OCTOWORD 2
/* UMR loads lists in multiples of this, also into a key with less room. */
#define LIST_ALIGNMENT 8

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
        card->face->decode_addresses(pages.addrs, pages.count);
    }
    region = qhca_mr_create(card, &init, NULL, reason);
    qhca_pages_free(card, context, &pages);
    return region;
}

static QhcaReason create_mkey(QhcaCard *card, const QhcaMlx5Call *call)
{
    const uint8_t *mkc =
        MLX5_AT(create_mkey_in, call->in, memory_key_mkey_entry);
    uint32_t mode = MLX5_GET(mkc, mkc, access_mode_4_2) << 2 |
                    MLX5_GET(mkc, mkc, access_mode_1_0);
    uint64_t room = (uint64_t)MLX5_GET(mkc, mkc, translations_octword_size) *
                    PAGES_PER_OCTOWORD;
    QhcaMrInit init = {
        .pd = MLX5_GET(mkc, mkc, pd),
        .access = qhca_mlx5_key_rights(mkc),
        .iova = MLX5_GET64(mkc, mkc, start_addr),
        .length = MLX5_GET64(mkc, mkc, len),
        .page_shift = MLX5_GET(mkc, mkc, log_page_size),
    };
    QhcaReason reason = QHCA_OK;
    QhcaMpt *region = NULL;

    if (MLX5_GET(create_mkey_in, call->in, pg_access) ||
        MLX5_GET(mkc, mkc, bsf_en)) {
        reason = qhca_mlx5_lacks(card, "on-demand pages or signatures");
    } else if (mode == MLX5_MKC_ACCESS_MODE_PA) {
        region = create_physical(card, mkc, &init, &reason);
    } else if (mode != MLX5_MKC_ACCESS_MODE_MTT) {
        reason = qhca_mlx5_lacks(
            card, "access mode %u, of indirect keys, windows or device memory",
            mode);
    } else if (!MLX5_GET(mkc, mkc, free)) {
        region = create_filled(card, call, init, &reason);
    } else if (!MLX5_GET(mkc, mkc, umr_en)) {
        reason = QHCA_BAD_PARAMETER(
            card, "a key that is free, but closed to UMR, could never be used");
    } else {
        region = qhca_mr_create_changeable(card, init.pd,
                                           (room + LIST_ALIGNMENT - 1) /
                                               LIST_ALIGNMENT * LIST_ALIGNMENT,
                                           &reason);
    }
    if (region) {
        region->tag = MLX5_GET(mkc, mkc, mkey_7_0);
    }
    return qhca_mlx5_out_object(call, region, reason);
}

static QhcaReason destroy_mkey(QhcaCard *card, const QhcaMlx5Call *call)
{
    return qhca_destroy(card, QHCA_OBJECT_MR, qhca_mlx5_in_number(call));
}

const QhcaMlx5Command qhca_mlx5_key_commands[] = {
    { MLX5_CMD_OP_CREATE_MKEY, create_mkey },
    { MLX5_CMD_OP_DESTROY_MKEY, destroy_mkey },
    { 0 },
};
