/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The card's tables as JSON; part of the public interface. Looking changes
 * nothing, touches no guest memory, and shows no MACsec key.
 */
#ifndef QHCA_HCA_INSPECT_INSPECT_H
#define QHCA_HCA_INSPECT_INSPECT_H

#include "hca.h"

#define QHCA_INSPECT_MAX_ROWS 1024

/* Tables are numbered from 0. NULL after the last. */
const char *qhca_inspect_name(unsigned table);

/*
 * {"rows": [{...}, ...], "columns": [...], "total": N}, without the first
 * @offset rows. The columns give the fields' order, which QMP would lose.
 */
char *qhca_inspect(const QhcaCard *card, unsigned table, uint32_t offset);

#endif
