/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Page lists, which the guest gives as chains of blocks. */
#ifndef QHCA_HCA_FACE_NATIVE_PAGE_LIST_H
#define QHCA_HCA_FACE_NATIVE_PAGE_LIST_H

#include "memory/pages.h"
#include "qhca/cmd.h"

/* A list on its way from the guest. It is empty while pages.addrs is NULL. */
typedef struct QhcaPageCopy {
    QhcaPages pages;
    QhcaContext *context;
    uint64_t next_block;
    uint32_t done; /* addresses */
} QhcaPageCopy;

/* Starts on the list for @length bytes. @context, if any, pays for it. */
QhcaReason qhca_page_copy_begin(QhcaCard *card, QhcaPageCopy *copy,
                                QhcaContext *context,
                                const struct qhca_page_list *list,
                                uint64_t length);
/* Gives QHCA_UNFINISHED if @max_blocks were too few. */
QhcaReason qhca_page_copy_more(QhcaCard *card, QhcaPageCopy *copy,
                               unsigned max_blocks);
/* Leaves @copy empty. */
void qhca_page_copy_discard(QhcaCard *card, QhcaPageCopy *copy);

/* Copies a whole list at once. For rings, whose lists are short. */
QhcaReason qhca_pages_load(QhcaCard *card, QhcaContext *context,
                           const struct qhca_page_list *list, uint64_t length,
                           QhcaPages *pages);

#endif
