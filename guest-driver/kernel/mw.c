// SPDX-License-Identifier: GPL-2.0-or-later
/* Memory windows. A process binds them itself, with a WQE. */
#include "verbs.h"

int qhca_alloc_mw(struct ib_mw *ibmw, struct ib_udata *udata)
{
	struct qhca_cmd_alloc_mw cmd = {
		.pd = qhca_pd_number(ibmw->pd),
		.type = cpu_to_le32(ibmw->type),
	};
	int err;

	err = qhca_read_request(udata, NULL, 0);
	if (err)
		return err;

	return qhca_cmd_create(to_qhca_card(ibmw->device), QHCA_CMD_ALLOC_MW,
			       &cmd, sizeof(cmd), &ibmw->rkey);
}

int qhca_dealloc_mw(struct ib_mw *ibmw)
{
	qhca_cmd_destroy(to_qhca_card(ibmw->device), QHCA_CMD_FREE_MW,
			 ibmw->rkey);
	return 0;
}
