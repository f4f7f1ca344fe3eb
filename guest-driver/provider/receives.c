// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/*
 * What was posted to an SRQ, to check its completions against. Its ring cannot
 * tell: a slot is free once the card has fetched it, before the completion.
 *
 * Some receives never complete, such as those of a QP that is destroyed. So the
 * list is bounded, and forgets the oldest when far more than the SRQ's size are
 * outstanding.
 */
#include "qhca.h"

#define QHCA_MIN_RECEIVES 256U
#define QHCA_RECEIVES_PER_SLOT 4
/* Indexes wrap, so older ones would no longer be in order. */
#define QHCA_MAX_RECEIVE_AGE (1U << 30)

/* Makes room for an SRQ that has this many entries. */
int qhca_receives_reserve(struct qhca_receives *receives, uint32_t entries)
{
	uint32_t size =
		max(entries * QHCA_RECEIVES_PER_SLOT, QHCA_MIN_RECEIVES);
	struct qhca_receive *list;

	if (size <= receives->size)
		return 0;

	list = reallocarray(receives->list, size, sizeof(*list));
	if (!list)
		return ENOMEM;

	receives->list = list;
	receives->size = size;
	return 0;
}

void qhca_receives_free(struct qhca_receives *receives)
{
	free(receives->list);
}

/* Leaves the list at most half full. */
static void qhca_receives_shorten(struct qhca_receives *receives, uint32_t next)
{
	struct qhca_receive *list = receives->list;
	uint32_t outstanding = 0, kept = 0;

	for (uint32_t i = 0; i < receives->count; i++)
		outstanding += !list[i].done;

	for (uint32_t i = 0; i < receives->count; i++) {
		if (list[i].done)
			continue;
		if (outstanding-- > receives->size / 2 ||
		    next - list[i].index > QHCA_MAX_RECEIVE_AGE)
			receives->forgot_some = true;
		else
			list[kept++] = list[i];
	}
	receives->count = kept;
}

void qhca_receives_add(struct qhca_receives *receives, uint32_t index,
		       const struct ibv_recv_wr *wr)
{
	uint64_t length = 0;

	for (int i = 0; i < wr->num_sge; i++)
		length += wr->sg_list[i].length;

	if (receives->count == receives->size)
		qhca_receives_shorten(receives, index);
	receives->list[receives->count++] = (struct qhca_receive){
		.wr_id = wr->wr_id,
		.index = index,
		.length = min_t(uint64_t, length, UINT32_MAX),
	};
}

static int qhca_receive_compare(const void *index, const void *receive)
{
	return (int32_t)(*(const uint32_t *)index -
			 ((const struct qhca_receive *)receive)->index);
}

static struct qhca_receive *qhca_receives_find(struct qhca_receives *receives,
					       uint32_t index)
{
	struct qhca_receive *list = receives->list;
	uint32_t last = receives->count - 1, age;

	if (!receives->count)
		return NULL;

	/* Unless some have overtaken it, no later one has left the list. */
	age = list[last].index - index;
	if (age <= last && list[last - age].index == index)
		return &list[last - age];
	return bsearch(&index, list, receives->count, sizeof(*list),
		       qhca_receive_compare);
}

/*
 * Ends the receive that the CQE completes, and gives the length of its buffers.
 * Or else returns what is wrong with the CQE.
 */
const char *qhca_receives_retire(struct qhca_receives *receives,
				 const struct qhca_cqe *cqe, uint32_t *length)
{
	uint32_t index = le32toh(cqe->wqe_index);
	struct qhca_receive *receive = qhca_receives_find(receives, index);

	if (!receive && receives->forgot_some &&
	    qhca_receive_compare(&index, receives->list) < 0) {
		*length = UINT32_MAX;
		return NULL;
	}
	if (!receive || receive->done)
		return "is for no outstanding request";
	if (receive->wr_id != le64toh(cqe->wr_id))
		return "has the wrong wr_id";

	receive->done = true;
	*length = receive->length;
	return NULL;
}
