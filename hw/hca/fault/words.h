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
void qhca_offer_commands(QhcaMenu *menu, const QhcaFace *face);

/* Decimal, or hexadecimal after "0x". */
bool qhca_parse_number(const char *name, const char *word, uint64_t min,
                       uint64_t max, uint64_t *value, GError **error);
/* "0.01", "1%" or "10000ppm". */
bool qhca_parse_probability(const char *word, uint64_t *ppm, GError **error);

#endif
