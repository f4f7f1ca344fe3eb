/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The card as a whole: its making, its reset, and its turns of work. The
 * functions of hca.h and fault.h that need no particular face are in this
 * folder too.
 */
#ifndef QHCA_HCA_CONTROL_CONTROL_H
#define QHCA_HCA_CONTROL_CONTROL_H

#include "core/card.h"

QhcaCard *qhca_card_new(const QhcaFace *face, const QhcaConfig *config,
                        const QhcaHostOps *ops, void *host, GError **error);

/* A reset frees objects in portions, one in each qhca_run(). */
void qhca_continue_reset(QhcaCard *card);
/* Frees at once what a reset has left for later runs. */
void qhca_finish_reset(QhcaCard *card);

/*
 * Ends each call from the host that may have left work or started a timer:
 * asks for qhca_run() if it is needed.
 */
void qhca_reschedule(QhcaCard *card);

/* These set and clear card->faults, which outlives a reset. */
void qhca_faults_new(QhcaCard *card);
void qhca_faults_free(QhcaCard *card);

#endif
