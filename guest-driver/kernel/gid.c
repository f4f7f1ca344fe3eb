// SPDX-License-Identifier: GPL-2.0-or-later
/* GIDs: each entry holds the whole path from an address to the wire. */
#include <linux/if_macvlan.h>
#include <linux/if_vlan.h>
#include <linux/rtnetlink.h>

#include "net.h"
#include "verbs.h"

/* vlan_dev_real_dev() would skip the lower VLANs of a stack. */
static struct net_device *qhca_vlan_lower(const struct net_device *netdev)
{
#if IS_ENABLED(CONFIG_VLAN_8021Q)
	return vlan_dev_priv(netdev)->real_dev;
#else
	return NULL;
#endif
}

/*
 * Each of these adds one interface to the entry, from the top down, and says
 * why if the card cannot do what that interface does to a frame.
 */

static const char *qhca_gid_add_vlan(struct qhca_cmd_set_gid *cmd,
				     const struct net_device *netdev)
{
	if (le16_to_cpu(cmd->flags) & QHCA_GID_VLAN)
		return "the card adds only one VLAN tag";
	if (vlan_dev_vlan_proto(netdev) != htons(ETH_P_8021Q))
		return "the card adds only 802.1Q tags";

	cmd->flags |= cpu_to_le16(QHCA_GID_VLAN);
	cmd->vlan_id = cpu_to_le16(vlan_dev_vlan_id(netdev));
	return NULL;
}

/* Only an interface directly on the port can have a SecY in the card. */
static const char *qhca_gid_add_macsec(struct qhca_card *card,
				       struct qhca_cmd_set_gid *cmd,
				       const struct net_device *netdev)
{
	int secy = qhca_macsec_find(card, netdev);

	if (secy < 0)
		return "MACsec is not offloaded to the card, so RDMA would leave in clear";

	cmd->flags |= cpu_to_le16(QHCA_GID_MACSEC);
	cmd->secy = cpu_to_le16(secy);
	return NULL;
}

static const char *qhca_gid_trace(struct qhca_card *card,
				  struct qhca_cmd_set_gid *cmd,
				  struct net_device *netdev)
{
	const char *obstacle = NULL;
	bool has_macvlan = false;

	while (netdev != card->netdev && !obstacle) {
		if (netif_is_macsec(netdev)) {
			if (has_macvlan)
				return "the card does not run a macvlan above MACsec";
			return qhca_gid_add_macsec(card, cmd, netdev);
		}

		if (is_vlan_dev(netdev)) {
			obstacle = qhca_gid_add_vlan(cmd, netdev);
			netdev = qhca_vlan_lower(netdev);
		} else if (netif_is_macvlan(netdev)) {
			has_macvlan = true;
			netdev = macvlan_dev_real_dev(netdev);
		} else {
			obstacle =
				"only VLAN, macvlan and MACsec may lie above the port";
		}
	}
	return obstacle;
}

int qhca_add_gid(const struct ib_gid_attr *attr, void **context)
{
	/* The caller holds it, and the entry is not yet published. */
	struct net_device *netdev = rcu_dereference_protected(attr->ndev, true);
	struct qhca_cmd_set_gid cmd = { .index = cpu_to_le16(attr->index) };
	struct qhca_card *card = to_qhca_card(attr->device);
	const char *obstacle = qhca_gid_trace(card, &cmd, netdev);

	if (obstacle) {
		ibdev_warn_ratelimited(attr->device,
				       "no GID for %pI6c on %s: %s\n",
				       attr->gid.raw, netdev->name, obstacle);
		return -EOPNOTSUPP;
	}

	memcpy(cmd.mac, netdev->dev_addr, ETH_ALEN);
	memcpy(cmd.gid, attr->gid.raw, sizeof(cmd.gid));
	return qhca_cmd(card, QHCA_CMD_SET_GID, &cmd, sizeof(cmd), NULL, 0);
}

int qhca_del_gid(const struct ib_gid_attr *attr, void **context)
{
	qhca_cmd_destroy(to_qhca_card(attr->device), QHCA_CMD_CLEAR_GID,
			 attr->index);
	return 0;
}

/* Removes the GIDs of @netdev and of all interfaces above it. */
void qhca_gids_remove(struct qhca_card *card, struct net_device *netdev)
{
	struct net_device *upper;
	struct list_head *iter;

	ASSERT_RTNL();
	if (!card->ib)
		return;

	roce_del_all_netdev_gids(&card->ib->ibdev, QHCA_PORT_NUMBER, netdev);
	netdev_for_each_upper_dev_rcu(netdev, upper, iter)
		qhca_gids_remove(card, upper);
}

/* Has the core offer every address that lacks a GID. Takes RTNL. */
void qhca_gids_rescan(struct qhca_card *card)
{
	struct ib_device *device = NULL;

	rtnl_lock();
	if (card->ib && ib_device_try_get(&card->ib->ibdev))
		device = &card->ib->ibdev;
	rtnl_unlock();
	if (!device)
		return;

	rdma_roce_rescan_device(device);
	ib_device_put(device);
}
