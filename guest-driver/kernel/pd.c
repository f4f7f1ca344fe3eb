// SPDX-License-Identifier: GPL-2.0-or-later
/* Protection domains and XRC domains. */
#include "verbs.h"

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
	if (!err)
		qhca_nvme_pd_made(ibpd);
	return err;
}

int qhca_dealloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	qhca_cmd_destroy(to_qhca_card(ibpd->device), QHCA_CMD_FREE_PD,
			 to_qhca_pd(ibpd)->number);
	qhca_nvme_pd_freed(ibpd);
	return 0;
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
