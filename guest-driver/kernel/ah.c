// SPDX-License-Identifier: GPL-2.0-or-later
/* Address vectors and address handles. */
#include <linux/etherdevice.h>
#include <linux/if_vlan.h>
#include <rdma/ib_addr.h>

#include "verbs.h"

#define QHCA_SL_MASK (VLAN_PRIO_MASK >> VLAN_PRIO_SHIFT)
#define QHCA_RESOLVE_TIMEOUT_MS 1000

int qhca_av_from_attr(struct qhca_av *av, const struct rdma_ah_attr *attr)
{
	const struct ib_global_route *grh = rdma_ah_read_grh(attr);
	u32 flow_label = grh->flow_label & IB_GRH_FLOWLABEL_MASK;

	if (attr->type != RDMA_AH_ATTR_TYPE_ROCE ||
	    !(rdma_ah_get_ah_flags(attr) & IB_AH_GRH) || !grh->sgid_attr)
		return -EINVAL;

	*av = (struct qhca_av){
		.type = QHCA_AV_ROCE,
		.sl = rdma_ah_get_sl(attr) & QHCA_SL_MASK,
		.traffic_class = grh->traffic_class,
		.hop_limit = grh->hop_limit,
		.flow_label = cpu_to_le32(flow_label),
		.gid_index = cpu_to_le16(grh->sgid_attr->index),
	};
	if (flow_label)
		av->udp_source_port =
			cpu_to_le16(rdma_flow_label_to_udp_sport(flow_label));
	memcpy(av->dmac, attr->roce.dmac, ETH_ALEN);
	memcpy(av->dgid, grh->dgid.raw, sizeof(av->dgid));
	return 0;
}

struct qhca_resolution {
	struct completion done;
	int status;
};

static void qhca_resolved(int status, struct sockaddr *source,
			  struct rdma_dev_addr *addr, void *context)
{
	struct qhca_resolution *resolution = context;

	resolution->status = status;
	complete(&resolution->done);
}

/*
 * The RDMA core resolves the peer's MAC address for user QPs only, so do it
 * here for the kernel's. An SMC-R server needs this: it learns its client's MAC
 * address only if the client also has RoCEv1.
 */
int qhca_av_resolve_mac(struct qhca_av *av, const struct rdma_ah_attr *attr)
{
	const struct ib_global_route *grh = rdma_ah_read_grh(attr);
	struct rdma_dev_addr addr = {
		.net = &init_net,
		.sgid_attr = grh->sgid_attr,
	};
	struct qhca_resolution resolution;
	struct sockaddr_in6 source, dest;
	int err;

	if (!is_zero_ether_addr(av->dmac))
		return 0;

	rdma_gid2ip((struct sockaddr *)&source, &grh->sgid_attr->gid);
	rdma_gid2ip((struct sockaddr *)&dest, &grh->dgid);
	init_completion(&resolution.done);
	err = rdma_resolve_ip((struct sockaddr *)&source,
			      (struct sockaddr *)&dest, &addr,
			      QHCA_RESOLVE_TIMEOUT_MS, qhca_resolved, true,
			      &resolution);
	if (err)
		return err;

	wait_for_completion(&resolution.done);
	if (!resolution.status)
		memcpy(av->dmac, addr.dst_dev_addr, ETH_ALEN);
	return resolution.status;
}

void qhca_av_to_attr(const struct qhca_av *av, struct rdma_ah_attr *attr)
{
	attr->type = RDMA_AH_ATTR_TYPE_ROCE;
	rdma_ah_set_port_num(attr, QHCA_PORT_NUMBER);
	rdma_ah_set_sl(attr, av->sl);
	rdma_ah_set_grh(attr, NULL, le32_to_cpu(av->flow_label),
			le16_to_cpu(av->gid_index), av->hop_limit,
			av->traffic_class);
	memcpy(attr->grh.dgid.raw, av->dgid, sizeof(av->dgid));
	memcpy(attr->roce.dmac, av->dmac, ETH_ALEN);
}

/*
 * The kernel may create an address handle with interrupts off, when no command
 * can run. So it is not made in the card: each WQE carries its address vector.
 */
int qhca_create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *init,
		   struct ib_udata *udata)
{
	return qhca_av_from_attr(&to_qhca_ah(ibah)->av, init->ah_attr);
}

int qhca_create_user_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *init,
			struct ib_udata *udata)
{
	struct qhca_cmd_create_ah cmd = { .pd = qhca_pd_number(ibah->pd) };
	struct qhca_ah *ah = to_qhca_ah(ibah);
	struct qhca_create_ah_resp resp = {};
	int err;

	err = qhca_read_request(udata, NULL, 0);
	if (err)
		return err;

	err = qhca_av_from_attr(&ah->av, init->ah_attr);
	if (err)
		return err;

	cmd.av = ah->av;
	err = qhca_cmd_create(to_qhca_card(ibah->device), QHCA_CMD_CREATE_AH,
			      &cmd, sizeof(cmd), &ah->number);
	if (err)
		return err;

	resp.ah = ah->number;
	err = qhca_respond(udata, &resp, sizeof(resp));
	if (err)
		qhca_destroy_ah(ibah, RDMA_DESTROY_AH_SLEEPABLE);
	return err;
}

int qhca_query_ah(struct ib_ah *ibah, struct rdma_ah_attr *attr)
{
	memset(attr, 0, sizeof(*attr));
	qhca_av_to_attr(&to_qhca_ah(ibah)->av, attr);
	return 0;
}

int qhca_destroy_ah(struct ib_ah *ibah, u32 flags)
{
	struct qhca_ah *ah = to_qhca_ah(ibah);

	if (ah->number)
		qhca_cmd_destroy(to_qhca_card(ibah->device),
				 QHCA_CMD_DESTROY_AH, ah->number);
	return 0;
}
