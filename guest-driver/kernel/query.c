// SPDX-License-Identifier: GPL-2.0-or-later
/* What the device and its port say of themselves. */
#include <rdma/ib_addr.h>
#include <rdma/ib_mad.h>

#include "verbs.h"

#define QHCA_CLOCK_KHZ 1000000
#define QHCA_ACK_DELAY 15 /* 134 ms, as 4.096 us << n: an emulator can stall */

static const struct {
	u64 feature;
	u64 flags;
} qhca_device_flags[] = {
	{ QHCA_FEATURE_XRC, IB_DEVICE_XRC },
	{ QHCA_FEATURE_FAST_REG, IB_DEVICE_MEM_MGT_EXTENSIONS },
	{ QHCA_FEATURE_WINDOWS,
	  IB_DEVICE_MEM_WINDOW | IB_DEVICE_MEM_WINDOW_TYPE_2B },
	{ QHCA_FEATURE_FLUSH, IB_DEVICE_FLUSH_GLOBAL },
	{ QHCA_FEATURE_ATOMIC_WRITE, IB_DEVICE_ATOMIC_WRITE },
	{ QHCA_FEATURE_RAW_PACKET, IB_DEVICE_MANAGED_FLOW_STEERING },
};

static void qhca_query_odp(struct qhca_card *card, struct ib_device_attr *attr)
{
	struct ib_odp_caps *odp = &attr->odp_caps;
	u32 reliable = IB_ODP_SUPPORT_SEND | IB_ODP_SUPPORT_RECV |
		       IB_ODP_SUPPORT_WRITE | IB_ODP_SUPPORT_READ;

	if (qhca_has(card, ATOMICS))
		reliable |= IB_ODP_SUPPORT_ATOMIC;
	if (qhca_has(card, SRQ))
		reliable |= IB_ODP_SUPPORT_SRQ_RECV;

	attr->kernel_cap_flags |= IBK_ON_DEMAND_PAGING;
	odp->general_caps = IB_ODP_SUPPORT | IB_ODP_SUPPORT_IMPLICIT;
	odp->per_transport_caps.rc_odp_caps = reliable;
	odp->per_transport_caps.ud_odp_caps = IB_ODP_SUPPORT_SEND;
	if (qhca_has(card, XRC))
		odp->per_transport_caps.xrc_odp_caps = reliable;
}

/* Work queues count among the card's QPs. */
static void qhca_query_raw_packet(struct qhca_card *card,
				  struct ib_device_attr *attr)
{
	attr->max_wq_type_rq = qhca_limit(card, max_qps);
	attr->rss_caps = (struct ib_rss_caps){
		.supported_qpts = BIT(IB_QPT_RAW_PACKET),
		.max_rwq_indirection_tables = qhca_limit(card, max_qps),
		.max_rwq_indirection_table_size = QHCA_MAX_RQ_TABLE_ENTRIES,
	};
	attr->raw_packet_caps = IB_RAW_PACKET_CAP_CVLAN_STRIPPING;
	if (qhca_has(card, CHECKSUM)) {
		attr->raw_packet_caps |= IB_RAW_PACKET_CAP_IP_CSUM;
		attr->device_cap_flags |= IB_DEVICE_RAW_IP_CSUM;
	}
}

static int qhca_product(u32 a, u32 b)
{
	return min_t(u64, (u64)a * b, INT_MAX);
}

