/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The values that a fault's parameters take. */
#ifndef QHCA_HCA_FAULT_WORDS_H
#define QHCA_HCA_FAULT_WORDS_H

#include "core/face.h"

/*
 * Looks for a word among the choices that are offered to it, one by one, and
 * lists them all for the error.
 */
typedef struct QhcaMenu {
    const char *word;
    bool found;
    uint64_t value;
    GString *choices;
} QhcaMenu;

typedef void QhcaMenuFiller(QhcaMenu *menu);

QhcaMenu qhca_menu_open(const char *word);
/* "WRITE_FIRST" is offered as "write-first". */
void qhca_menu_offer(QhcaMenu *menu, const char *name, uint64_t value);
/* @what names the word in the error. */
bool qhca_menu_close(QhcaMenu *menu, const char *what, uint64_t *value,
                     GError **error);

QhcaMenuFiller qhca_offer_directions;
QhcaMenuFiller qhca_offer_operations;
QhcaMenuFiller qhca_offer_statuses;
QhcaMenuFiller qhca_offer_events;
void qhca_offer_commands(QhcaMenu *menu, const QhcaFace *face);

/* As in "CQ_ERROR". The @type is a known one. */
const char *qhca_event_name(unsigned type);

static inline bool qhca_event_is_of_cq(unsigned type)
{
    return type == QHCA_EVENT_COMPLETION || type == QHCA_EVENT_CQ_ERROR;
}

static inline bool qhca_event_is_of_qp(unsigned type)
{
    return type >= QHCA_EVENT_QP_FATAL &&
           type <= QHCA_EVENT_RESPONDER_PAGE_FAULT;
}

/* Decimal, or hexadecimal after "0x". */
bool qhca_parse_number(const char *name, const char *word, uint64_t min,
                       uint64_t max, uint64_t *value, GError **error);
/* "0.01", "1%" or "10000ppm". */
bool qhca_parse_probability(const char *word, uint64_t *ppm, GError **error);

#endif
