// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Waiting for the kernel's consumers while the RDMA device is removed.
 *
 * NVMe-oF's host and target end only the connections that they have finished
 * making. One that is half made gets no further event once the removal has
 * begun, and its rdma_cm ID then blocks that removal for ever.
 */
#include <linux/delay.h>
#include <linux/wait_bit.h>

#include "verbs.h"

/* rdma_cm tries for about 77 s to reach a peer that does not answer. */
#define QHCA_CONNECT_TIMEOUT (90 * HZ)
/* For what a consumer does between two verbs, which the driver cannot see. */
#define QHCA_SETTLE_TIME (HZ / 2)
#define QHCA_SETTLE_POLL_MS 20
#define QHCA_FREE_TIMEOUT (10 * HZ)

/* Call before making an object with which a kernel's connection begins. */
int qhca_consumer_admit(struct qhca_ibdev *dev)
{
	if (READ_ONCE(dev->leaving))
		return -ENODEV;

	WRITE_ONCE(dev->last_step, jiffies);
	return 0;
}

static bool qhca_qp_is_connecting(const struct qhca_qp *qp)
{
	enum ib_qp_state state = READ_ONCE(qp->state);

	return qp->is_kernel && qp->ibqp.qp_type == IB_QPT_RC &&
	       (state == IB_QPS_INIT || state == IB_QPS_RTR);
}

/* Call before a QP changes its state or goes. */
void qhca_consumer_step(const struct qhca_qp *qp)
{
	if (qhca_qp_is_connecting(qp))
		WRITE_ONCE(to_qhca_ibdev(qp->ibqp.device)->last_step, jiffies);
}

static bool qhca_has_unsettled_connection(struct qhca_ibdev *dev)
{
	struct qhca_card *card = dev->card;
	unsigned long number;
	struct qhca_qp *qp;

	guard(mutex)(&card->queues_mutex);
	xa_for_each(&card->qps, number, qp)
		if (!qhca_is_muted(qp) && qhca_qp_is_connecting(qp))
			return true;
	return jiffies - READ_ONCE(dev->last_step) < QHCA_SETTLE_TIME;
}

/*
 * Call once dev->leaving is set, and before unregistering. Waits until each
 * connection that is being made has come about or failed.
 */
void qhca_await_connections(struct qhca_ibdev *dev)
{
	unsigned long deadline = jiffies + QHCA_CONNECT_TIMEOUT;

	while (qhca_has_unsettled_connection(dev) &&
	       time_before(jiffies, deadline))
		msleep(QHCA_SETTLE_POLL_MS);
}

void qhca_consumer_got_pd(struct qhca_ibdev *dev)
{
	atomic_inc(&dev->kernel_pds);
}

void qhca_consumer_freed_pd(struct qhca_ibdev *dev)
{
	if (atomic_dec_return(&dev->kernel_pds) <= 1)
		wake_up_var(&dev->kernel_pds);
}

/*
 * Waits until only QP 1's PD is left. That QP goes after the RDMA core has
 * removed all other consumers, and before it frees their shared CQs. nvme-rdma
 * frees a queue's rdma_cm ID before its QP, so the core does not wait for that.
 */
void qhca_await_kernel_pds(struct qhca_ibdev *dev)
{
	wait_var_event_timeout(&dev->kernel_pds,
			       atomic_read(&dev->kernel_pds) <= 1,
			       QHCA_FREE_TIMEOUT);
}