static void qhca_query_features(struct qhca_card *card,
				struct ib_device_attr *attr)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(qhca_device_flags); i++)
		if (card->features & qhca_device_flags[i].feature)
			attr->device_cap_flags |= qhca_device_flags[i].flags;

	if (qhca_has(card, SRQ)) {
		attr->max_srq = qhca_limit(card, max_srqs);
		attr->max_srq_wr = qhca_limit(card, max_wrs);
		attr->max_srq_sge = qhca_limit(card, max_sges);
		if (qhca_has(card, RESIZE))
			attr->device_cap_flags |= IB_DEVICE_SRQ_RESIZE;
	}
	if (qhca_has(card, MULTICAST)) {
		attr->max_mcast_grp = qhca_limit(card, max_mcast_groups);
		attr->max_mcast_qp_attach = qhca_limit(card, max_mcast_qps);
		attr->max_total_mcast_qp_attach = qhca_product(
			attr->max_mcast_grp, attr->max_mcast_qp_attach);
	}
	if (qhca_has(card, ATOMICS))
		attr->atomic_cap = IB_ATOMIC_HCA;
	if (qhca_has(card, FAST_REG))
		attr->max_fast_reg_page_list_len =
			qhca_limit(card, max_fast_reg_pages);
	if (qhca_has(card, WINDOWS))
		attr->max_mw = qhca_limit(card, max_mws);
	if (qhca_has(card, DEVICE_MEMORY))
		attr->max_dm_size = qhca_limit(card, dm_size);
	if (qhca_has(card, CQ_MODERATION)) {
		attr->cq_caps.max_cq_moderation_count =
			QHCA_MAX_CQ_MODERATION_COUNT;
		attr->cq_caps.max_cq_moderation_period =
			QHCA_MAX_CQ_MODERATION_US;
	}
	if (qhca_has(card, ODP))
		qhca_query_odp(card, attr);
	if (qhca_has(card, RAW_PACKET))
		qhca_query_raw_packet(card, attr);
}

int qhca_query_device(struct ib_device *device, struct ib_device_attr *attr,
		      struct ib_udata *udata)
{
	struct qhca_card *card = to_qhca_card(device);
	int err = qhca_read_request(udata, NULL, 0);

	if (err)
		return err;

	*attr = (struct ib_device_attr){
		.fw_ver = (u64)card->version << 16,
		.sys_image_guid = device->node_guid,
		.vendor_id = card->pdev->vendor,
		.vendor_part_id = card->pdev->device,
		.hw_ver = card->pdev->revision,
		.device_cap_flags =
			IB_DEVICE_BAD_PKEY_CNTR | IB_DEVICE_BAD_QKEY_CNTR |
			IB_DEVICE_PORT_ACTIVE_EVENT | IB_DEVICE_SYS_IMAGE_GUID |
			IB_DEVICE_RC_RNR_NAK_GEN,
		.max_mr_size = le64_to_cpu(card->caps.max_mr_size),
		.page_size_cap = QHCA_PAGE_SIZES,
		.max_qp = qhca_limit(card, max_qps),
		.max_qp_wr = qhca_limit(card, max_wrs),
		.max_send_sge = qhca_limit(card, max_sges),
		.max_recv_sge = qhca_limit(card, max_sges),
		.max_sge_rd = qhca_limit(card, max_sges),
		.max_cq = qhca_limit(card, max_cqs),
		.max_cqe = qhca_limit(card, max_cqes),
		.max_mr = qhca_limit(card, max_mrs),
		.max_pd = qhca_limit(card, max_pds),
		.max_ah = qhca_limit(card, max_ahs),
		.max_qp_rd_atom = qhca_limit(card, max_rd_atomic),
		.max_qp_init_rd_atom = qhca_limit(card, max_rd_atomic),
		.max_res_rd_atom =
			qhca_product(qhca_limit(card, max_qps),
				     qhca_limit(card, max_rd_atomic)),
		.max_pkeys = 1,
		.local_ca_ack_delay = QHCA_ACK_DELAY,
		.timestamp_mask = U64_MAX,
		.hca_core_clock = QHCA_CLOCK_KHZ,
	};
	qhca_query_features(card, attr);
	return 0;
}

int qhca_modify_device(struct ib_device *device, int mask,
		       struct ib_device_modify *change)
{
	if (mask & ~IB_DEVICE_MODIFY_NODE_DESC)
		return -EOPNOTSUPP;

	if (mask & IB_DEVICE_MODIFY_NODE_DESC)
		memcpy(device->node_desc, change->node_desc,
		       sizeof(device->node_desc));
	return 0;
}

