/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands for memory regions and windows. */
#include "face/native/command.h"
#include "memory/mpt.h"

static QhcaReason set_range(QhcaCard *card, QhcaMpt *mpt,
                            const struct qhca_cmd_create_mr *cmd)
{
    mpt->iova = GUINT64_FROM_LE(cmd->iova);
    mpt->length = GUINT64_FROM_LE(cmd->length);
    if (mpt->length && mpt->length - 1 > UINT64_MAX - mpt->iova) {
        return QHCA_BAD_PARAMETER(
            card, "a region of %" PRIu64 " bytes at 0x%" PRIx64 " wraps around",
            mpt->length, mpt->iova);
    }
    return QHCA_OK;
}

static bool has_page_list(const struct qhca_cmd_create_mr *cmd)
{
    return cmd->kind == QHCA_MR_PAGES && (cmd->length || cmd->pages.count);
}

/* The region is made only after the last slice, so nothing sees half of it. */
static QhcaReason copy_page_list(QhcaCard *card, QhcaContext *context,
                                 const struct qhca_cmd_create_mr *cmd)
{
    QhcaPageCopy *copy = &card->cmdq.page_copy;
    QhcaReason reason = qhca_table_check_room(card, QHCA_OBJECT_MR);

    if (!reason && !copy->pages.addrs) {
        reason = qhca_page_copy_begin(card, copy, context, &cmd->pages,
                                      GUINT64_FROM_LE(cmd->length));
    }
    return reason ? reason : qhca_page_copy_more(card, copy, QHCA_SLICE_PAGES);
}

static void back_with_pages(QhcaCard *card, QhcaMpt *mpt,
                            const struct qhca_cmd_create_mr *cmd)
{
    mpt->pages = has_page_list(cmd) ?
                     qhca_page_copy_take(&card->cmdq.page_copy) :
                     (QhcaPages){ .shift = QHCA_MIN_PAGE_SHIFT };
}

static QhcaReason back_with_room(QhcaCard *card, QhcaMpt *mpt, uint32_t pages)
{
    QhcaReason reason;

    if (!pages || pages > card->config.max_fast_reg_pages) {
        return QHCA_BAD_PARAMETER(
            card, "a fast region has 1 to max-fast-reg-pages=%u pages, not %u",
            card->config.max_fast_reg_pages, pages);
    }
    reason =
        qhca_memory_charge(card, mpt->object.context, pages * sizeof(uint64_t));
    if (!reason) {
        mpt->pages.addrs = g_new0(uint64_t, pages);
        mpt->pages.count = pages;
        mpt->pages.shift = QHCA_MIN_PAGE_SHIFT;
    }
    return reason;
}

static QhcaReason back_with_dm(QhcaCard *card, QhcaMpt *mpt,
                               const struct qhca_cmd_create_mr *cmd)
{
    uint32_t offset = GUINT32_FROM_LE(cmd->dm_offset);
    QhcaReason reason = QHCA_OK;
    QhcaDm *dm = qhca_table_get(card, QHCA_OBJECT_DM, GUINT32_FROM_LE(cmd->dm),
                                mpt->object.context, &reason);

    if (!dm) {
        return reason;
    }
    if (offset > dm->length || mpt->length > dm->length - offset) {
        return QHCA_BAD_PARAMETER(
            card, "%" PRIu64 " bytes at offset %u exceed a block of %u",
            mpt->length, offset, dm->length);
    }
    mpt->dm.block = dm;
    mpt->dm.offset = offset;
    dm->object.users++;
    return QHCA_OK;
}

static QhcaReason back_on_demand(QhcaCard *card, QhcaMpt *mpt, unsigned shift)
{
    QhcaReason reason =
        mpt->length ? qhca_check_page_shift(card, QHCA_REASON_CMD_BAD_PARAMETER,
                                            "an on-demand page", shift) :
                      QHCA_BAD_PARAMETER(card, "an on-demand region is empty");

    if (!reason) {
        qhca_odp_init(&mpt->odp, shift);
    }
    return reason;
}

