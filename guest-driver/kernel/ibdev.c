// SPDX-License-Identifier: GPL-2.0-or-later
/* Registration of the RDMA device. Each reset of the card makes a new one. */
#include <linux/rtnetlink.h>
#include <net/addrconf.h>

#include "compat.h"
#include "verbs.h"

static const struct ib_device_ops qhca_ops = {
	.owner = THIS_MODULE,
	.driver_id = RDMA_DRIVER_UNKNOWN,
	.uverbs_abi_ver = QHCA_UVERBS_ABI_VERSION,
	.device_group = &qhca_attribute_group,
	.port_groups = qhca_port_groups,

	.add_gid = qhca_add_gid,
	.alloc_hw_port_stats = qhca_alloc_hw_port_stats,
	.alloc_pd = qhca_alloc_pd,
	.alloc_ucontext = qhca_alloc_ucontext,
	.create_ah = qhca_create_ah,
	.create_cq = qhca_create_cq,
	.create_qp = qhca_create_qp,
	.create_user_ah = qhca_create_user_ah,
	.dealloc_pd = qhca_dealloc_pd,
	.dealloc_ucontext = qhca_dealloc_ucontext,
	.del_gid = qhca_del_gid,
	.dereg_mr = qhca_dereg_mr,
	.destroy_ah = qhca_destroy_ah,
	.destroy_cq = qhca_destroy_cq,
	.destroy_qp = qhca_destroy_qp,
	.disassociate_ucontext = qhca_disassociate_ucontext,
	.get_dev_fw_str = qhca_get_dev_fw_str,
	.get_dma_mr = qhca_get_dma_mr,
	.get_hw_stats = qhca_get_hw_stats,
	.get_link_layer = qhca_get_link_layer,
	.get_port_immutable = qhca_get_port_immutable,
	.mmap = qhca_mmap,
	.mmap_free = qhca_mmap_free,
	.modify_device = qhca_modify_device,
	.modify_qp = qhca_modify_qp,
	.poll_cq = qhca_poll_cq,
	.post_recv = qhca_post_recv,
	.post_send = qhca_post_send,
	.process_mad = qhca_process_mad,
	.query_ah = qhca_query_ah,
	.query_device = qhca_query_device,
	.query_pkey = qhca_query_pkey,
	.query_port = qhca_query_port,
	.query_qp = qhca_query_qp,
	.query_ucontext = qhca_query_ucontext,
	.reg_user_mr = qhca_reg_user_mr_op,
	.req_notify_cq = qhca_req_notify_cq,
	.rereg_user_mr = qhca_rereg_user_mr,

	INIT_RDMA_OBJ_SIZE(ib_ah, qhca_ah, ibah),
	INIT_RDMA_OBJ_SIZE(ib_cq, qhca_cq, ibcq),
	INIT_RDMA_OBJ_SIZE(ib_pd, qhca_pd, ibpd),
	INIT_RDMA_OBJ_SIZE(ib_qp, qhca_qp, ibqp),
	INIT_RDMA_OBJ_SIZE(ib_ucontext, qhca_context, ibcontext),
};

static const struct ib_device_ops qhca_srq_ops = {
	.create_srq = qhca_create_srq,
	.destroy_srq = qhca_destroy_srq,
	.modify_srq = qhca_modify_srq,
	.post_srq_recv = qhca_post_srq_recv,
	.query_srq = qhca_query_srq,
	INIT_RDMA_OBJ_SIZE(ib_srq, qhca_srq, ibsrq),
};

static const struct ib_device_ops qhca_xrc_ops = {
	.alloc_xrcd = qhca_alloc_xrcd,
	.dealloc_xrcd = qhca_dealloc_xrcd,
	INIT_RDMA_OBJ_SIZE(ib_xrcd, qhca_xrcd, ibxrcd),
};

static const struct ib_device_ops qhca_fast_reg_ops = {
	.alloc_mr = qhca_alloc_mr,
	.map_mr_sg = qhca_map_mr_sg,
};

static const struct ib_device_ops qhca_window_ops = {
	.alloc_mw = qhca_alloc_mw,
	.dealloc_mw = qhca_dealloc_mw,
	INIT_RDMA_OBJ_SIZE(ib_mw, qhca_mw, ibmw),
};

static const struct ib_device_ops qhca_multicast_ops = {
	.attach_mcast = qhca_attach_mcast,
	.detach_mcast = qhca_detach_mcast,
};

static const struct ib_device_ops qhca_resize_ops = {
	.resize_user_cq = qhca_resize_cq_op,
};

