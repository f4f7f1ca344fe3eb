/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands for memory regions and windows. */
#include "face/native/command.h"
#include "verbs/memory.h"
#include "verbs/slice.h"

static bool has_page_list(const struct qhca_cmd_create_mr *cmd)
{
    return cmd->kind == QHCA_MR_PAGES && (cmd->length || cmd->pages.count);
}

/* The region is made only after the last slice, so nothing sees half of it. */
static QhcaReason copy_page_list(QhcaCard *card,
                                 const struct qhca_page_list *list,
                                 QhcaMrInit *init, const QhcaMpt *replaced)
{
    QhcaPageCopy *copy = &qhca_native(card)->cmdq.page_copy;
    QhcaReason reason;
    QhcaContext *context = qhca_mr_check(card, init, replaced, &reason);

    if (context && !copy->pages.addrs) {
        reason = qhca_page_copy_begin(card, copy, context, list, init->length);
    }
    init->pages = &copy->pages;
    return reason ? reason : qhca_page_copy_more(card, copy, QHCA_SLICE_PAGES);
}

static QhcaMrInit decode_region(const struct qhca_cmd_create_mr *cmd)
{
    return (QhcaMrInit){
        .kind = cmd->kind,
        .page_shift = cmd->pages.page_shift,
        .pd = GUINT32_FROM_LE(cmd->pd),
        .access = GUINT32_FROM_LE(cmd->access),
        .iova = GUINT64_FROM_LE(cmd->iova),
        .length = GUINT64_FROM_LE(cmd->length),
        .max_pages = GUINT32_FROM_LE(cmd->max_pages),
        .dm = GUINT32_FROM_LE(cmd->dm),
        .dm_offset = GUINT32_FROM_LE(cmd->dm_offset),
    };
}

static QhcaReason output_key(void *output, const QhcaMpt *mpt,
                             QhcaReason reason)
{
    return mpt ? qhca_output_number(output, qhca_mpt_key(mpt)) : reason;
}

static QhcaReason make_region(QhcaCard *card,
                              const struct qhca_cmd_create_mr *cmd,
                              QhcaMpt *replaced, void *output)
{
    QhcaMrInit init = decode_region(cmd);
    QhcaReason reason = has_page_list(cmd) ?
                            copy_page_list(card, &cmd->pages, &init, replaced) :
                            QHCA_OK;
    QhcaMpt *mpt =
        reason ? NULL : qhca_mr_create(card, &init, replaced, &reason);

    return output_key(output, mpt, reason);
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

static QhcaReason replace_mr(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_create_mr *cmd = input;
    QhcaReason reason =
        qhca_check_flags(card, cmd->flags, QHCA_MR_KEEP_BACKING);
    QhcaMpt *old =
        reason ?
            NULL :
            qhca_mr_get_unbound(card, GUINT32_FROM_LE(cmd->old_key), &reason);
    QhcaMrInit init = decode_region(cmd);

    if (!old) {
        return reason;
    }
    if (!(cmd->flags & QHCA_MR_KEEP_BACKING)) {
        return make_region(card, cmd, old, output);
    }
    reason = qhca_mr_protect(card, old, &init);
    return reason ? reason : qhca_output_number(output, qhca_mpt_key(old));
}

static QhcaReason destroy_mr(QhcaCard *card, const void *input, void *output)
{
    return qhca_destroy(card, QHCA_OBJECT_MR,
                        qhca_input_number(input) >> QHCA_KEY_TAG_BITS);
}

static QhcaReason alloc_mw(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_alloc_mw *cmd = input;
    QhcaReason reason = QHCA_OK;
    QhcaMpt *mpt = qhca_mw_create(card, GUINT32_FROM_LE(cmd->pd),
                                  GUINT32_FROM_LE(cmd->type), &reason);

    return output_key(output, mpt, reason);
}

static QhcaReason free_mw(QhcaCard *card, const void *input, void *output)
{
    return qhca_destroy(card, QHCA_OBJECT_MW,
                        qhca_input_number(input) >> QHCA_KEY_TAG_BITS);
}

static QhcaReason map_pages(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_map_pages *cmd = input;

    return qhca_mr_map(card, GUINT32_FROM_LE(cmd->key),
                       GUINT64_FROM_LE(cmd->iova), GUINT32_FROM_LE(cmd->count),
                       GUINT64_FROM_LE(cmd->pages_addr));
}

static QhcaReason unmap_pages(QhcaCard *card, const void *input, void *output)
{
    const struct qhca_cmd_unmap_pages *cmd = input;

    return qhca_mr_unmap(card, GUINT32_FROM_LE(cmd->key),
                         GUINT64_FROM_LE(cmd->iova),
                         GUINT64_FROM_LE(cmd->length));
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
