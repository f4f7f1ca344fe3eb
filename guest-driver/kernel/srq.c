// SPDX-License-Identifier: GPL-2.0-or-later
/* Shared receive queues. */
#include "verbs.h"

/* The kernel's ring for an SRQ, or for a QP's own receive queue. */
int qhca_rq_alloc(struct qhca_card *card, struct qhca_wq *wq, u32 max_wr,
		  u32 max_sge)
{
	wq->max_sge = max_sge;
	return qhca_wq_alloc(card, wq, max_wr,
			     sizeof(struct qhca_recv_wqe) +
				     max(max_sge, 1U) *
					     sizeof(struct qhca_sge));
}

/* A process's ring for an SRQ or a work queue. */
int qhca_rq_pin(struct ib_device *device, struct qhca_ring *ring, u32 max_wr,
		struct ib_udata *udata, __le32 *handle)
{
	struct qhca_srq_req req;
	int err;

	err = qhca_read_request(udata, &req, sizeof(req));
	if (err)
		return err;
	if (req.reserved)
		return -EINVAL;

	if (handle)
		*handle = cpu_to_le32(req.handle);
	return qhca_ring_pin(device, ring, &req.ring, max_wr,
			     qhca_limit(to_qhca_card(device), max_wrs));
}

static int qhca_srq_check(struct qhca_card *card,
			  const struct ib_srq_init_attr *init, bool is_kernel)
{
	if (init->srq_type != IB_SRQT_BASIC &&
	    (init->srq_type != IB_SRQT_XRC || is_kernel))
		return -EOPNOTSUPP;
	if (!init->attr.max_wr ||
	    init->attr.max_wr > qhca_limit(card, max_wrs) ||
	    init->attr.max_sge > qhca_limit(card, max_sges))
		return -EINVAL;
	return 0;
}

int qhca_create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init,
		    struct ib_udata *udata)
{
	struct qhca_cmd_create_srq cmd = { .pd = qhca_pd_number(ibsrq->pd) };
	struct qhca_card *card = to_qhca_card(ibsrq->device);
	bool is_xrc = init->srq_type == IB_SRQT_XRC;
	struct qhca_srq *srq = to_qhca_srq(ibsrq);
	struct qhca_create_srq_resp resp = {};
	struct ib_srq_attr *attr = &init->attr;
	int err;

	err = qhca_srq_check(card, init, !udata);
	if (err)
		return err;

	mutex_init(&srq->resize_mutex);
	spin_lock_init(&srq->wq.lock);
	if (udata) {
		srq->wq.max_sge = attr->max_sge;
		err = qhca_rq_pin(ibsrq->device, &srq->wq.ring, attr->max_wr,
				  udata, is_xrc ? &cmd.handle : NULL);
	} else {
		cmd.flags = cpu_to_le32(QHCA_QUEUE_PRIVILEGED);
		err = qhca_rq_alloc(card, &srq->wq, attr->max_wr,
				    attr->max_sge);
	}
	if (err)
		return err;

	if (!udata)
		qhca_srq_init_requests(srq);
	if (is_xrc) {
		cmd.xrcd = qhca_xrcd_number(init->ext.xrc.xrcd);
		cmd.cq = qhca_cq_number(init->ext.cq);
	}
	err = qhca_ring_create_queue(card, &srq->wq.ring, &cmd.ring,
				     QHCA_CMD_CREATE_SRQ, &cmd, sizeof(cmd),
				     &srq->number);
	if (err) {
		qhca_wq_free(card, &srq->wq);
		return err;
	}

	attr->max_wr = qhca_ring_entries(&srq->wq.ring);
	if (is_xrc)
		ibsrq->ext.xrc.srq_num = srq->number;
	resp.srqn = srq->number;
	err = qhca_add_queue(card, &card->srqs, srq->number, srq);
	if (!err)
		err = qhca_respond(udata, &resp, sizeof(resp));
	if (err)
		qhca_destroy_srq(ibsrq, udata);
	return err;
}

