// SPDX-License-Identifier: GPL-2.0-or-later
/* Flows, which lead frames to raw packet QPs and RSS QPs. */
#include <linux/in.h>
#include <linux/slab.h>

#include "verbs.h"

#define QHCA_MAC_GROUP_BIT 0x01

/* The frames that one spec matches. */
struct qhca_filter {
	struct qhca_match value;
	struct qhca_match mask;
};

static __le16 qhca_be16_to_le(__be16 value)
{
	return cpu_to_le16(be16_to_cpu(value));
}

static void qhca_match_eth(struct qhca_match *match,
			   const struct ib_flow_eth_filter *eth)
{
	memcpy(match->dmac, eth->dst_mac, sizeof(match->dmac));
	memcpy(match->smac, eth->src_mac, sizeof(match->smac));
	match->ethertype = qhca_be16_to_le(eth->ether_type);
	match->vlan_tci = qhca_be16_to_le(eth->vlan_tag);
}

static void qhca_match_ipv4(struct qhca_match *match,
			    const struct ib_flow_ipv4_filter *ip)
{
	memcpy(match->source + QHCA_MATCH_IPV4_OFFSET, &ip->src_ip,
	       sizeof(ip->src_ip));
	memcpy(match->destination + QHCA_MATCH_IPV4_OFFSET, &ip->dst_ip,
	       sizeof(ip->dst_ip));
	match->protocol = ip->proto;
	match->traffic_class = ip->tos;
	match->hop_limit = ip->ttl;
	if (ip->flags & IB_IPV4_DONT_FRAG)
		match->ipv4_flags |= QHCA_MATCH_DONT_FRAGMENT;
	if (ip->flags & IB_IPV4_MORE_FRAG)
		match->ipv4_flags |= QHCA_MATCH_MORE_FRAGMENTS;
}

static void qhca_match_ipv6(struct qhca_match *match,
			    const struct ib_flow_ipv6_filter *ip)
{
	memcpy(match->source, ip->src_ip, sizeof(match->source));
	memcpy(match->destination, ip->dst_ip, sizeof(match->destination));
	match->flow_label = cpu_to_le32(be32_to_cpu(ip->flow_label));
	match->protocol = ip->next_hdr;
	match->traffic_class = ip->traffic_class;
	match->hop_limit = ip->hop_limit;
}

static void qhca_match_tcp(struct qhca_match *match,
			   const struct ib_flow_tcp_udp_filter *ports)
{
	match->tcp_source_port = qhca_be16_to_le(ports->src_port);
	match->tcp_dest_port = qhca_be16_to_le(ports->dst_port);
}

static void qhca_match_udp(struct qhca_match *match,
			   const struct ib_flow_tcp_udp_filter *ports)
{
	match->udp_source_port = qhca_be16_to_le(ports->src_port);
	match->udp_dest_port = qhca_be16_to_le(ports->dst_port);
}

#define QHCA_FILTER_COPY(filter, match, spec)          \
	do {                                           \
		match(&(filter)->value, &(spec)->val); \
		match(&(filter)->mask, &(spec)->mask); \
	} while (0)

#define QHCA_FILTER_REQUIRE(filter, field, wanted) \
	do {                                       \
		(filter)->value.field = (wanted);  \
		(filter)->mask.field = U8_MAX;     \
	} while (0)

/* A spec matches only frames that have its header, even with an empty mask. */
static int qhca_filter_of(struct qhca_filter *filter,
			  const union ib_flow_spec *spec)
{
	switch (spec->type) {
	case IB_FLOW_SPEC_ETH:
		QHCA_FILTER_COPY(filter, qhca_match_eth, &spec->eth);
		if (spec->eth.mask.vlan_tag)
			QHCA_FILTER_REQUIRE(filter, tag_kind, QHCA_MATCH_8021Q);
		return 0;
	case IB_FLOW_SPEC_IPV4:
		if (spec->ipv4.mask.flags &
		    ~(IB_IPV4_DONT_FRAG | IB_IPV4_MORE_FRAG))
			return -EOPNOTSUPP;
		QHCA_FILTER_COPY(filter, qhca_match_ipv4, &spec->ipv4);
		QHCA_FILTER_REQUIRE(filter, ip_version, 4);
		return 0;
	case IB_FLOW_SPEC_IPV6:
		QHCA_FILTER_COPY(filter, qhca_match_ipv6, &spec->ipv6);
		QHCA_FILTER_REQUIRE(filter, ip_version, 6);
		return 0;
	case IB_FLOW_SPEC_TCP:
		QHCA_FILTER_COPY(filter, qhca_match_tcp, &spec->tcp_udp);
		QHCA_FILTER_REQUIRE(filter, protocol, IPPROTO_TCP);
		return 0;
	case IB_FLOW_SPEC_UDP:
		QHCA_FILTER_COPY(filter, qhca_match_udp, &spec->tcp_udp);
		QHCA_FILTER_REQUIRE(filter, protocol, IPPROTO_UDP);
		return 0;
	default:
		return -EOPNOTSUPP;
	}
}

