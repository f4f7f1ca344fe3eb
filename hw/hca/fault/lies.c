/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Faults that make the card tell its guest something untrue. */
#include "fault/lies.h"

#include "fault/words.h"

#define EFFECT_BYTES 96

static QhcaFaultQuery about_entry(const QhcaRing *ring, const QhcaEntry *entry,
                                  bool written)
{
    QhcaFaultQuery query = { .event = entry->event,
                             .length = QHCA_ENTRY_BYTES };

    if (entry->event) {
        query.point =
            written ? QHCA_FAULT_AT_EVENT_WRITTEN : QHCA_FAULT_AT_EVENT_MADE;
        query.object = qhca_event_is_of_qp(entry->event) ? entry->object : 0;
        query.cq = qhca_event_is_of_cq(entry->event) ? entry->object : 0;
    } else {
        query.point =
            written ? QHCA_FAULT_AT_CQE_WRITTEN : QHCA_FAULT_AT_CQE_MADE;
        query.object = entry->object;
        query.cq = ring->use.object->number;
        query.only_if_named = entry->of_driver;
    }
    return query;
}

static void change_timing(const QhcaFaultSpec *spec, QhcaEntryTiming *timing,
                          char *effect)
{
    int64_t ns = (int64_t)spec->ms * QHCA_NS_PER_MS;
    const char *words;

    if (spec->kind == QHCA_FAULT_REORDER_CQE) {
        timing->reorder_ns = MAX(timing->reorder_ns, ns);
        words = "the next of its queue may overtake it for";
    } else if (spec->kind == QHCA_FAULT_DELAY_CQE ||
               spec->kind == QHCA_FAULT_DELAY_EVENT) {
        timing->delay_ns += ns;
        words = "it is held for";
    } else {
        timing->repeats = true;
        timing->repeat_ns = MAX(timing->repeat_ns, ns);
        words = "it comes again after";
    }
    g_snprintf(effect, EFFECT_BYTES, "%s %" PRIu64 " ms", words, spec->ms);
}

QhcaEntryTiming qhca_fault_time_entry(QhcaCard *card, const QhcaRing *ring,
                                      const QhcaEntry *entry)
{
    QhcaFaultQuery query = about_entry(ring, entry, false);
    const GPtrArray *list = card->faults->list;
    QhcaEntryTiming timing = { 0 };
    char effect[EFFECT_BYTES];

    query.effect = effect;
    for (unsigned i = 0; i < list->len; i++) {
        QhcaFault *fault = list->pdata[i];

        if (qhca_fault_chooses(card, fault, &query)) {
            change_timing(&fault->spec, &timing, effect);
            qhca_fault_count_hit(card, fault, &query);
        }
    }
    return timing;
}

/* Up to eight bytes, as a number in the face's byte order. */
typedef struct Field {
    uint8_t *bytes;
    unsigned size;
    bool big_endian;
} Field;

static uint8_t *byte_of(Field field, unsigned significance)
{
    return &field.bytes[field.big_endian ? field.size - 1 - significance :
                                           significance];
}

static uint64_t read_field(Field field)
{
    uint64_t value = 0;

    for (unsigned i = 0; i < field.size; i++) {
        value |= (uint64_t)*byte_of(field, i) << 8 * i;
    }
    return value;
}

static void write_field(Field field, uint64_t value)
{
    for (unsigned i = 0; i < field.size; i++) {
        *byte_of(field, i) = (uint8_t)(value >> 8 * i);
    }
}

static void describe_change(char *effect, unsigned offset, unsigned size,
                            uint64_t truth, uint64_t lie)
{
    int used = size == 1 ?
                   g_snprintf(effect, EFFECT_BYTES, "byte %u is", offset) :
                   g_snprintf(effect, EFFECT_BYTES, "bytes %u to %u are",
                              offset, offset + size - 1);

    if (lie == truth) {
        g_snprintf(effect + used, EFFECT_BYTES - used, " 0x%" PRIx64 " anyway",
                   lie);
    } else {
        g_snprintf(effect + used, EFFECT_BYTES - used,
                   " 0x%" PRIx64 ", not 0x%" PRIx64, lie, truth);
    }
}

/* The spec's place lies within @length, or it would not have matched. */
static void change_bytes(const QhcaCard *card, const QhcaFault *fault,
                         uint8_t *bytes, uint32_t length, char *effect)
{
    const QhcaFaultSpec *spec = &fault->spec;
    /* The high half, since 'probability' has chosen by the low one. */
    uint32_t draw = (uint32_t)(qhca_fault_draw(card, fault) >> 32);
    unsigned offset = spec->bytes ? (unsigned)spec->offset : draw / 8 % length;
    Field field = { bytes + offset, spec->bytes ? (unsigned)spec->bytes : 1,
                    card->face->big_endian };
    uint64_t mask =
        spec->mask ? spec->mask : UINT64_C(1) << draw % (8 * field.size);
    uint64_t truth = read_field(field);
    uint64_t lie = spec->has_value ? spec->value : truth ^ mask;

    write_field(field, lie);
    describe_change(effect, offset, field.size, truth, lie);
}

static bool corrupt(QhcaCard *card, QhcaFaultQuery query, uint8_t *bytes)
{
    const GPtrArray *list = card->faults->list;
    char effect[EFFECT_BYTES];
    bool hit = false;

    query.effect = effect;
    for (unsigned i = 0; i < list->len; i++) {
        QhcaFault *fault = list->pdata[i];

        if (qhca_fault_chooses(card, fault, &query)) {
            change_bytes(card, fault, bytes, query.length, effect);
            qhca_fault_count_hit(card, fault, &query);
            hit = true;
        }
    }
    return hit;
}

bool qhca_fault_corrupt_entry(QhcaCard *card, const QhcaRing *ring,
                              QhcaEntry *entry)
{
    return corrupt(card, about_entry(ring, entry, true), entry->bytes);
}

bool qhca_fault_corrupt_reply(QhcaCard *card, uint16_t opcode, uint8_t *reply,
                              uint32_t length)
{
    return corrupt(card,
                   (QhcaFaultQuery){ .point = QHCA_FAULT_AT_REPLY,
                                     .object = opcode,
                                     .length = length },
                   reply);
}

bool qhca_fault_corrupt_descriptor(QhcaCard *card, void *descriptor)
{
    return corrupt(card,
                   (QhcaFaultQuery){ .point = QHCA_FAULT_AT_DESCRIPTOR,
                                     .length = QHCA_FAULT_DESCRIPTOR_BYTES },
                   descriptor);
}
