/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the command handlers share. */
#include "face/native/command.h"
#include "transport/scheduler.h"

QhcaReason qhca_require_features(QhcaCard *card, uint64_t features)
{
    uint64_t missing = features & ~card->features;

    if (missing) {
        return qhca_refuse(card, QHCA_REASON_FEATURE_DISABLED,
                           "this needs the feature %s, but %s",
                           qhca_feature_text(missing).text,
                           qhca_why_disabled(card, missing));
    }
    return QHCA_OK;
}

QhcaReason qhca_check_range(QhcaCard *card, const char *name, uint64_t value,
                            uint64_t min, uint64_t max)
{
    if (value < min || value > max) {
        return QHCA_BAD_PARAMETER(
            card, "%s is %" PRIu64 ", but must be from %" PRIu64 " to %" PRIu64,
            name, value, min, max);
    }
    return QHCA_OK;
}

QhcaReason qhca_check_flags(QhcaCard *card, uint32_t flags, uint32_t known)
{
    if (flags & ~known) {
        return QHCA_BAD_PARAMETER(card, "%s has the unknown flags 0x%x",
                                  qhca_command_name(card->cmdq.opcode),
                                  flags & ~known);
    }
    return QHCA_OK;
}

void *qhca_command_use(QhcaCard *card, QhcaKind kind, uint32_t number,
                       const QhcaContext *context, QhcaReason *reason)
{
    QhcaObject *object = qhca_table_get(card, kind, number, context, reason);

    if (object) {
        object->users++;
    }
    return object;
}

QhcaReason qhca_command_created(QhcaCard *card, QhcaKind kind, void *object,
                                QhcaReason reason, void *output)
{
    if (reason) {
        qhca_object_destroy(card, kind, object);
        return reason;
    }
    return qhca_output_number(output, ((QhcaObject *)object)->number);
}

static const char *users_of(QhcaKind kind)
{
    switch (kind) {
    case QHCA_OBJECT_CONTEXT:
        return "the objects of its context";
    case QHCA_OBJECT_PD:
        return "QPs, SRQs, MRs, MWs or AHs";
    case QHCA_OBJECT_DM:
        return "MRs";
    case QHCA_OBJECT_MR:
        return "bound MWs";
    case QHCA_OBJECT_SRQ:
        return "QPs";
    default:
        return "QPs or XRC SRQs";
    }
}

QhcaReason qhca_command_destroy(QhcaCard *card, QhcaKind kind, uint32_t number)
{
    QhcaReason reason = QHCA_OK;
    QhcaObject *object = qhca_table_get(card, kind, number, NULL, &reason);

    if (!object) {
        return reason;
    }
    if (object->users) {
        return qhca_refuse(
            card, QHCA_REASON_CMD_OBJECT_BUSY, "%s 0x%x still has %u users: %s",
            qhca_kind_name(kind), number, object->users, users_of(kind));
    }
    qhca_object_destroy(card, kind, object);
    return QHCA_OK;
}

QhcaReason qhca_command_resize(QhcaCard *card, QhcaContext *context, QhcaRing *ring,
                               const struct qhca_ring_desc *desc,
                               const QhcaRingLimits *limits, uint32_t occupied)
{
    QhcaRing resized = { 0 };
    QhcaReason reason = qhca_ring_load(card, context, desc, limits, &resized);

    if (reason) {
        return reason;
    }
    if (qhca_ring_entries(&resized) < occupied) {
        qhca_pages_free(card, context, &resized.pages);
        return qhca_refuse(
            card, QHCA_REASON_CMD_BAD_RING,
            "the new ring has %u entries, but the queue needs %u for what it holds, or for an SRQ's limit",
            qhca_ring_entries(&resized), occupied);
    }
    resized.first_index = ring->first_index;
    qhca_pages_free(card, context, &ring->pages);
    *ring = resized;
    return QHCA_OK;
}

void qhca_command_run_queues(QhcaCard *card)
{
    card->cmdq.budget -= QHCA_INLINE_STEPS;
    qhca_scheduler_run(card, QHCA_INLINE_STEPS);
}
