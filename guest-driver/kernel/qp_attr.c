// SPDX-License-Identifier: GPL-2.0-or-later
/* Queue pairs: states and attributes. */
#include "verbs.h"

#define QHCA_QP_IB_ACCESS                                   \
	(IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_READ |   \
	 IB_ACCESS_REMOTE_ATOMIC | IB_ACCESS_FLUSH_GLOBAL | \
	 IB_ACCESS_FLUSH_PERSISTENT)

static int qhca_qp_check_attr(const struct ib_qp_attr *attr, int mask)
{
	if (mask & (~IB_QP_ATTR_STANDARD_BITS | IB_QP_ALT_PATH))
		return -EOPNOTSUPP;
	if ((mask & IB_QP_PATH_MIG_STATE) &&
	    attr->path_mig_state != IB_MIG_MIGRATED)
		return -EOPNOTSUPP;
	if ((mask & IB_QP_PKEY_INDEX) && attr->pkey_index)
		return -EINVAL;
	if ((mask & IB_QP_PORT) && attr->port_num != QHCA_PORT_NUMBER)
		return -EINVAL;
	if ((mask & IB_QP_PATH_MTU) && ib_mtu_enum_to_int(attr->path_mtu) < 0)
		return -EINVAL;
	return 0;
}

/* The card checks the values. */
static int qhca_qp_encode(struct qhca_card *card, struct qhca_qp_attr *cmd,
			  const struct ib_qp_attr *attr, int mask)
{
	u32 given = 0;

#define SET(ib_bit, bit, field, value)               \
	do {                                         \
		if (mask & IB_QP_##ib_bit) {         \
			given |= QHCA_QP_ATTR_##bit; \
			cmd->field = (value);        \
		}                                    \
	} while (0)

	SET(STATE, STATE, state, attr->qp_state);
	SET(ACCESS_FLAGS, ACCESS, access,
	    cpu_to_le32(qhca_access(card, attr->qp_access_flags &
						  QHCA_QP_IB_ACCESS)));
	SET(QKEY, QKEY, qkey, cpu_to_le32(attr->qkey));
	SET(PATH_MTU, PATH_MTU, path_mtu,
	    cpu_to_le16(ib_mtu_enum_to_int(attr->path_mtu)));
	SET(DEST_QPN, DEST_QPN, dest_qpn, cpu_to_le32(attr->dest_qp_num));
	SET(RQ_PSN, RQ_PSN, rq_psn, cpu_to_le32(attr->rq_psn));
	SET(SQ_PSN, SQ_PSN, sq_psn, cpu_to_le32(attr->sq_psn));
	SET(TIMEOUT, TIMEOUT, timeout, attr->timeout);
	SET(RETRY_CNT, RETRY_COUNT, retry_count, attr->retry_cnt);
	SET(RNR_RETRY, RNR_RETRY, rnr_retry, attr->rnr_retry);
	SET(MIN_RNR_TIMER, MIN_RNR_TIMER, min_rnr_timer, attr->min_rnr_timer);
	SET(MAX_QP_RD_ATOMIC, MAX_RD_ATOMIC, max_rd_atomic,
	    attr->max_rd_atomic);
	SET(MAX_DEST_RD_ATOMIC, MAX_DEST_RD_ATOMIC, max_dest_rd_atomic,
	    attr->max_dest_rd_atomic);
#undef SET

	if ((mask & IB_QP_EN_SQD_ASYNC_NOTIFY) && attr->en_sqd_async_notify)
		given |= QHCA_QP_ATTR_NOTIFY_DRAINED;
	if (mask & IB_QP_AV)
		given |= QHCA_QP_ATTR_AV;
	cmd->mask = cpu_to_le32(given);
	if (!(mask & IB_QP_AV))
		return 0;

	return qhca_av_from_attr(&cmd->av, &attr->ah_attr) ?:
		       qhca_av_resolve_mac(&cmd->av, &attr->ah_attr);
}

/* On a halted card every QP is in error, unless it was reset since. */
static int qhca_qp_read(struct qhca_card *card, struct qhca_qp *qp,
			struct qhca_qp_attr *out)
{
	int err;

	if (qhca_qp_is_rss(qp)) {
		*out = (struct qhca_qp_attr){ .state = QHCA_QPS_RTR };
		return 0;
	}

	err = qhca_cmd_query(card, QHCA_CMD_QUERY_QP, qp->number, out,
			     sizeof(*out));
	if (!err || !qhca_halted(card))
		return err;

	memset(out, 0, sizeof(*out));
	out->state = qp->state == IB_QPS_RESET ? QHCA_QPS_RESET : QHCA_QPS_ERR;
	return 0;
}

static bool qhca_qp_is_stopping(const struct ib_qp_attr *attr, int mask)
{
	return (mask & IB_QP_STATE) &&
	       (attr->qp_state == IB_QPS_ERR || attr->qp_state == IB_QPS_RESET);
}

