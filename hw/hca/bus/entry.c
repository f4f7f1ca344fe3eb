/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writing a CQE or an event. */
#include "bus/entry.h"

#include "fault/lies.h"

QhcaReason qhca_entry_write(QhcaCard *card, const QhcaRing *ring,
                            uint32_t index, const QhcaEntry *entry)
{
    QhcaEntry stamped = *entry;

    card->face->stamp_entry(ring, index, stamped.bytes);
    if (qhca_fault_waits_at(card, entry->event ? QHCA_FAULT_AT_EVENT_WRITTEN :
                                                 QHCA_FAULT_AT_CQE_WRITTEN)) {
        qhca_fault_corrupt_entry(card, ring, &stamped);
    }
    return card->face->write_entry(card, ring, index, stamped.bytes);
}
