/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The accounts of card memory: one for each context, and one for the card. */
#include "core/card.h"

#define MIB(n) ((uint64_t)(n) << 20)

static bool fits_context(const QhcaCard *card, const QhcaContext *context,
                         uint64_t bytes)
{
    return !context || context->kernel ||
           context->memory_used + bytes <= MIB(card->config.context_memory_mib);
}

/*
 * Where work loads page lists, the kernel's storage protocols need memory for
 * each request. They get it from this, even if processes have taken the rest.
 */
static uint64_t reserve_of(const QhcaCard *card)
{
    return card->face->changes_keys ? MIB(card->config.memory_mib) / 16 : 0;
}

static bool fits_card(const QhcaCard *card, uint64_t bytes)
{
    return card->memory_used + bytes <= MIB(card->config.memory_mib);
}

bool qhca_memory_available(const QhcaCard *card, const QhcaContext *context,
                           uint64_t bytes)
{
    return fits_context(card, context, bytes) &&
           fits_card(card, bytes + reserve_of(card));
}

static void take(QhcaCard *card, QhcaContext *context, uint64_t bytes)
{
    card->memory_used += bytes;
    if (context) {
        context->memory_used += bytes;
    }
}

static QhcaReason charge(QhcaCard *card, QhcaContext *context, uint64_t bytes,
                         uint64_t reserve)
{
    if (!fits_context(card, context, bytes)) {
        return qhca_refuse(card, QHCA_REASON_CONTEXT_MEMORY_LIMIT,
                           "%s %u: %" PRIu64 " more bytes, with the %" PRIu64
                           " in use, exceed context-memory-mib=%u",
                           card->face->context_noun, context->object.number,
                           bytes, context->memory_used,
                           card->config.context_memory_mib);
    }
    if (!fits_card(card, bytes + reserve)) {
        return qhca_refuse(card, QHCA_REASON_CARD_MEMORY_LIMIT,
                           "%" PRIu64 " more bytes, with the %" PRIu64
                           " in use%s, exceed memory-mib=%u",
                           bytes, card->memory_used,
                           reserve ? " and the kernel's reserve" : "",
                           card->config.memory_mib);
    }
    take(card, context, bytes);
    return QHCA_OK;
}

QhcaReason qhca_memory_charge(QhcaCard *card, QhcaContext *context,
                              uint64_t bytes)
{
    return charge(card, context, bytes, reserve_of(card));
}

QhcaReason qhca_memory_exchange(QhcaCard *card, QhcaContext *from,
                                uint64_t old_bytes, QhcaContext *to,
                                uint64_t new_bytes, bool may_use_reserve)
{
    QhcaReason reason;

    if (from == to && new_bytes <= old_bytes) {
        qhca_memory_refund(card, from, old_bytes - new_bytes);
        return QHCA_OK;
    }
    qhca_memory_refund(card, from, old_bytes);
    reason = charge(card, to, new_bytes,
                    may_use_reserve && to->kernel ? 0 : reserve_of(card));
    if (reason) {
        take(card, from, old_bytes);
    }
    return reason;
}

void qhca_memory_refund(QhcaCard *card, QhcaContext *context, uint64_t bytes)
{
    card->memory_used -= bytes;
    if (context) {
        context->memory_used -= bytes;
    }
}