static const struct ib_device_ops qhca_moderation_ops = {
	.modify_cq = qhca_modify_cq,
};

static const struct ib_device_ops qhca_dm_ops = {
	.alloc_dm = qhca_alloc_dm,
	.dealloc_dm = qhca_dealloc_dm,
	.reg_dm_mr = qhca_reg_dm_mr,
};

static const struct ib_device_ops qhca_odp_ops = {
	.advise_mr = PTR_IF(QHCA_WITH_ODP, qhca_advise_mr),
};

static const struct ib_device_ops qhca_raw_packet_ops = {
	.create_flow = qhca_create_flow,
	.create_rwq_ind_table = qhca_create_rwq_ind_table,
	.create_wq = qhca_create_wq,
	.destroy_flow = qhca_destroy_flow,
	.destroy_rwq_ind_table = qhca_destroy_rwq_ind_table,
	.destroy_wq = qhca_destroy_wq,
	.modify_wq = qhca_modify_wq,
	INIT_RDMA_OBJ_SIZE(ib_rwq_ind_table, qhca_rq_table, ibtable),
};

static const struct {
	u64 feature;
	const struct ib_device_ops *ops;
} qhca_optional_ops[] = {
	{ QHCA_FEATURE_SRQ, &qhca_srq_ops },
	{ QHCA_FEATURE_XRC, &qhca_xrc_ops },
	{ QHCA_FEATURE_FAST_REG, &qhca_fast_reg_ops },
	{ QHCA_FEATURE_WINDOWS, &qhca_window_ops },
	{ QHCA_FEATURE_MULTICAST, &qhca_multicast_ops },
	{ QHCA_FEATURE_RESIZE, &qhca_resize_ops },
	{ QHCA_FEATURE_CQ_MODERATION, &qhca_moderation_ops },
	{ QHCA_FEATURE_DEVICE_MEMORY, &qhca_dm_ops },
	{ QHCA_FEATURE_ODP, &qhca_odp_ops },
	{ QHCA_FEATURE_RAW_PACKET, &qhca_raw_packet_ops },
};

static const struct uapi_definition qhca_uapi[] = {
	UAPI_DEF_CHAIN(qhca_context_uapi), UAPI_DEF_CHAIN(qhca_dm_uapi), {}
};

static void qhca_dispatch(struct qhca_ibdev *dev, enum ib_event_type type)
{
	struct ib_event event = {
		.device = &dev->ibdev,
		.element.port_num = QHCA_PORT_NUMBER,
		.event = type,
	};

	ib_dispatch_event(&event);
}

static int qhca_netdev_event(struct notifier_block *notifier,
			     unsigned long event, void *info)
{
	struct qhca_ibdev *dev =
		container_of(notifier, struct qhca_ibdev, netdev_notifier);
	bool active;

	if (QHCA_CORE_SENDS_PORT_EVENTS ||
	    netdev_notifier_info_to_dev(info) != dev->card->netdev)
		return NOTIFY_DONE;

	active = qhca_port_is_active(dev->card);
	if (active != dev->port_active) {
		dev->port_active = active;
		qhca_dispatch(dev, active ? IB_EVENT_PORT_ACTIVE :
					    IB_EVENT_PORT_ERR);
	}
	return NOTIFY_OK;
}

void qhca_ib_init_identity(struct qhca_card *card)
{
	struct qhca_identity *identity = &card->identity;

	strscpy(identity->node_desc, "qhca emulated RDMA adapter");
	addrconf_addr_eui48((u8 *)&identity->node_guid, card->netdev->dev_addr);
}

static void qhca_ib_keep_identity(struct qhca_ibdev *dev)
{
	struct qhca_identity *identity = &dev->card->identity;

	strscpy(identity->name, dev->ibdev.name);
	memcpy(identity->node_desc, dev->ibdev.node_desc,
	       sizeof(identity->node_desc));
}

/* Registers under the name from before the reset, if that is still free. */
static int qhca_ib_register_named(struct qhca_ibdev *dev)
{
	const char *name = dev->card->identity.name;
	struct device *dma_device = &dev->card->pdev->dev;
	int err = -ENFILE;

	/* The core would take a name with a percent sign for a format. */
	if (*name && !strchr(name, '%'))
		err = ib_register_device(&dev->ibdev, name, dma_device);
	if (err != -ENFILE)
		return err;

	return ib_register_device(&dev->ibdev, QHCA_NAME "_%d", dma_device);
}

