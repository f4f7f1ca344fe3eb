/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Breaking the card on purpose. docs/faults.md describes the specs. */
#ifndef QHCA_HCA_FAULT_H
#define QHCA_HCA_FAULT_H

#include "hca.h"

#define QHCA_MAX_FAULTS 64
#define QHCA_MAX_FAULT_SPEC 255 /* characters */

typedef struct QhcaFaultInfo {
    uint32_t id;
    const char *spec; /* as given; valid until the fault is removed */
    uint64_t matches; /* how often its filters have matched */
    uint64_t hits;
    bool spent; /* it will not hit again */
} QhcaFaultInfo;

/*
 * Whether a card with this @config, or with the default one, would take the
 * spec. The error names the word at fault and the valid choices.
 */
bool qhca_fault_check_for(const QhcaConfig *config, const char *spec,
                          GError **error);
bool qhca_fault_check(const char *spec, GError **error);

/*
 * Gives the fault's id, or 0. Faults outlive a reset. Like those of hca.h,
 * these calls may use the host's operations and must not come from one.
 */
uint32_t qhca_fault_add(QhcaCard *card, const char *spec, GError **error);
bool qhca_fault_remove(QhcaCard *card, uint32_t id, GError **error);
void qhca_fault_clear(QhcaCard *card);

/* Oldest first. False once @position is past the last fault. */
bool qhca_fault_get(const QhcaCard *card, unsigned position,
                    QhcaFaultInfo *info);

#endif
