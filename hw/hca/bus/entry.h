/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writing a CQE or an event. */
#ifndef QHCA_HCA_BUS_ENTRY_H
#define QHCA_HCA_BUS_ENTRY_H

#include "core/card.h"

/* The slot of @index is free. */
QhcaReason qhca_entry_write(QhcaCard *card, const QhcaRing *ring,
                            uint32_t index, const QhcaEntry *entry);

#endif