/* The entry gets its kind only with its backing, so that it can be released. */
static QhcaReason back_region(QhcaCard *card, QhcaMpt *mpt,
                              const struct qhca_cmd_create_mr *cmd)
{
    QhcaReason reason = QHCA_OK;

    if (cmd->kind == QHCA_MR_PHYSICAL) {
        mpt->length = UINT64_MAX;
    } else if (cmd->kind == QHCA_MR_FAST) {
        reason = back_with_room(card, mpt, GUINT32_FROM_LE(cmd->max_pages));
    } else {
        reason = set_range(card, mpt, cmd);
    }
    if (!reason && cmd->kind == QHCA_MR_PAGES) {
        back_with_pages(card, mpt, cmd);
    } else if (!reason && cmd->kind == QHCA_MR_DEVICE) {
        reason = back_with_dm(card, mpt, cmd);
    } else if (!reason && cmd->kind == QHCA_MR_ON_DEMAND) {
        reason = back_on_demand(card, mpt, cmd->pages.page_shift);
    }
    if (!reason) {
        mpt->kind = cmd->kind;
        mpt->valid = cmd->kind != QHCA_MR_FAST;
    }
    return reason;
}

static QhcaReason check_region(QhcaCard *card, unsigned kind, uint32_t access)
{
    static const uint64_t features[] = {
        [QHCA_MR_FAST] = QHCA_FEATURE_FAST_REG,
        [QHCA_MR_DEVICE] = QHCA_FEATURE_DEVICE_MEMORY,
        [QHCA_MR_ON_DEMAND] = QHCA_FEATURE_ODP,
    };

    if (!kind || kind >= G_N_ELEMENTS(features)) {
        return QHCA_BAD_PARAMETER(
            card, "there is no region of kind %u: the last is %u", kind,
            QHCA_MR_ON_DEMAND);
    }
    if (access & ~qhca_region_rights(kind)) {
        return QHCA_BAD_PARAMETER(
            card, "%s region cannot have the rights %s",
            kind == QHCA_MR_PHYSICAL ? "a physical" : "a",
            qhca_access_text(access & ~qhca_region_rights(kind)).text);
    }
    if (!qhca_region_access_valid(kind, access)) {
        return QHCA_BAD_PARAMETER(
            card, "a region with %s needs LOCAL_WRITE too",
            qhca_access_text(access & QHCA_ACCESS_REMOTE_CHANGE).text);
    }
    return qhca_require_features(card, features[kind]);
}

static QhcaReason check_global_rkey(QhcaCard *card, const QhcaPd *pd)
{
    if (!pd->object.context->kernel) {
        return QHCA_BAD_PARAMETER(
            card,
            "PD 0x%x is a process's, and only the kernel may give remote rights to physical memory",
            pd->object.number);
    }
    return qhca_require_features(card, QHCA_FEATURE_GLOBAL_RKEY);
}

/* The PD that the command names, if a region of @kind may have its rights. */
static QhcaPd *check_protection(QhcaCard *card,
                                const struct qhca_cmd_create_mr *cmd,
                                unsigned kind, const QhcaContext *context,
                                QhcaReason *reason)
{
    uint32_t access = GUINT32_FROM_LE(cmd->access);
    QhcaPd *pd;

    *reason = check_region(card, kind, access);
    if (*reason) {
        return NULL;
    }
    pd = qhca_table_get(card, QHCA_OBJECT_PD, GUINT32_FROM_LE(cmd->pd), context,
                        reason);
    if (pd && qhca_is_global_rkey(kind, access)) {
        *reason = check_global_rkey(card, pd);
    }
    return *reason ? NULL : pd;
}

static QhcaReason make_region(QhcaCard *card,
                              const struct qhca_cmd_create_mr *cmd,
                              const QhcaContext *context, void *output)
{
    QhcaReason reason;
    QhcaPd *pd = check_protection(card, cmd, cmd->kind, context, &reason);
    QhcaMpt *mpt = NULL;

    if (pd && has_page_list(cmd)) {
        reason = copy_page_list(card, pd->object.context, cmd);
    }
    if (!reason) {
        mpt = qhca_mpt_new(card, QHCA_OBJECT_MR, pd, QHCA_ANY_NUMBER, &reason);
    }
    if (!mpt) {
        return reason;
    }
    reason = back_region(card, mpt, cmd);
    if (reason) {
        qhca_object_destroy(card, QHCA_OBJECT_MR, mpt);
        return reason;
    }
    mpt->access = GUINT32_FROM_LE(cmd->access);
    return qhca_output_number(output, qhca_mpt_key(mpt));
}

/* The key stays: applications go on using it after a change of rights. */
static QhcaReason change_protection(QhcaCard *card, QhcaMpt *mpt,
                                    const struct qhca_cmd_create_mr *cmd,
                                    void *output)
{
    QhcaReason reason;
    QhcaPd *pd =
        check_protection(card, cmd, mpt->kind, mpt->object.context, &reason);

    if (!pd) {
        return reason;
    }
    mpt->pd->object.users--;
    mpt->pd = pd;
    pd->object.users++;
    mpt->access = GUINT32_FROM_LE(cmd->access);
    return qhca_output_number(output, qhca_mpt_key(mpt));
}