static void qhca_ib_describe(struct qhca_ibdev *dev)
{
	struct ib_device *device = &dev->ibdev;
	struct qhca_card *card = dev->card;
	unsigned int i;

	device->node_type = RDMA_NODE_IB_CA;
	device->phys_port_cnt = 1;
	device->num_comp_vectors = card->num_eqs - 1;
	device->dev.parent = &card->pdev->dev;
	device->driver_def = qhca_uapi;
	/* Scripts rely on the name qhca_N: this keeps udev from changing it. */
	device->name_assign_type = RDMA_NAME_ASSIGN_TYPE_USER;
	memcpy(device->node_desc, card->identity.node_desc,
	       sizeof(device->node_desc));
	device->node_guid = card->identity.node_guid;

	ib_set_device_ops(device, &qhca_ops);
	for (i = 0; i < ARRAY_SIZE(qhca_optional_ops); i++)
		if (card->features & qhca_optional_ops[i].feature)
			ib_set_device_ops(device, qhca_optional_ops[i].ops);
}

static int qhca_ib_register(struct qhca_ibdev *dev)
{
	struct qhca_card *card = dev->card;
	int err;

	qhca_ib_describe(dev);
	err = ib_device_set_netdev(&dev->ibdev, card->netdev, QHCA_PORT_NUMBER);
	if (err)
		return err;

	/* A change during registration is reported when the notifier starts. */
	dev->port_active = qhca_port_is_active(card);
	err = qhca_ib_register_named(dev);
	if (err)
		return err;

	err = qhca_stats_publish(dev);
	if (err)
		goto err_unregister;

	err = qhca_gids_watch(dev);
	if (err)
		goto err_unregister;

	dev->netdev_notifier.notifier_call = qhca_netdev_event;
	err = register_netdevice_notifier(&dev->netdev_notifier);
	if (err)
		goto err_unwatch;
	return 0;

err_unwatch:
	qhca_gids_unwatch(dev);
err_unregister:
	qhca_nvme_unregister_device(dev);
	return err;
}

int qhca_ib_add(struct qhca_card *card)
{
	struct qhca_ibdev *dev;
	int err;

	dev = ib_alloc_device(qhca_ibdev, ibdev);
	if (!dev)
		return -ENOMEM;

	dev->card = card;
	xa_init(&dev->odp_mrs);
	mutex_init(&dev->gids_mutex);
	xa_init(&dev->gids);
	qhca_nvme_init(dev);
	err = qhca_stats_init(dev);
	if (err)
		goto err_dealloc;

	dev->uar = qhca_uar_alloc(card, QHCA_UAR_KERNEL);
	if (IS_ERR(dev->uar)) {
		err = PTR_ERR(dev->uar);
		goto err_dealloc;
	}

	dev->doorbells = ioremap(qhca_uar_address(dev->uar), PAGE_SIZE);
	if (!dev->doorbells) {
		err = -ENOMEM;
		goto err_put_uar;
	}

	err = qhca_ib_register(dev);
	if (err)
		goto err_unmap;

	rtnl_lock();
	card->ib = dev;
	rtnl_unlock();
	/* The interfaces may have changed during registration. */
	qhca_gids_review(card);
	return 0;

err_unmap:
	qhca_await_kernel_pds(dev, 0);
	iounmap(dev->doorbells);
err_put_uar:
	qhca_uar_put(dev->uar);
err_dealloc:
	kfree(dev->stat_descs);
	ib_dealloc_device(&dev->ibdev);
	return err;
}

/* When this returns, no RDMA object and no process's mapping is left. */
void qhca_ib_remove(struct qhca_card *card)
{
	struct qhca_ibdev *dev = card->ib;

	if (!dev)
		return;

	WRITE_ONCE(dev->leaving, true);
	if (qhca_flush_if_halted(card)) {
		/* Consumers see their work fail before they are told to go. */
		flush_work(&card->health.flush);
		qhca_dispatch(dev, IB_EVENT_DEVICE_FATAL);
	}

	rtnl_lock();
	card->ib = NULL;
	rtnl_unlock();

	unregister_netdevice_notifier(&dev->netdev_notifier);
	qhca_gids_unwatch(dev);
	qhca_nvme_unregister_device(dev);
	/* The core goes on without QP 1 if it cannot make that. */
	qhca_await_kernel_pds(dev, 0);
	qhca_ib_keep_identity(dev);
	iounmap(dev->doorbells);
	qhca_uar_put(dev->uar);
	kfree(dev->stat_descs);
	ib_dealloc_device(&dev->ibdev);
}
