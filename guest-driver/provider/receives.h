/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* What was posted to an SRQ. */
#ifndef QHCA_PROVIDER_RECEIVES_H
#define QHCA_PROVIDER_RECEIVES_H

#include <stdbool.h>

#include "qhca/cqe.h"

struct ibv_recv_wr;

/* A receive that was posted to an SRQ. */
struct qhca_receive {
	uint64_t wr_id;
	uint32_t index;
	uint32_t length;
	bool done;
};

/* An SRQ's receives, oldest first; see receives.c. */
struct qhca_receives {
	struct qhca_receive *list;
	uint32_t size;
	uint32_t count;
	bool forgot_some;
};

/* Once the SRQ exists, these need its lock. */
int qhca_receives_reserve(struct qhca_receives *receives, uint32_t entries);
void qhca_receives_free(struct qhca_receives *receives);
void qhca_receives_add(struct qhca_receives *receives, uint32_t index,
		       const struct ibv_recv_wr *wr);
const char *qhca_receives_retire(struct qhca_receives *receives,
				 const struct qhca_cqe *cqe, uint32_t *length);

#endif