static QhcaReason create_mr(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_create_mr *cmd = input;

    if (cmd->flags || cmd->old_key) {
        return QHCA_BAD_PARAMETER(
            card, "CREATE_MR has %s, which is only for REPLACE_MR",
            cmd->flags ? "a flag" : "an old key");
    }
    return make_region(card, cmd, NULL, output);
}

static QhcaMpt *get_region(QhcaCard *card, qhca_le32 key, QhcaReason *reason)
{
    return qhca_table_get(card, QHCA_OBJECT_MR,
                          GUINT32_FROM_LE(key) >> QHCA_KEY_TAG_BITS, NULL,
                          reason);
}

static QhcaReason replace_mr(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_create_mr *cmd = input;
    QhcaReason reason =
        qhca_check_flags(card, cmd->flags, QHCA_MR_KEEP_BACKING);
    QhcaMpt *old = reason ? NULL : get_region(card, cmd->old_key, &reason);

    if (!old) {
        return reason;
    }
    if (old->object.users) {
        return qhca_refuse(card, QHCA_REASON_CMD_OBJECT_BUSY,
                           "MR 0x%x has %u windows bound to it",
                           qhca_mpt_key(old), old->object.users);
    }
    if (cmd->flags & QHCA_MR_KEEP_BACKING) {
        return change_protection(card, old, cmd, output);
    }
    reason = make_region(card, cmd, old->object.context, output);
    if (!reason) {
        qhca_object_destroy(card, QHCA_OBJECT_MR, old);
    }
    return reason;
}

static QhcaReason destroy_mr(QhcaCard *card, const void *input, void *output)
{
    return qhca_command_destroy(card, QHCA_OBJECT_MR,
                                qhca_input_number(input) >> QHCA_KEY_TAG_BITS);
}

static QhcaReason alloc_mw(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_alloc_mw *cmd = input;
    uint32_t type = GUINT32_FROM_LE(cmd->type);
    QhcaReason reason = QHCA_OK;
    QhcaMpt *mpt;
    QhcaPd *pd;

    if (type != 1 && type != 2) {
        return QHCA_BAD_PARAMETER(card, "a window has type 1 or 2, not %u",
                                  type);
    }
    pd = qhca_table_get(card, QHCA_OBJECT_PD, GUINT32_FROM_LE(cmd->pd), NULL,
                        &reason);
    mpt = pd ?
              qhca_mpt_new(card, QHCA_OBJECT_MW, pd, QHCA_ANY_NUMBER, &reason) :
              NULL;
    if (!mpt) {
        return reason;
    }
    mpt->kind = type == 1 ? QHCA_MPT_WINDOW_1 : QHCA_MPT_WINDOW_2;
    return qhca_output_number(output, qhca_mpt_key(mpt));
}

static QhcaReason free_mw(QhcaCard *card, const void *input, void *output)
{
    return qhca_command_destroy(card, QHCA_OBJECT_MW,
                                qhca_input_number(input) >> QHCA_KEY_TAG_BITS);
}

static QhcaMpt *get_on_demand_region(QhcaCard *card, qhca_le32 key,
                                     QhcaReason *reason)
{
    QhcaMpt *mpt = get_region(card, key, reason);

    if (mpt && mpt->kind != QHCA_MR_ON_DEMAND) {
        *reason = QHCA_BAD_PARAMETER(card, "MR 0x%x is not an on-demand region",
                                     qhca_mpt_key(mpt));
        return NULL;
    }
    return mpt;
}

static QhcaReason read_page_entries(QhcaCard *card, uint64_t addr,
                                    uint64_t *entries, uint32_t count,
                                    unsigned shift)
{
    uint64_t reserved = ((UINT64_C(1) << shift) - 1) &
                        ~(uint64_t)(QHCA_PAGE_PRESENT | QHCA_PAGE_WRITABLE);
    QhcaReason reason =
        qhca_dma_read(card, addr, entries, count * sizeof(*entries));

    for (uint32_t i = 0; !reason && i < count; i++) {
        entries[i] = GUINT64_FROM_LE(entries[i]);
        if (entries[i] & reserved) {
            reason =
                qhca_refuse(card, QHCA_REASON_CMD_BAD_PAGE_LIST,
                            "page entry 0x%" PRIx64 " is not aligned to 2^%u",
                            entries[i], shift);
        } else if (!(entries[i] & QHCA_PAGE_PRESENT)) {
            entries[i] = 0;
        }
    }
    return reason;
}

