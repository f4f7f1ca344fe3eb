/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What every part of the card uses. */
#ifndef QHCA_HCA_CORE_BASE_H
#define QHCA_HCA_CORE_BASE_H

#include <inttypes.h>
#include <stddef.h>
#include <string.h>

#include "hca.h"
#include "qhca/constants.h"
#include "qhca/counters.h"
#include "qhca/reasons.h"

typedef enum qhca_reason QhcaReason;

/* Not a refusal: a long job has done one slice, and must be called again. */
#define QHCA_UNFINISHED ((QhcaReason)(QHCA_REASON_LIMIT - 1))

#define QHCA_GID_BYTES 16
#define QHCA_NUMBER_MASK 0xffffffU /* of object numbers, PSNs and MSNs */
#define QHCA_GSI_QPN 1
#define QHCA_MULTICAST_QPN 0xffffff

/*
 * Beside the values of constants.h, for a face with changes_keys. A QP of this
 * type only changes keys. It may do so in any PD, and never waits for the link.
 */
#define QHCA_QP_KEYS 7
#define QHCA_WQE_NOP 32
#define QHCA_WQE_CHANGE_KEY 33

/* A SecY has one event: it asks the driver to look at its packet numbers. */
#define QHCA_EVENT_SECY QHCA_EVENT_PN_EXHAUSTED

#define QHCA_CONTAINER_OF(pointer, type, member) \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

static inline bool qhca_is_zero(const void *data, size_t length)
{
    const uint8_t *bytes = data;
    uint8_t any = 0;

    for (size_t i = 0; i < length; i++) {
        any |= bytes[i];
    }
    return any == 0;
}

#define QHCA_IS_ZERO(field) qhca_is_zero(&(field), sizeof(field))

static inline bool qhca_is_power_of_2(uint64_t value)
{
    return value != 0 && (value & (value - 1)) == 0;
}

/* Rounded down; 0 for 0. */
static inline unsigned qhca_log2(uint32_t value)
{
    return g_bit_storage(value) - 1;
}

/* For a link that is embedded in its object; it has data only while queued. */
static inline void qhca_enqueue(GQueue *queue, GList *link, void *object)
{
    if (!link->data) {
        link->data = object;
        g_queue_push_tail_link(queue, link);
    }
}

static inline void qhca_unlink(GQueue *queue, GList *link)
{
    if (link->data) {
        g_queue_unlink(queue, link);
        link->data = NULL;
    }
}

static inline void *qhca_dequeue(GQueue *queue)
{
    void *object = queue->head ? queue->head->data : NULL;

    if (object) {
        qhca_unlink(queue, queue->head);
    }
    return object;
}

#endif
