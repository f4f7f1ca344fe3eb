/* SPDX-License-Identifier: GPL-2.0-or-later */

#ifndef QHCA_INIT_H
#define QHCA_INIT_H

/* Returns in a guest that was resumed from the snapshot, with its devices. */
void pause_for_snapshot(void);

#endif