static QhcaReason check_mapping(QhcaCard *card, const QhcaMpt *mpt,
                                uint64_t iova, uint32_t count)
{
    unsigned shift = mpt->odp.shift;
    uint64_t first = iova >> shift;
    QhcaReason reason = qhca_check_range(card, "the count of MAP_PAGES", count,
                                         1, QHCA_MAX_MAP_PAGES);

    if (reason) {
        return reason;
    }
    if (first << shift != iova) {
        return QHCA_BAD_PARAMETER(card,
                                  "MR 0x%x: 0x%" PRIx64
                                  " is not the start of a page of 2^%u bytes",
                                  qhca_mpt_key(mpt), iova, shift);
    }
    if (first < mpt->iova >> shift ||
        first + (count - 1) > (mpt->iova + (mpt->length - 1)) >> shift) {
        return QHCA_BAD_PARAMETER(
            card,
            "MR 0x%x: %u pages at 0x%" PRIx64 " are outside its %" PRIu64
            " bytes at 0x%" PRIx64,
            qhca_mpt_key(mpt), count, iova, mpt->length, mpt->iova);
    }
    return QHCA_OK;
}

static QhcaReason map_pages(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_map_pages *cmd = input;
    uint32_t count = GUINT32_FROM_LE(cmd->count);
    uint64_t iova = GUINT64_FROM_LE(cmd->iova);
    QhcaReason reason = QHCA_OK;
    QhcaMpt *mpt = get_on_demand_region(card, cmd->key, &reason);
    g_autofree uint64_t *entries = NULL;
    unsigned shift;

    if (!mpt) {
        return reason;
    }
    reason = check_mapping(card, mpt, iova, count);
    if (reason) {
        return reason;
    }
    shift = mpt->odp.shift;
    entries = g_new(uint64_t, count);
    reason = read_page_entries(card, GUINT64_FROM_LE(cmd->pages_addr), entries,
                               count, shift);
    if (reason) {
        return reason;
    }
    return qhca_odp_map(card, mpt->object.context, &mpt->odp, iova >> shift,
                        entries, count);
}

static QhcaReason unmap_pages(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_unmap_pages *cmd = input;
    uint64_t iova = GUINT64_FROM_LE(cmd->iova);
    uint64_t length = GUINT64_FROM_LE(cmd->length);
    QhcaReason reason = QHCA_OK;
    QhcaMpt *mpt = get_on_demand_region(card, cmd->key, &reason);

    if (mpt && length) {
        uint64_t last = iova + MIN(length - 1, UINT64_MAX - iova);

        if (!qhca_odp_unmap(card, mpt->object.context, &mpt->odp,
                            iova >> mpt->odp.shift, last >> mpt->odp.shift,
                            QHCA_SLICE_PAGES)) {
            return QHCA_UNFINISHED;
        }
    }
    return reason;
}

const QhcaCommand qhca_memory_commands[] = {
    { QHCA_CMD_CREATE_MR, create_mr, QHCA_INPUT(qhca_cmd_create_mr),
      QHCA_OUTPUT(qhca_cmd_object) },
    { QHCA_CMD_REPLACE_MR, replace_mr, QHCA_INPUT(qhca_cmd_create_mr),
      QHCA_OUTPUT(qhca_cmd_object) },
    { QHCA_CMD_DESTROY_MR, destroy_mr, QHCA_INPUT(qhca_cmd_object) },
    { QHCA_CMD_ALLOC_MW, alloc_mw,
      .input_size = sizeof(struct qhca_cmd_alloc_mw),
      QHCA_OUTPUT(qhca_cmd_object), .features = QHCA_FEATURE_WINDOWS },
    { QHCA_CMD_FREE_MW, free_mw, QHCA_INPUT(qhca_cmd_object),
      .features = QHCA_FEATURE_WINDOWS },
    { QHCA_CMD_MAP_PAGES, map_pages,
      .input_size = sizeof(struct qhca_cmd_map_pages),
      .features = QHCA_FEATURE_ODP },
    { QHCA_CMD_UNMAP_PAGES, unmap_pages, QHCA_INPUT(qhca_cmd_unmap_pages),
      .features = QHCA_FEATURE_ODP },
    { 0 },
};
