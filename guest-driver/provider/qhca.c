// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Device matching and contexts. */
#include <unistd.h>

#include "qhca.h"
#include "qhca/regs.h"

static int qhca_query_device(struct ibv_context *context,
			     const struct ibv_query_device_ex_input *input,
			     struct ibv_device_attr_ex *attr, size_t attr_size)
{
	struct ib_uverbs_ex_query_device_resp resp = {};
	size_t resp_size = sizeof(resp);
	uint64_t version;
	int error;

	error = ibv_cmd_query_device_any(context, input, attr, attr_size, &resp,
					 &resp_size);
	if (error)
		return qhca_result(error);

	if (attr_size >= offsetofend(struct ibv_device_attr_ex, rss_caps) &&
	    attr->rss_caps.supported_qpts) {
		attr->rss_caps.rx_hash_function = IBV_RX_HASH_FUNC_TOEPLITZ;
		attr->rss_caps.rx_hash_fields_mask = QHCA_HASH_FIELDS;
	}

	version = resp.base.fw_ver;
	snprintf(attr->orig_attr.fw_ver, sizeof(attr->orig_attr.fw_ver),
		 "%u.%u.%u", (uint16_t)(version >> 32),
		 (uint16_t)(version >> 16), (uint16_t)version);
	return 0;
}

static int qhca_query_port(struct ibv_context *context, uint8_t port,
			   struct ibv_port_attr *attr)
{
	struct ibv_query_port cmd;

	return qhca_result(
		ibv_cmd_query_port(context, port, attr, &cmd, sizeof(cmd)));
}

static int qhca_query_rt_values(struct ibv_context *context,
				struct ibv_values_ex *values)
{
	uint8_t *clock = to_qhca_context(context)->uar.addr + QHCA_UAR_CLOCK;

	if (!check_comp_mask(values->comp_mask, IBV_VALUES_MASK_RAW_CLOCK))
		return qhca_result(EINVAL);

	/* As on other cards, tv_nsec holds the whole counter. */
	if (values->comp_mask)
		values->raw_clock = (struct timespec){
			.tv_nsec = (long)mmio_read64(clock),
		};
	return 0;
}

static void qhca_free_context(struct ibv_context *ibv)
{
	struct qhca_context *context = to_qhca_context(ibv);

	qhca_mapping_close(&context->uar);
	qhca_handles_cleanup(&context->handles);
	verbs_uninit_context(&context->verbs);
	free(context);
}

static const struct verbs_context_ops qhca_context_ops = {
	.free_context = qhca_free_context,
	.query_device_ex = qhca_query_device,
	.query_port = qhca_query_port,
	.query_rt_values = qhca_query_rt_values,
};

/* The verbs of a feature that the card lacks stay at EOPNOTSUPP. */
static const struct {
	uint64_t features;
	const struct verbs_context_ops *ops;
} qhca_op_groups[] = {
	{ 0, &qhca_unsupported_ops },
	{ 0, &qhca_context_ops },
	{ 0, &qhca_pd_ops },
	{ 0, &qhca_ah_ops },
	{ 0, &qhca_mr_ops },
	{ 0, &qhca_cq_ops },
	{ 0, &qhca_qp_ops },
	{ 0, &qhca_post_ops },
	{ QHCA_FEATURE_CQ_MODERATION, &qhca_moderation_ops },
	{ QHCA_FEATURE_SRQ, &qhca_srq_ops },
	{ QHCA_FEATURE_XRC, &qhca_xrc_ops },
	{ QHCA_FEATURE_WINDOWS, &qhca_mw_ops },
	{ QHCA_FEATURE_DEVICE_MEMORY, &qhca_dm_ops },
	{ QHCA_FEATURE_RAW_PACKET, &qhca_rss_ops },
	{ QHCA_FEATURE_RAW_PACKET, &qhca_flow_ops },
	{},
};

static int qhca_get_new_context(struct qhca_context *context)
{
	struct ibv_get_context cmd;
	struct uqhca_get_context_resp resp = {};
	int error;

	error = ibv_cmd_get_context(&context->verbs, &cmd, sizeof(cmd), NULL,
				    &resp.ibv_resp, sizeof(resp));
	context->caps = resp.drv_payload;
	return error;
}

static int qhca_get_existing_context(struct qhca_context *context)
{
	DECLARE_COMMAND_BUFFER(cmd, UVERBS_OBJECT_DEVICE,
			       UVERBS_METHOD_QUERY_CONTEXT, 1);

	fill_attr_out_ptr(cmd, QHCA_ATTR_QUERY_CONTEXT_RESP, &context->caps);
	return ibv_cmd_query_context(&context->verbs.context, cmd);
}

static struct verbs_context *
qhca_open_context(struct ibv_device *device, int cmd_fd,
		  int (*get_context)(struct qhca_context *context))
{
	struct qhca_context *context;
	int error;

	context = verbs_init_and_alloc_context(device, cmd_fd, context, verbs,
					       RDMA_DRIVER_UNKNOWN);
	if (!context)
		return NULL;

	error = get_context(context);
	if (error)
		goto uninit;

	context->page_size = sysconf(_SC_PAGESIZE);
	error = qhca_mapping_open(&context->uar, cmd_fd,
				  context->caps.uar_mmap_offset,
				  context->page_size);
	if (error)
		goto uninit;

	for (size_t i = 0; qhca_op_groups[i].ops; i++)
		if (!(qhca_op_groups[i].features & ~context->caps.features))
			qhca_set_ops(&context->verbs, qhca_op_groups[i].ops);
	return &context->verbs;

uninit:
	verbs_uninit_context(&context->verbs);
	return qhca_fail(context, error);
}

static struct verbs_context *qhca_alloc_context(struct ibv_device *device,
						int cmd_fd, void *private_data)
{
	return qhca_open_context(device, cmd_fd, qhca_get_new_context);
}

static struct verbs_context *qhca_import_context(struct ibv_device *device,
						 int cmd_fd)
{
	return qhca_open_context(device, cmd_fd, qhca_get_existing_context);
}

/* libibverbs has tried the match table already. */
static bool qhca_match_device(struct verbs_sysfs_dev *sysfs)
{
	return sysfs->match && qhca_library_fits();
}

static struct verbs_device *qhca_alloc_device(struct verbs_sysfs_dev *sysfs)
{
	return calloc(1, sizeof(struct verbs_device));
}

static void qhca_uninit_device(struct verbs_device *device)
{
	free(device);
}

static const struct verbs_match_ent qhca_match_table[] = {
	VERBS_PCI_MATCH(QHCA_PCI_VENDOR_ID, QHCA_PCI_DEVICE_ID, NULL),
	{},
};

static const struct verbs_device_ops qhca_device_ops = {
	.name = "qhca",
	.match_min_abi_version = QHCA_UVERBS_ABI_VERSION,
	.match_max_abi_version = QHCA_UVERBS_ABI_VERSION,
	.match_table = qhca_match_table,
	.match_device = qhca_match_device,
	.alloc_device = qhca_alloc_device,
	.uninit_device = qhca_uninit_device,
	.alloc_context = qhca_alloc_context,
	.import_context = qhca_import_context,
};
PROVIDER_DRIVER(qhca, qhca_device_ops);
