// SPDX-License-Identifier: GPL-2.0-or-later
/* Protection domains and XRC domains. */
#include <linux/wait_bit.h>

#include "verbs.h"

#define QHCA_CONSUMER_TIMEOUT (10 * HZ)

int qhca_alloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	struct qhca_uar *uar = qhca_caller_uar(ibpd->device, udata);
	struct qhca_cmd_object cmd = { .number = cpu_to_le32(uar->number) };
	int err;

	err = qhca_read_request(udata, NULL, 0) ?: qhca_nvme_admit(ibpd);
	if (err)
		return err;

	err = qhca_cmd_create(uar->card, QHCA_CMD_ALLOC_PD, &cmd, sizeof(cmd),
			      &to_qhca_pd(ibpd)->number);
	if (err || udata)
		return err;

	to_qhca_pd(ibpd)->is_kernel = true;
	atomic_inc(&to_qhca_ibdev(ibpd->device)->kernel_pds);
	qhca_nvme_pd_made(ibpd);
	return 0;
}

int qhca_dealloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	atomic_t *kernel_pds = &to_qhca_ibdev(ibpd->device)->kernel_pds;

	qhca_cmd_destroy(to_qhca_card(ibpd->device), QHCA_CMD_FREE_PD,
			 to_qhca_pd(ibpd)->number);
	qhca_nvme_pd_freed(ibpd);
	if (to_qhca_pd(ibpd)->is_kernel && atomic_dec_return(kernel_pds) <= 1)
		wake_up_var(kernel_pds);
	return 0;
}

/*
 * Waits until at most @left of the kernel's PDs are left, 0 or 1. The RDMA core
 * waits for its consumers' rdma_cm IDs, but NVMe-oF and RDS free their objects
 * later.
 */
void qhca_await_kernel_pds(struct qhca_ibdev *dev, int left)
{
	wait_var_event_timeout(&dev->kernel_pds,
			       atomic_read(&dev->kernel_pds) <= left,
			       QHCA_CONSUMER_TIMEOUT);
}

/*
 * An XRC domain keeps the UAR of the context that made it. Once that context
 * closes, the UAR is an orphan, which the RDMA cgroup no longer counts. Limit
 * the orphans, so that most UARs stay available to the contexts that it does
 * count.
 */
static bool qhca_has_too_many_orphans(struct qhca_card *card)
{
	return atomic_read(&card->orphaned_uars) >
	       qhca_limit(card, max_uars) / 4;
}

int qhca_alloc_xrcd(struct ib_xrcd *ibxrcd, struct ib_udata *udata)
{
	struct qhca_uar *uar = qhca_caller_uar(ibxrcd->device, udata);
	struct qhca_xrcd *xrcd = to_qhca_xrcd(ibxrcd);
	int err;

	err = qhca_read_request(udata, NULL, 0);
	if (err)
		return err;

	if (qhca_has_too_many_orphans(uar->card))
		return -ENOMEM;

	err = qhca_cmd_create(uar->card, QHCA_CMD_ALLOC_XRCD, NULL, 0,
			      &xrcd->number);
	if (!err)
		xrcd->uar = qhca_uar_get(uar);
	return err;
}

int qhca_dealloc_xrcd(struct ib_xrcd *ibxrcd, struct ib_udata *udata)
{
	struct qhca_xrcd *xrcd = to_qhca_xrcd(ibxrcd);

	qhca_cmd_destroy(xrcd->uar->card, QHCA_CMD_FREE_XRCD, xrcd->number);
	qhca_uar_put(xrcd->uar);
	return 0;
}
