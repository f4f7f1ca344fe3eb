/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Making contexts, domains, address handles and device memory. */
#include "verbs/object.h"

QhcaContext *qhca_context_create(QhcaCard *card, bool kernel,
                                 QhcaReason *reason)
{
    QhcaContext *context =
        qhca_object_new(card, QHCA_OBJECT_CONTEXT, NULL, QHCA_ANY_NUMBER,
                        sizeof(*context), 0, reason);

    if (context) {
        context->kernel = kernel;
    }
    return context;
}

QhcaPd *qhca_pd_create(QhcaCard *card, uint32_t context, QhcaReason *reason)
{
    QhcaContext *owner =
        qhca_table_get(card, QHCA_OBJECT_CONTEXT, context, NULL, reason);

    return owner ? qhca_object_new(card, QHCA_OBJECT_PD, owner, QHCA_ANY_NUMBER,
                                   sizeof(QhcaPd), 0, reason) :
                   NULL;
}

QhcaXrcd *qhca_xrcd_create(QhcaCard *card, QhcaReason *reason)
{
    return qhca_object_new(card, QHCA_OBJECT_XRCD, NULL, QHCA_ANY_NUMBER,
                           sizeof(QhcaXrcd), 0, reason);
}

QhcaAh *qhca_ah_create(QhcaCard *card, uint32_t pd, const QhcaAv *av,
                       QhcaReason *reason)
{
    QhcaPd *domain = qhca_table_get(card, QHCA_OBJECT_PD, pd, NULL, reason);
    QhcaAh *ah;

    if (!domain) {
        return NULL;
    }
    ah = qhca_object_new(card, QHCA_OBJECT_AH, domain->object.context,
                         QHCA_ANY_NUMBER, sizeof(*ah), 0, reason);
    if (!ah) {
        return NULL;
    }
    ah->pd = domain;
    domain->object.users++;
    *reason = qhca_path_bind(card, av, &ah->path);
    return qhca_object_keep_unless(card, QHCA_OBJECT_AH, ah, *reason);
}

static QhcaReason check_dm(QhcaCard *card, uint32_t length, uint32_t log_align)
{
    uint32_t size = qhca_dm_size(&card->config);
    QhcaReason reason;

    if (!length) {
        return QHCA_BAD_PARAMETER(card, "a block of device memory is empty");
    }
    reason = qhca_check_range(card, "log_align of device memory", log_align,
                              QHCA_MIN_PAGE_SHIFT, g_bit_nth_msf(size, -1));
    if (reason) {
        return reason;
    }
    if (length > size) {
        return qhca_refuse(card, QHCA_REASON_CMD_OBJECT_LIMIT,
                           "%u bytes exceed dm-kib=%u", length,
                           card->config.dm_kib);
    }
    return QHCA_OK;
}

QhcaDm *qhca_dm_create(QhcaCard *card, uint32_t context, uint32_t length,
                       uint32_t log_align, QhcaReason *reason)
{
    QhcaContext *owner =
        qhca_table_get(card, QHCA_OBJECT_CONTEXT, context, NULL, reason);

    if (!owner) {
        return NULL;
    }
    *reason = check_dm(card, length, log_align);
    return *reason ? NULL :
                     qhca_dm_new(card, owner, length, 1U << log_align, reason);
}

QhcaDm *qhca_dm_create_at(QhcaCard *card, QhcaContext *context, uint32_t length,
                          uint64_t offset, uint32_t extent, QhcaReason *reason)
{
    *reason = check_dm(card, length, QHCA_MIN_PAGE_SHIFT);
    if (!*reason &&
        (length > extent || !qhca_dm_has_room_at(card, offset, extent))) {
        *reason = QHCA_BAD_PARAMETER(
            card,
            "the %u bytes at 0x%" PRIx64
            " of device memory are not free pages that hold %u",
            extent, offset, length);
    }
    return *reason ?
               NULL :
               qhca_dm_new_at(card, context, offset, length, extent, reason);
}
