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

bool qhca_memory_available(const QhcaCard *card, const QhcaContext *context,
                           uint64_t bytes)
{
    return fits_context(card, context, bytes) &&
           card->memory_used + bytes <= MIB(card->config.memory_mib);
}

QhcaReason qhca_memory_charge(QhcaCard *card, QhcaContext *context,
                              uint64_t bytes)
{
    if (!fits_context(card, context, bytes)) {
        return qhca_refuse(card, QHCA_REASON_CONTEXT_MEMORY_LIMIT,
                           "%s %u: %" PRIu64 " more bytes, with the %" PRIu64
                           " in use, exceed context-memory-mib=%u",
                           card->face->context_noun, context->object.number,
                           bytes, context->memory_used,
                           card->config.context_memory_mib);
    }
    if (!qhca_memory_available(card, NULL, bytes)) {
        return qhca_refuse(card, QHCA_REASON_CARD_MEMORY_LIMIT,
                           "%" PRIu64 " more bytes, with the %" PRIu64
                           " in use, exceed memory-mib=%u",
                           bytes, card->memory_used, card->config.memory_mib);
    }
    card->memory_used += bytes;
    if (context) {
        context->memory_used += bytes;
    }
    return QHCA_OK;
}

void qhca_memory_refund(QhcaCard *card, QhcaContext *context, uint64_t bytes)
{
    card->memory_used -= bytes;
    if (context) {
        context->memory_used -= bytes;
    }
}