/* The state from which the transition starts, or a negative error. */
static int qhca_qp_current_state(struct qhca_card *card, struct qhca_qp *qp,
				 const struct ib_qp_attr *attr, int mask)
{
	struct qhca_qp_attr now;
	int err;

	/* The card leaves a state by itself only for SQE, from RTS or SQD, or ERR. */
	if (qhca_qp_is_stopping(attr, mask) ||
	    (qp->state != IB_QPS_RTS && qp->state != IB_QPS_SQD))
		return qp->state;

	err = qhca_qp_read(card, qp, &now);
	return err ?: now.state;
}

int qhca_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		   struct ib_udata *udata)
{
	struct qhca_card *card = to_qhca_card(ibqp->device);
	struct qhca_qp *qp = to_qhca_qp(ibqp);
	struct qhca_qp_attr cmd = { .qpn = cpu_to_le32(qp->number) };
	int from, to, err;

	if (qhca_qp_is_rss(qp))
		return -EOPNOTSUPP;

	err = qhca_read_request(udata, NULL, 0);
	if (err)
		return err;

	err = qhca_qp_check_attr(attr, mask);
	if (!err)
		err = qhca_qp_encode(card, &cmd, attr, mask);
	if (err)
		return err;

	guard(mutex)(&qp->mutex);
	from = qhca_qp_current_state(card, qp, attr, mask);
	if (from < 0)
		return from;
	to = mask & IB_QP_STATE ? attr->qp_state : from;
	if (!ib_modify_qp_is_ok(from, to, ibqp->qp_type, mask) ||
	    ((mask & IB_QP_CUR_STATE) && attr->cur_qp_state != from))
		return -EINVAL;

	/*
	 * Kernel consumers rely on moves to ERR and RESET to drain and free
	 * their queues, so those must take effect even if the card refuses.
	 */
	if (qhca_qp_is_stopping(attr, mask) && qp->is_kernel)
		qhca_cmd_insist(card, QHCA_CMD_MODIFY_QP, &cmd, sizeof(cmd));
	else
		err = qhca_cmd(card, QHCA_CMD_MODIFY_QP, &cmd, sizeof(cmd),
			       NULL, 0);
	if (err)
		return err;

	qhca_nvme_qp_changes(qp);
	WRITE_ONCE(qp->state, to);
	if (mask & IB_QP_ACCESS_FLAGS)
		qp->access = attr->qp_access_flags;
	if (to == IB_QPS_RESET) {
		qp->access = 0;
		qp->last_wqe_reported = false;
		if (qp->is_kernel)
			qhca_qp_discard_work(qp);
	}
	return 0;
}

static void qhca_qp_decode(const struct qhca_qp_attr *in,
			   struct ib_qp_attr *attr)
{
	attr->qp_state = in->state;
	attr->cur_qp_state = in->state;
	attr->path_mtu = ib_mtu_int_to_enum(le16_to_cpu(in->path_mtu));
	attr->path_mig_state = IB_MIG_MIGRATED;
	attr->qkey = le32_to_cpu(in->qkey);
	attr->rq_psn = le32_to_cpu(in->rq_psn);
	attr->sq_psn = le32_to_cpu(in->sq_psn);
	attr->dest_qp_num = le32_to_cpu(in->dest_qpn);
	attr->sq_draining = in->sq_draining;
	attr->max_rd_atomic = in->max_rd_atomic;
	attr->max_dest_rd_atomic = in->max_dest_rd_atomic;
	attr->min_rnr_timer = in->min_rnr_timer;
	attr->port_num = QHCA_PORT_NUMBER;
	attr->timeout = in->timeout;
	attr->retry_cnt = in->retry_count;
	attr->rnr_retry = in->rnr_retry;
	if (in->av.type == QHCA_AV_ROCE)
		qhca_av_to_attr(&in->av, &attr->ah_attr);
}

int qhca_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		  struct ib_qp_init_attr *init)
{
	struct qhca_qp *qp = to_qhca_qp(ibqp);
	struct qhca_qp_attr now;
	int err;

	guard(mutex)(&qp->mutex);
	err = qhca_qp_read(to_qhca_card(ibqp->device), qp, &now);
	if (err)
		return err;

	memset(attr, 0, sizeof(*attr));
	qhca_qp_decode(&now, attr);
	attr->qp_access_flags = qp->access;
	attr->cap = qp->cap;

	*init = (struct ib_qp_init_attr){
		.qp_context = ibqp->qp_context,
		.send_cq = ibqp->send_cq,
		.recv_cq = ibqp->recv_cq,
		.srq = ibqp->srq,
		.xrcd = ibqp->xrcd,
		.cap = qp->cap,
		.sq_sig_type = qp->signal_all ? IB_SIGNAL_ALL_WR :
						IB_SIGNAL_REQ_WR,
		.qp_type = ibqp->qp_type,
		.port_num = QHCA_PORT_NUMBER,
	};
	return 0;
}
