/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Verbs for memory regions and windows. */
#ifndef QHCA_HCA_VERBS_MEMORY_H
#define QHCA_HCA_VERBS_MEMORY_H

#include "memory/mpt.h"

/* enum qhca_mr_kind says which of these each kind uses. */
typedef struct QhcaMrInit {
    uint8_t kind;
    uint8_t page_shift;
    uint32_t pd;
    uint32_t access;
    uint64_t iova;
    uint64_t length;
    /* From qhca_pages_allocate(), for this length; NULL if that is 0. */
    QhcaPages *pages;
    uint32_t max_pages;
    uint32_t dm;
    uint32_t dm_offset;
} QhcaMrInit;

/* The region of a key, whatever its low byte. */
QhcaMpt *qhca_mr_get(QhcaCard *card, uint32_t key, QhcaReason *reason);
/* The same, for one that is about to be changed or replaced. */
QhcaMpt *qhca_mr_get_unbound(QhcaCard *card, uint32_t key, QhcaReason *reason);

/*
 * Refuses early what qhca_mr_create() would, before a face copies a long page
 * list. Gives the context that is to pay for the list.
 */
QhcaContext *qhca_mr_check(QhcaCard *card, const QhcaMrInit *init,
                           const QhcaMpt *replaced, QhcaReason *reason);
/*
 * Takes the addresses out of init->pages, once it has use for them. On success,
 * it destroys the region that is @replaced, if any.
 */
QhcaMpt *qhca_mr_create(QhcaCard *card, const QhcaMrInit *init,
                        QhcaMpt *replaced, QhcaReason *reason);
/*
 * An invalid region of a changeable @kind, with no rights, for CHANGE_KEY to
 * fill with up to @room pages or keys. Its list costs only what is loaded.
 */
QhcaMpt *qhca_mr_create_changeable(QhcaCard *card, uint8_t kind, uint32_t pd,
                                   uint64_t room, QhcaReason *reason);
/* Changes only the PD and the rights. Programs go on using the same key. */
QhcaReason qhca_mr_protect(QhcaCard *card, QhcaMpt *mpt,
                           const QhcaMrInit *init);

QhcaMpt *qhca_mw_create(QhcaCard *card, uint32_t pd, uint32_t type,
                        QhcaReason *reason);

/* Sets pages of an on-demand region, from an array with QHCA_PAGE_* bits. */
QhcaReason qhca_mr_map(QhcaCard *card, uint32_t key, uint64_t iova,
                       uint32_t count, uint64_t array_addr);
/* Forgets each page that the range touches. May give QHCA_UNFINISHED. */
QhcaReason qhca_mr_unmap(QhcaCard *card, uint32_t key, uint64_t iova,
                         uint64_t length);

#endif
