/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Stopping the card after an error that it cannot recover from. */
#include "core/card.h"

void qhca_fail(QhcaCard *card, const char *cause)
{
    if (card->fatal) {
        return;
    }
    card->fatal = true;
    qhca_refuse(card, QHCA_REASON_CARD_FATAL, "fatal error: %s", cause);
    if (!card->paused) {
        card->face->report_fatal(card);
    }
}