/* Fails if no frame could match both, as with TCP and UDP. */
static int qhca_flow_narrow(struct qhca_cmd_create_flow *cmd,
			    const struct qhca_filter *filter)
{
	const u8 *new_value = (const u8 *)&filter->value;
	const u8 *new_mask = (const u8 *)&filter->mask;
	u8 *value = (u8 *)&cmd->value;
	u8 *mask = (u8 *)&cmd->mask;
	size_t i;

	for (i = 0; i < sizeof(cmd->mask); i++) {
		if ((value[i] ^ new_value[i]) & mask[i] & new_mask[i])
			return -EINVAL;
		value[i] |= new_value[i] & new_mask[i];
		mask[i] |= new_mask[i];
	}
	return 0;
}

static int qhca_flow_add_spec(struct qhca_cmd_create_flow *cmd,
			      const union ib_flow_spec *spec)
{
	struct qhca_filter filter = {};

	switch (spec->type) {
	case IB_FLOW_SPEC_ACTION_TAG:
		cmd->tag = cpu_to_le32(spec->flow_tag.tag_id);
		return 0;
	case IB_FLOW_SPEC_ACTION_DROP:
		cmd->flags |= cpu_to_le32(QHCA_FLOW_DROP);
		return 0;
	default:
		return qhca_filter_of(&filter, spec) ?:
			       qhca_flow_narrow(cmd, &filter);
	}
}

static void qhca_flow_set_destination(struct qhca_cmd_create_flow *cmd,
				      const struct qhca_qp *qp)
{
	if (!qhca_qp_is_rss(qp)) {
		cmd->qpn = cpu_to_le32(qp->number);
		return;
	}

	static_assert(sizeof(cmd->hash_key) == sizeof(qp->rss.hash_key));
	cmd->table = cpu_to_le32(qp->ibqp.rwq_ind_tbl->ind_tbl_num);
	cmd->hash_fields = cpu_to_le32(qp->rss.hash_fields);
	memcpy(cmd->hash_key, qp->rss.hash_key, sizeof(cmd->hash_key));
}

/*
 * A default flow comes after all others. It takes only copies, so that the
 * kernel's interface goes on working.
 */
static int qhca_flow_set_rank(struct qhca_cmd_create_flow *cmd,
			      const struct ib_flow_attr *attr)
{
	switch (attr->type) {
	case IB_FLOW_ATTR_NORMAL:
		cmd->priority = cpu_to_le32(attr->priority);
		if (attr->flags & IB_FLOW_ATTR_FLAGS_DONT_TRAP)
			cmd->flags = cpu_to_le32(QHCA_FLOW_DONT_TRAP);
		return 0;
	case IB_FLOW_ATTR_MC_DEFAULT:
		cmd->value.dmac[0] = QHCA_MAC_GROUP_BIT;
		cmd->mask.dmac[0] = QHCA_MAC_GROUP_BIT;
		fallthrough;
	case IB_FLOW_ATTR_ALL_DEFAULT:
		cmd->priority = cpu_to_le32(U32_MAX);
		cmd->flags = cpu_to_le32(QHCA_FLOW_DONT_TRAP);
		return 0;
	default:
		return -EOPNOTSUPP;
	}
}

static int qhca_flow_encode(struct qhca_cmd_create_flow *cmd,
			    struct ib_qp *ibqp, const struct ib_flow_attr *attr)
{
	const void *next = attr->flows;
	unsigned int i;
	int err;

	if (ibqp->qp_type != IB_QPT_RAW_PACKET ||
	    (attr->flags & ~IB_FLOW_ATTR_FLAGS_DONT_TRAP))
		return -EOPNOTSUPP;

	err = qhca_flow_set_rank(cmd, attr);
	if (err)
		return err;

	/* The RDMA core has set each size, and packed the specs. */
	for (i = 0; i < attr->num_of_specs; i++) {
		const union ib_flow_spec *spec = next;

		err = qhca_flow_add_spec(cmd, spec);
		if (err)
			return err;
		next += spec->size;
	}

	if (!(cmd->flags & cpu_to_le32(QHCA_FLOW_DROP)))
		qhca_flow_set_destination(cmd, to_qhca_qp(ibqp));
	return 0;
}

struct ib_flow *qhca_create_flow(struct ib_qp *ibqp, struct ib_flow_attr *attr,
				 struct ib_udata *udata)
{
	struct qhca_uar *uar = qhca_caller_uar(ibqp->device, udata);
	struct qhca_cmd_create_flow cmd = { .uar = cpu_to_le32(uar->number) };
	struct qhca_flow *flow;
	int err;

	err = qhca_read_request(udata, NULL, 0);
	if (!err)
		err = qhca_flow_encode(&cmd, ibqp, attr);
	if (err)
		return ERR_PTR(err);

	flow = kzalloc(sizeof(*flow), GFP_KERNEL);
	if (!flow)
		return ERR_PTR(-ENOMEM);

	err = qhca_cmd_create(uar->card, QHCA_CMD_CREATE_FLOW, &cmd,
			      sizeof(cmd), &flow->number);
	if (err) {
		kfree(flow);
		return ERR_PTR(err);
	}
	return &flow->ibflow;
}

int qhca_destroy_flow(struct ib_flow *ibflow)
{
	struct qhca_flow *flow = to_qhca_flow(ibflow);

	qhca_cmd_destroy(to_qhca_card(ibflow->device), QHCA_CMD_DESTROY_FLOW,
			 flow->number);
	kfree(flow);
	return 0;
}