bool qhca_port_is_active(struct qhca_card *card)
{
	return netif_running(card->netdev) && netif_carrier_ok(card->netdev);
}

int qhca_query_port(struct ib_device *device, u32 port,
		    struct ib_port_attr *attr)
{
	struct qhca_card *card = to_qhca_card(device);
	unsigned int mtu = READ_ONCE(card->netdev->mtu);

	attr->state = IB_PORT_DOWN;
	attr->phys_state = IB_PORT_PHYS_STATE_DISABLED;
	if (qhca_port_is_active(card)) {
		attr->state = IB_PORT_ACTIVE;
		attr->phys_state = IB_PORT_PHYS_STATE_LINK_UP;
	} else if (netif_running(card->netdev)) {
		attr->phys_state = IB_PORT_PHYS_STATE_POLLING;
	}

	attr->max_mtu = max(iboe_get_mtu(card->netdev->max_mtu), IB_MTU_256);
	attr->active_mtu = max(iboe_get_mtu(mtu), IB_MTU_256);
	attr->phys_mtu = mtu;
	attr->gid_tbl_len = qhca_limit(card, max_gids);
	attr->ip_gids = true;
	attr->port_cap_flags = IB_PORT_CM_SUP;
	attr->max_msg_sz = qhca_limit(card, max_message_size);
	attr->pkey_tbl_len = 1;
	attr->max_vl_num = 1;
	attr->bad_pkey_cntr = qhca_reason_count(card, QHCA_REASON_WRONG_PKEY);
	attr->qkey_viol_cntr = qhca_reason_count(card, QHCA_REASON_WRONG_QKEY);
	return ib_get_eth_speed(device, port, &attr->active_speed,
				&attr->active_width);
}

int qhca_get_port_immutable(struct ib_device *device, u32 port,
			    struct ib_port_immutable *immutable)
{
	immutable->core_cap_flags = RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP;
	if (qhca_has(to_qhca_card(device), RAW_PACKET))
		immutable->core_cap_flags |= RDMA_CORE_PORT_RAW_PACKET;
	immutable->gid_tbl_len = qhca_limit(to_qhca_card(device), max_gids);
	immutable->pkey_tbl_len = 1;
	immutable->max_mad_size = IB_MGMT_MAD_SIZE;
	return 0;
}

enum rdma_link_layer qhca_get_link_layer(struct ib_device *device, u32 port)
{
	return IB_LINK_LAYER_ETHERNET;
}

int qhca_query_pkey(struct ib_device *device, u32 port, u16 index, u16 *pkey)
{
	if (index)
		return -EINVAL;

	*pkey = QHCA_DEFAULT_PKEY;
	return 0;
}

void qhca_get_dev_fw_str(struct ib_device *device, char *text)
{
	qhca_format_version(to_qhca_card(device), text, IB_FW_VERSION_NAME_MAX);
}

static struct pci_dev *qhca_sysfs_pdev(struct device *dev)
{
	return to_qhca_card(rdma_device_to_ibdev(dev))->pdev;
}

static ssize_t hca_type_show(struct device *dev, struct device_attribute *attr,
			     char *buf)
{
	return sysfs_emit(buf, QHCA_NAME "\n");
}
static DEVICE_ATTR_RO(hca_type);

static ssize_t hw_rev_show(struct device *dev, struct device_attribute *attr,
			   char *buf)
{
	return sysfs_emit(buf, "%#x\n", qhca_sysfs_pdev(dev)->revision);
}
static DEVICE_ATTR_RO(hw_rev);

static ssize_t board_id_show(struct device *dev, struct device_attribute *attr,
			     char *buf)
{
	return sysfs_emit(buf, "QHCA_%04X\n", qhca_sysfs_pdev(dev)->device);
}
static DEVICE_ATTR_RO(board_id);

static struct attribute *qhca_attributes[] = {
	&dev_attr_hca_type.attr,
	&dev_attr_hw_rev.attr,
	&dev_attr_board_id.attr,
	NULL,
};

const struct attribute_group qhca_attribute_group = {
	.attrs = qhca_attributes,
};
