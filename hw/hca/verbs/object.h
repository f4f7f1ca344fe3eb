/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Contexts, domains, address handles and device memory, and the end of any
 * object.
 *
 * All that is in verbs/ is for faces to call, with values in host order that
 * may be hostile. A verb changes nothing unless it succeeds. One that makes an
 * object gives NULL after a refusal.
 */
#ifndef QHCA_HCA_VERBS_OBJECT_H
#define QHCA_HCA_VERBS_OBJECT_H

#include "memory/dm.h"
#include "queue/qp.h"

QhcaContext *qhca_context_create(QhcaCard *card, bool kernel,
                                 QhcaReason *reason);
QhcaPd *qhca_pd_create(QhcaCard *card, uint32_t context, QhcaReason *reason);
QhcaXrcd *qhca_xrcd_create(QhcaCard *card, QhcaReason *reason);
QhcaAh *qhca_ah_create(QhcaCard *card, uint32_t pd, const QhcaAv *av,
                       QhcaReason *reason);
QhcaDm *qhca_dm_create(QhcaCard *card, uint32_t context, uint32_t length,
                       uint32_t log_align, QhcaReason *reason);
/* The same, in the @extent bytes at @offset of the BAR. */
QhcaDm *qhca_dm_create_at(QhcaCard *card, QhcaContext *context, uint32_t length,
                          uint64_t offset, uint32_t extent, QhcaReason *reason);

/* Destroys the object of this number, unless others depend on it. */
QhcaReason qhca_destroy(QhcaCard *card, QhcaKind kind, uint32_t number);
/* Releases all that the object holds, also if it is half made, and frees it. */
void qhca_object_destroy(QhcaCard *card, QhcaKind kind, void *object);
/* Gives a new @object back; or, if there is a @reason, destroys it for NULL. */
void *qhca_object_keep_unless(QhcaCard *card, QhcaKind kind, void *object,
                              QhcaReason reason);
/*
 * Destroys objects, each of which takes 1 of @budget, and 1 for each 4 KiB of
 * its memory. Returns whether none is left.
 */
bool qhca_objects_clear(QhcaCard *card, int64_t budget);

#endif
