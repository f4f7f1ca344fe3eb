// SPDX-License-Identifier: GPL-2.0-or-later
/* Multicast groups of UD QPs. */
#include <net/if_inet6.h>
#include <net/ip.h>
#include <net/ipv6.h>

#include "net.h"
#include "verbs.h"

static struct qhca_cmd_mcast qhca_mcast_command(struct ib_qp *ibqp,
						const union ib_gid *gid)
{
	struct qhca_cmd_mcast cmd = {
		.qpn = cpu_to_le32(to_qhca_qp(ibqp)->number),
	};

	memcpy(cmd.group, gid->raw, sizeof(cmd.group));
	return cmd;
}

/*
 * ib_attach_mcast() names no interface. But rdma_cm first joins the group on
 * the interface that it uses, so if a MACsec interface has joined the group,
 * the QP joins under that interface's SecY.
 */
static int qhca_mcast_secy(struct qhca_card *card, const union ib_gid *gid)
{
	const struct in6_addr *group = (const struct in6_addr *)gid->raw;
	char mac[ETH_ALEN];

	if (ipv6_addr_v4mapped(group))
		ip_eth_mc_map(group->s6_addr32[3], mac);
	else
		ipv6_eth_mc_map(group, mac);
	return qhca_macsec_find_listener(card, (const u8 *)mac);
}

static int qhca_mcast_join(struct ib_qp *ibqp, const union ib_gid *gid)
{
	struct qhca_cmd_mcast cmd = qhca_mcast_command(ibqp, gid);
	struct qhca_card *card = to_qhca_card(ibqp->device);
	int secy = qhca_mcast_secy(card, gid);

	if (secy < 0 && secy != -ENOENT)
		return secy;
	if (secy >= 0) {
		cmd.flags = cpu_to_le16(QHCA_GID_MACSEC);
		cmd.secy = cpu_to_le16(secy);
	}
	return qhca_cmd(card, QHCA_CMD_ATTACH_MCAST, &cmd, sizeof(cmd), NULL,
			0);
}

/*
 * Attaching a QP to a group again costs the card nothing, but the RDMA core
 * keeps an entry for each LID that a process names. So count every attachment
 * against the limits here.
 */
static bool qhca_mcast_count(struct ib_qp *ibqp)
{
	const struct ib_device_attr *limits = &ibqp->device->attrs;
	atomic_t *own = &to_qhca_qp(ibqp)->mcast_attachments;

	if (!atomic_add_unless(own, 1, limits->max_mcast_grp))
		return false;
	if (atomic_add_unless(&to_qhca_ibdev(ibqp->device)->mcast_attachments,
			      1, limits->max_total_mcast_qp_attach))
		return true;

	atomic_dec(own);
	return false;
}

static void qhca_mcast_uncount(struct ib_qp *ibqp)
{
	atomic_dec(&to_qhca_qp(ibqp)->mcast_attachments);
	atomic_dec(&to_qhca_ibdev(ibqp->device)->mcast_attachments);
}

int qhca_attach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	int err;

	if (!qhca_mcast_count(ibqp))
		return -ENOMEM;

	err = qhca_mcast_join(ibqp, gid);
	if (err)
		qhca_mcast_uncount(ibqp);
	return err;
}

/*
 * The core counts attachments by group and LID, and keeps the QP until each is
 * undone. So this must succeed when the card has already let the group go.
 */
int qhca_detach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	struct qhca_cmd_mcast cmd = qhca_mcast_command(ibqp, gid);

	qhca_cmd_insist(to_qhca_card(ibqp->device), QHCA_CMD_DETACH_MCAST, &cmd,
			sizeof(cmd));
	qhca_mcast_uncount(ibqp);
	return 0;
}
