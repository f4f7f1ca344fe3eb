// SPDX-License-Identifier: GPL-2.0-or-later
/* Completion queues: creation, resizing, moderation and events. */
#include <rdma/ib_umem.h>

#include "verbs.h"

/* Pins a process's ring, or allocates the kernel's. */
static int qhca_cq_make_ring(struct ib_device *device, struct qhca_ring *ring,
			     u32 entries, struct ib_udata *udata)
{
	struct qhca_card *card = to_qhca_card(device);
	u32 max_entries = qhca_limit(card, max_cqes);
	struct qhca_cq_req req;
	int err;

	if (!entries || entries > max_entries)
		return -EINVAL;
	if (!udata)
		return qhca_ring_alloc(card, ring, entries,
				       sizeof(struct qhca_cqe));

	err = qhca_read_request(udata, &req, sizeof(req));
	if (err)
		return err;
	return qhca_ring_pin(device, ring, &req.ring, entries, max_entries);
}

/* The creation flags that this caller can have. */
static u32 qhca_cq_flags(struct qhca_card *card, struct ib_udata *udata)
{
	/* Every entry has a timestamp. */
	u32 flags = IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION;

	/*
	 * Kernel consumers need every completion to free their resources, so
	 * only a process may ignore overruns.
	 */
	if (udata && qhca_has(card, CQ_IGNORE_OVERRUN))
		flags |= IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN;
	return flags;
}

int qhca_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
		   struct uverbs_attr_bundle *attrs)
{
	struct ib_udata *udata = attrs ? &attrs->driver_udata : NULL;
	struct qhca_card *card = to_qhca_card(ibcq->device);
	struct qhca_cq *cq = to_qhca_cq(ibcq);
	struct qhca_create_cq_resp resp = {};
	struct qhca_cmd_create_cq cmd = {};
	int err;

	if (attr->flags & ~qhca_cq_flags(card, udata))
		return -EOPNOTSUPP;
	if (attr->flags & IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN)
		cmd.flags = cpu_to_le32(QHCA_CQ_IGNORE_OVERRUN);

	/*
	 * Some kernel consumers pass too high a vector, and expect it to wrap.
	 */
	cq->eq = &card->eqs[1 + attr->comp_vector % (card->num_eqs - 1)];
	cq->is_kernel = !udata;
	mutex_init(&cq->resize_mutex);
	spin_lock_init(&cq->lock);
	xa_init_flags(&cq->work_queues, XA_FLAGS_LOCK_IRQ);

	err = qhca_cq_make_ring(ibcq->device, &cq->ring, attr->cqe, udata);
	if (err)
		return err;
	ibcq->cqe = qhca_ring_entries(&cq->ring);

	cmd.uar = cpu_to_le32(qhca_caller_uar(ibcq->device, udata)->number);
	cmd.eq = cpu_to_le32(cq->eq->index);
	err = qhca_ring_create_queue(card, &cq->ring, &cmd.ring,
				     QHCA_CMD_CREATE_CQ, &cmd, sizeof(cmd),
				     &cq->number);
	if (err) {
		qhca_ring_free(card, &cq->ring);
		return err;
	}

	resp.cqn = cq->number;
	err = qhca_add_queue(card, qhca_all_cqs(card), cq->number, cq) ?:
		      qhca_add_queue(card, &cq->eq->cqs, cq->number, cq);
	if (!err && cq->is_kernel)
		xa_set_mark(qhca_all_cqs(card), cq->number, QHCA_KERNEL_CQ);
	if (!err)
		err = qhca_respond(udata, &resp, sizeof(resp));
	if (err)
		qhca_destroy_cq(ibcq, udata);
	return err;
}

/* The provider copies its unpolled entries to the new ring afterwards. */
int qhca_resize_cq(struct ib_cq *ibcq, unsigned int entries,
		   struct ib_udata *udata)
{
	struct qhca_cq *cq = to_qhca_cq(ibcq);
	struct qhca_ring ring = {};
	int err;

	if (!udata)
		return -EOPNOTSUPP;

	err = qhca_cq_make_ring(ibcq->device, &ring, entries, udata);
	if (err)
		return err;

	guard(mutex)(&cq->resize_mutex);
	err = qhca_ring_replace(to_qhca_card(ibcq->device), &cq->ring, &ring,
				QHCA_CMD_RESIZE_CQ, cq->number);
	ibcq->cqe = qhca_ring_entries(&cq->ring);
	return err;
}

int qhca_modify_cq(struct ib_cq *ibcq, u16 count, u16 period_us)
{
	struct qhca_cmd_moderate_cq cmd = {
		.cqn = qhca_cq_number(ibcq),
		.count = cpu_to_le16(count),
		.period_us = cpu_to_le16(period_us),
	};

	return qhca_cmd(to_qhca_card(ibcq->device), QHCA_CMD_MODERATE_CQ, &cmd,
			sizeof(cmd), NULL, 0);
}

