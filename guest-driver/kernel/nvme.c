// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Removing the RDMA device under Linux's NVMe-oF host or target.
 *
 * Both end only the connections that they have finished making. One that is
 * half made gets no further event once the removal has begun, and its rdma_cm
 * ID then blocks that removal for ever.
 */
#include <linux/delay.h>

#include "verbs.h"

/* rdma_cm waits 69 s before it repeats a request whose peer asked for time. */
#define QHCA_NVME_CONNECT_TIMEOUT (90 * HZ)
#define QHCA_NVME_RELEASE_TIMEOUT (10 * HZ)
/* For what NVMe-oF does between two verbs, which the driver cannot see. */
#define QHCA_NVME_SETTLE_TIME (HZ / 2)
#define QHCA_NVME_POLL_MS 20

static bool qhca_is_nvme(const struct ib_pd *pd)
{
	return pd && pd->res.kern_name && strstarts(pd->res.kern_name, "nvme");
}

/*
 * Call before making a PD, and once a QP is in the card's table. A removal then
 * either sees that QP or is seen here, however long the card took to make it.
 */
int qhca_nvme_admit(const struct ib_pd *pd)
{
	struct qhca_ibdev *dev;

	if (!qhca_is_nvme(pd))
		return 0;

	dev = to_qhca_ibdev(pd->device);
	smp_mb(); /* pairs with qhca_nvme_unregister_device() */
	if (READ_ONCE(dev->leaving))
		return -ENODEV;

	WRITE_ONCE(dev->nvme.last_step, jiffies);
	return 0;
}

void qhca_nvme_pd_made(const struct ib_pd *pd)
{
	if (qhca_is_nvme(pd))
		atomic_inc(&to_qhca_ibdev(pd->device)->nvme.pds);
}

void qhca_nvme_pd_freed(const struct ib_pd *pd)
{
	if (qhca_is_nvme(pd))
		atomic_dec(&to_qhca_ibdev(pd->device)->nvme.pds);
}

static bool qhca_nvme_is_connecting(const struct qhca_qp *qp)
{
	return qhca_is_nvme(qp->ibqp.pd) && READ_ONCE(qp->state) < IB_QPS_RTS;
}

/* Call before a QP changes its state or goes. */
void qhca_nvme_qp_changes(const struct qhca_qp *qp)
{
	struct qhca_ibdev *dev = to_qhca_ibdev(qp->ibqp.device);

	if (qhca_nvme_is_connecting(qp))
		WRITE_ONCE(dev->nvme.last_step, jiffies);
}

static bool qhca_nvme_is_busy(struct qhca_ibdev *dev)
{
	struct qhca_card *card = dev->card;
	unsigned long number;
	struct qhca_qp *qp;

	guard(mutex)(&card->queues_mutex);
	xa_for_each(&card->qps, number, qp)
		if (!qhca_is_muted(qp) && qhca_nvme_is_connecting(qp))
			return true;
	return jiffies - READ_ONCE(dev->nvme.last_step) < QHCA_NVME_SETTLE_TIME;
}

/*
 * On a card that runs, an overlooked connection just goes on working, and a
 * request to a silent peer is repeated for over a minute. A halt ends both.
 */
static void qhca_nvme_overdue_work(struct work_struct *work)
{
	struct qhca_ibdev *dev =
		container_of(work, struct qhca_ibdev, nvme.overdue.work);

	if (atomic_read(&dev->nvme.pds))
		qhca_fail(dev->card, "NVMe-oF does not let go of the device");
}

void qhca_nvme_init(struct qhca_ibdev *dev)
{
	dev->nvme.last_step = jiffies - QHCA_NVME_SETTLE_TIME;
	INIT_DELAYED_WORK(&dev->nvme.overdue, qhca_nvme_overdue_work);
}

/*
 * Refuses new connections. Unregisters the device when each one that is being
 * made has been established or has failed.
 */
void qhca_nvme_unregister_device(struct qhca_ibdev *dev)
{
	unsigned long deadline = jiffies + QHCA_NVME_CONNECT_TIMEOUT;

	WRITE_ONCE(dev->leaving, true);
	smp_mb(); /* pairs with qhca_nvme_admit() */
	queue_delayed_work(dev->card->wq, &dev->nvme.overdue,
			   QHCA_NVME_RELEASE_TIMEOUT);
	while (qhca_nvme_is_busy(dev) && time_before(jiffies, deadline))
		msleep(QHCA_NVME_POLL_MS);

	ib_unregister_device(&dev->ibdev);
	cancel_delayed_work_sync(&dev->nvme.overdue);
}
