/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The key check, which every access to user memory passes. */
#ifndef QHCA_HCA_MEMORY_KEY_H
#define QHCA_HCA_MEMORY_KEY_H

#include "memory/mpt.h"
#include "queue/qp.h"

/* Who wants the access. */
typedef struct QhcaAccessor {
    QhcaQp
        *qp; /* NULL for a queue of the face's own, which the next two name */
    const char *queue_kind;
    uint32_t queue_number;
    uint32_t pd; /* for a receive from an SRQ, and for XRC, the SRQ's */
    bool privileged;
    QhcaSide side;      /* the side that waits, if a page is missing */
    const char *action; /* for sentences, as in "remote WRITE" */
} QhcaAccessor;

/* A range that has passed the check. It must not outlive the step of work. */
typedef struct QhcaSpan {
    const QhcaMpt *region;
    uint64_t offset; /* from the region's start */
    uint64_t ahead;  /* how far the work will go on, to page it in at once */
    bool write;
} QhcaSpan;

/* @rights is 0 for a local read; any remote right makes the access remote. */
QhcaReason qhca_key_check(QhcaCard *card, const QhcaAccessor *who, uint32_t key,
                          uint64_t addr, uint64_t length, uint32_t rights,
                          QhcaSpan *span);

/*
 * The check again, for @length bytes that lie @skip bytes behind a @link of
 * @from. Those two must not add up to more than 64 bits.
 */
QhcaReason qhca_key_follow(QhcaCard *card, const QhcaAccessor *who,
                           const QhcaMpt *from, const QhcaKeyLink *link,
                           uint64_t skip, uint64_t length, bool write,
                           QhcaSpan *span);

/* The first part of the check: the entry with this whole key, in this PD. */
QhcaMpt *qhca_key_find(QhcaCard *card, const QhcaAccessor *who, uint32_t key,
                       QhcaReason *reason);
/* The same, for work that is about to set the key's low byte. */
QhcaMpt *qhca_key_find_any_tag(QhcaCard *card, const QhcaAccessor *who,
                               uint32_t key, QhcaReason *reason);

/* The same, in any PD. */
QhcaMpt *qhca_key_find_anywhere(QhcaCard *card, const QhcaAccessor *who,
                                uint32_t key, QhcaReason *reason);

/* These refuse, for work that is to change a key. */
QhcaReason qhca_key_check_invalid(QhcaCard *card, const QhcaAccessor *who,
                                  const QhcaMpt *mpt);
QhcaReason qhca_key_wrong_kind(QhcaCard *card, const QhcaAccessor *who,
                               const QhcaMpt *mpt, const char *wanted);
/* Whether work may make a valid region of this range, with these rights. */
QhcaReason qhca_key_check_region(QhcaCard *card, const QhcaAccessor *who,
                                 uint64_t iova, uint64_t length,
                                 uint32_t access);

QhcaReason qhca_key_refuse(QhcaCard *card, const QhcaAccessor *who,
                           QhcaReason reason, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

/*
 * Copies the start of a span, and moves the span on. A missing on-demand page
 * raises a fault on the QP and gives QHCA_REASON_PAGE_NOT_PRESENT. The keys
 * behind an indirect one are checked here, as the copy comes to them.
 */
QhcaReason qhca_span_read(QhcaCard *card, const QhcaAccessor *who,
                          QhcaSpan *span, void *data, size_t length);
/* As qhca_pages_view(), if the span is of plain pages that are all there. */
unsigned qhca_span_view(QhcaCard *card, const QhcaSpan *span, size_t length,
                        QhcaView *views, unsigned room);
/* At the end of a message, the last bytes land last: programs poll them. */
QhcaReason qhca_span_write(QhcaCard *card, const QhcaAccessor *who,
                           QhcaSpan *span, const void *data, size_t length,
                           bool ends_message);

/* For a LOCAL_INV, a READ_INV, or a peer's SEND with invalidate. */
QhcaReason qhca_key_invalidate(QhcaCard *card, const QhcaAccessor *who,
                               uint32_t key);
/* Carries out a BIND_MW or a REG_MR. */
QhcaReason qhca_key_remap(QhcaCard *card, const QhcaAccessor *who,
                          const QhcaSendWqe *wqe);
/* Carries out a CHANGE_KEY, wholly or not at all. */
QhcaReason qhca_key_change(QhcaCard *card, const QhcaAccessor *who,
                           const QhcaSendWqe *wqe);
/* Refuses a changeable region that no CHANGE_KEY would have made valid. */
QhcaReason qhca_key_check_restored(QhcaCard *card, QhcaMpt *region);

#endif