/* The provider has copied the WQEs that the card has yet to fetch. */
static int qhca_srq_resize(struct qhca_srq *srq, const struct ib_srq_attr *attr,
			   bool sets_limit, struct ib_udata *udata)
{
	struct qhca_card *card = to_qhca_card(srq->ibsrq.device);
	struct qhca_ring ring = {};
	int err;

	if (!udata || !qhca_has(card, RESIZE))
		return -EOPNOTSUPP;
	if (!attr->max_wr)
		return -EINVAL;

	/*
	 * If the limit is being set too, the new ring must hold it. Otherwise
	 * the resize would succeed and setting the limit would then fail.
	 */
	err = qhca_rq_pin(srq->ibsrq.device, &ring,
			  max(attr->max_wr, sets_limit ? attr->srq_limit : 0),
			  udata, NULL);
	if (err)
		return err;

	return qhca_ring_replace(card, &srq->wq.ring, &ring,
				 QHCA_CMD_RESIZE_SRQ, srq->number);
}

int qhca_modify_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr,
		    enum ib_srq_attr_mask mask, struct ib_udata *udata)
{
	struct qhca_srq *srq = to_qhca_srq(ibsrq);
	struct qhca_cmd_srq_limit cmd = {
		.srqn = cpu_to_le32(srq->number),
		.limit = cpu_to_le32(attr->srq_limit),
	};
	int err;

	if (mask & ~(IB_SRQ_MAX_WR | IB_SRQ_LIMIT))
		return -EOPNOTSUPP;

	guard(mutex)(&srq->resize_mutex);
	if (mask & IB_SRQ_MAX_WR)
		err = qhca_srq_resize(srq, attr, mask & IB_SRQ_LIMIT, udata);
	else
		err = qhca_read_request(udata, NULL, 0);
	if (!err && (mask & IB_SRQ_LIMIT))
		err = qhca_cmd(to_qhca_card(ibsrq->device), QHCA_CMD_ARM_SRQ,
			       &cmd, sizeof(cmd), NULL, 0);
	return err;
}

int qhca_query_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr)
{
	struct qhca_srq *srq = to_qhca_srq(ibsrq);
	struct qhca_cmd_srq_limit out;
	int err;

	guard(mutex)(&srq->resize_mutex);
	err = qhca_cmd_query(to_qhca_card(ibsrq->device), QHCA_CMD_QUERY_SRQ,
			     srq->number, &out, sizeof(out));
	if (err)
		return err;

	attr->max_wr = qhca_ring_entries(&srq->wq.ring);
	attr->max_sge = srq->wq.max_sge;
	attr->srq_limit = le32_to_cpu(out.limit);
	return 0;
}

int qhca_destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata)
{
	struct qhca_card *card = to_qhca_card(ibsrq->device);
	struct qhca_srq *srq = to_qhca_srq(ibsrq);

	qhca_mute_queue(card, &card->srqs, srq->number, srq);
	qhca_cmd_destroy(card, QHCA_CMD_DESTROY_SRQ, srq->number);
	qhca_forget_queue(card, &card->srqs, srq->number, srq);
	qhca_wq_free(card, &srq->wq);
	return 0;
}

/* Returns false for an impossible event. */
bool qhca_srq_event(struct qhca_card *card, const struct qhca_event *event)
{
	struct qhca_srq *srq = xa_load(&card->srqs, le32_to_cpu(event->object));
	struct ib_event report = {};

	if (!srq || qhca_is_muted(srq) || !srq->ibsrq.event_handler)
		return srq;

	report.device = srq->ibsrq.device;
	report.element.srq = &srq->ibsrq;
	report.event = event->type == QHCA_EVENT_SRQ_LIMIT ?
			       IB_EVENT_SRQ_LIMIT_REACHED :
			       IB_EVENT_SRQ_ERR;
	srq->ibsrq.event_handler(&report, srq->ibsrq.srq_context);
	return true;
}
