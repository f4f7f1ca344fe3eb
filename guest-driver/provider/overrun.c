// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/*
 * CQs that ignore overruns. When such a CQ is full, the card overwrites its
 * oldest entry, at any moment. So an entry is copied before it is used, and
 * none is moved within the ring: to take some out, or to resize the ring, all
 * go to the backlog, which is polled first.
 */
#include "qhca.h"

/* Far more than a card needs that overwrites entries while they are read. */
#define QHCA_SPARE_LOOKS 4096

int qhca_backlog_alloc(struct qhca_backlog *backlog, uint32_t size)
{
	*backlog = (struct qhca_backlog){
		.cqes = calloc(size, sizeof(struct qhca_cqe)),
		.size = size,
	};
	return backlog->cqes ? 0 : ENOMEM;
}

static bool qhca_backlog_pop(struct qhca_backlog *backlog, struct qhca_cqe *cqe)
{
	if (!backlog->count)
		return false;

	*cqe = backlog->cqes[backlog->first];
	backlog->first = (backlog->first + 1) % backlog->size;
	backlog->count--;
	return true;
}

/* Like the ring, a full backlog loses its oldest entry. */
static void qhca_backlog_push(struct qhca_backlog *backlog,
			      const struct qhca_cqe *cqe)
{
	backlog->cqes[(backlog->first + backlog->count) % backlog->size] = *cqe;
	if (backlog->count < backlog->size)
		backlog->count++;
	else
		backlog->first = (backlog->first + 1) % backlog->size;
}

static uint32_t qhca_stamp_at(const struct qhca_ring *ring, uint32_t index)
{
	const struct qhca_cqe *slot = qhca_ring_slot(ring, index);
	uint32_t stamp = qhca_load(&slot->stamp);

	udma_from_device_barrier();
	return stamp;
}

/*
 * Returns the index from which to poll on, given the stamp in the slot of
 * index. That is a later index if the entry has been overwritten.
 */
static uint32_t qhca_skip_lost(const struct qhca_ring *ring, uint32_t index,
			       uint32_t stamp)
{
	uint32_t entries = ring->mask + 1, next = index + 1;

	if (stamp)
		return qhca_cq_skip_overwritten(index, stamp, entries);

	/*
	 * The slot has not been written yet, or is being overwritten. It is the
	 * latter if it is still empty after the next entry has come.
	 */
	stamp = qhca_stamp_at(ring, next);
	if (stamp != qhca_stamp(next) &&
	    qhca_cq_skip_overwritten(next, stamp, entries) == next)
		return index;
	return qhca_stamp_at(ring, index) ? index : next;
}

static bool qhca_take_from_ring(struct qhca_cq *cq, struct qhca_cqe *cqe)
{
	const struct qhca_ring *ring = &cq->ring;

	/* Wrong stamps could lead from slot to slot in a circle. */
	for (uint32_t looks = 0;; looks++) {
		uint32_t index = cq->consumer;
		uint32_t stamp = qhca_stamp_at(ring, index);

		if (looks > ring->mask + QHCA_SPARE_LOOKS)
			return false;
		if (stamp == qhca_stamp(index)) {
			memcpy(cqe, qhca_ring_slot(ring, index), sizeof(*cqe));
			udma_from_device_barrier();
			if (qhca_stamp_at(ring, index) == stamp)
				break;
			continue;
		}
		cq->consumer = qhca_skip_lost(ring, index, stamp);
		if (cq->consumer == index &&
		    qhca_stamp_at(ring, index) == stamp)
			return false;
	}
	qhca_cq_consume(cq, 1);
	return true;
}

/* Takes the oldest entry that is left. */
bool qhca_lossy_take(struct qhca_cq *cq, struct qhca_cqe *cqe)
{
	return qhca_backlog_pop(&cq->backlog, cqe) ||
	       qhca_take_from_ring(cq, cqe);
}

static bool qhca_matches_none(const struct qhca_cqe *cqe, uint32_t number)
{
	return false;
}

uint32_t qhca_lossy_unpolled(struct qhca_cq *cq)
{
	qhca_lossy_discard(cq, 0, qhca_matches_none);
	return cq->backlog.count;
}

/* For a resize: moves all unpolled entries to the new ring's backlog. */
void qhca_lossy_replace_backlog(struct qhca_cq *cq, struct qhca_backlog fresh)
{
	struct qhca_cqe cqe;

	while (qhca_lossy_take(cq, &cqe))
		qhca_backlog_push(&fresh, &cqe);
	free(cq->backlog.cqes);
	cq->backlog = fresh;
}

void qhca_lossy_discard(struct qhca_cq *cq, uint32_t number,
			qhca_cqe_filter *matches)
{
	struct qhca_backlog *backlog = &cq->backlog;
	struct qhca_cqe cqe;

	for (uint32_t left = backlog->count; left; left--)
		if (qhca_backlog_pop(backlog, &cqe) && !matches(&cqe, number))
			qhca_backlog_push(backlog, &cqe);
	/*
	 * The card may keep adding entries, so stop after one ring's worth.
	 * None of the new ones can match.
	 */
	for (uint32_t i = 0;
	     i <= cq->ring.mask && qhca_take_from_ring(cq, &cqe); i++)
		if (!matches(&cqe, number))
			qhca_backlog_push(backlog, &cqe);
}
