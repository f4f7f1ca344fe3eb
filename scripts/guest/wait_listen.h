/* SPDX-License-Identifier: GPL-2.0-or-later */

#ifndef QHCA_WAIT_LISTEN_H
#define QHCA_WAIT_LISTEN_H

#include <stdbool.h>

/* Whether this thread or process is the awaited one, or descends from it. */
bool is_awaited(long pid);

/* Whether such a process listens on an rdma_cm address. */
bool listens_on_rdma(void);

#endif
