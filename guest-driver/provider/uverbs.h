/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* The uverbs commands that carry data of the driver's own. */
#ifndef QHCA_PROVIDER_UVERBS_H
#define QHCA_PROVIDER_UVERBS_H

#include <infiniband/kern-abi.h>
#include <kernel-abi/qhca-abi.h>

#include "qhca/abi.h"

DECLARE_DRV_CMD(uqhca_get_context, IB_USER_VERBS_CMD_GET_CONTEXT, empty,
		qhca_alloc_ucontext_resp);
DECLARE_DRV_CMD(uqhca_create_ah, IB_USER_VERBS_CMD_CREATE_AH, empty,
		qhca_create_ah_resp);
DECLARE_DRV_CMD(uqhca_create_cq, IB_USER_VERBS_EX_CMD_CREATE_CQ, qhca_cq_req,
		qhca_create_cq_resp);
DECLARE_DRV_CMD(uqhca_resize_cq, IB_USER_VERBS_CMD_RESIZE_CQ, qhca_cq_req,
		empty);
DECLARE_DRV_CMD(uqhca_create_srq, IB_USER_VERBS_CMD_CREATE_XSRQ, qhca_srq_req,
		qhca_create_srq_resp);
DECLARE_DRV_CMD(uqhca_resize_srq, IB_USER_VERBS_CMD_MODIFY_SRQ, qhca_srq_req,
		empty);
DECLARE_DRV_CMD(uqhca_create_qp, IB_USER_VERBS_EX_CMD_CREATE_QP,
		qhca_create_qp_req, empty);
DECLARE_DRV_CMD(uqhca_create_rss_qp, IB_USER_VERBS_EX_CMD_CREATE_QP,
		qhca_create_rss_qp_req, empty);
DECLARE_DRV_CMD(uqhca_create_wq, IB_USER_VERBS_EX_CMD_CREATE_WQ, qhca_srq_req,
		empty);

#endif