/* Where the flags of a process's CQ are, in the pages of its ring. */
static off_t qhca_cq_flags_offset(const struct qhca_ring *ring)
{
	return ib_umem_offset(ring->umem) +
	       qhca_ring_record_offset(ring->log_entries, ring->log_stride) +
	       offsetof(struct qhca_ring_record, flags);
}

/*
 * Tells a process, through its CQ's record, that the device is gone. One that
 * only polls makes no system call from which it could learn that.
 */
static void qhca_cq_mark_gone(const struct qhca_ring *ring)
{
	const struct sg_table *pages = &ring->umem->sgt_append.sgt;
	__le32 flags = cpu_to_le32(QHCA_CQ_RECORD_DEVICE_GONE);

	sg_pcopy_from_buffer(pages->sgl, pages->orig_nents, &flags,
			     sizeof(flags), qhca_cq_flags_offset(ring));
}

/* Only counts: a process must not be able to have the card reset. */
static void qhca_cq_count_bad_entry(struct qhca_card *card,
				    const struct qhca_ring *ring)
{
	const struct sg_table *pages = &ring->umem->sgt_append.sgt;
	__le32 flags = 0;

	sg_pcopy_to_buffer(pages->sgl, pages->orig_nents, &flags, sizeof(flags),
			   qhca_cq_flags_offset(ring));
	if (le32_to_cpu(flags) & QHCA_CQ_RECORD_BAD_ENTRY)
		atomic64_inc(&card->counters[QHCA_BAD_USER_COMPLETIONS]);
}

int qhca_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata)
{
	struct qhca_ibdev *dev = to_qhca_ibdev(ibcq->device);
	struct qhca_cq *cq = to_qhca_cq(ibcq);
	struct qhca_card *card = dev->card;

	qhca_mute_queue(card, &cq->eq->cqs, cq->number, cq);
	qhca_mute_queue(card, qhca_all_cqs(card), cq->number, cq);
	qhca_cmd_destroy(card, QHCA_CMD_DESTROY_CQ, cq->number);
	qhca_eq_drain(cq->eq);
	qhca_forget_queue(card, &cq->eq->cqs, cq->number, cq);
	qhca_forget_queue(card, qhca_all_cqs(card), cq->number, cq);
	if (cq->ring.umem)
		qhca_cq_count_bad_entry(card, &cq->ring);
	if (cq->ring.umem && READ_ONCE(dev->leaving))
		qhca_cq_mark_gone(&cq->ring);
	qhca_ring_free(card, &cq->ring);
	return 0;
}

/*
 * Returns whether a kernel CQ's handler is to be called. That of a CQ which is
 * not armed may not exist yet. That of one without QPs may be being freed, and
 * would find nothing, so such a CQ stays armed.
 */
static bool qhca_cq_disarm(struct qhca_cq *cq)
{
	bool wanted;

	spin_lock(&cq->lock);
	wanted = cq->armed && !xa_empty(&cq->work_queues);
	if (wanted)
		cq->armed = 0;
	else if (cq->armed && !qhca_halted(cq->eq->card))
		qhca_cq_arm(cq, cq->armed);
	spin_unlock(&cq->lock);
	return wanted;
}

/* Under the lock of the CQ's event queue, so that calls never overlap. */
void qhca_cq_notify(struct qhca_cq *cq)
{
	lockdep_assert_held(&cq->eq->lock);
	if (cq->is_kernel && !qhca_cq_disarm(cq))
		return;
	if (cq->ibcq.comp_handler)
		cq->ibcq.comp_handler(&cq->ibcq, cq->ibcq.cq_context);
}

static void qhca_cq_report_error(struct qhca_card *card, struct qhca_cq *cq)
{
	struct ib_event error = {
		.device = cq->ibcq.device,
		.element.cq = &cq->ibcq,
		.event = IB_EVENT_CQ_ERR,
	};

	if (cq->ibcq.event_handler)
		cq->ibcq.event_handler(&error, cq->ibcq.cq_context);
	/* Its consumers would wait for ever for their work to be flushed. */
	if (cq->is_kernel)
		qhca_fail(card, "a CQ of the kernel has overrun");
}

/* Returns false for an impossible event. */
bool qhca_cq_event(struct qhca_eq *eq, const struct qhca_event *event)
{
	u32 number = le32_to_cpu(event->object);
	struct qhca_cq *cq = xa_load(&eq->cqs, number);

	if (!cq || qhca_is_muted(cq))
		return cq;

	if (event->type == QHCA_EVENT_COMPLETION)
		qhca_cq_notify(cq);
	else
		qhca_cq_report_error(eq->card, cq);
	return true;
}
