// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The interfaces between an address and the port.
 *
 * RDMA frames pass through none of them. The card must make the frame that they
 * would have made, from a MAC address, at most one VLAN tag and a SecY.
 */
#include <linux/if_bridge.h>
#include <linux/if_team.h>
#include <linux/if_vlan.h>
#include <linux/module.h>
#include <net/bonding.h>
#include <rdma/ib_cache.h>

#include "net.h"
#include "verbs.h"

/* The state of a walk from an interface down to the port, under RCU. */
struct qhca_descent {
	struct qhca_card *card;
	struct qhca_stack *stack;
	struct net_device *netdev;
	struct net_device *lower; /* the next interface down */
	bool bridges_macsec; /* a bridge on the way has MACsec below it */
};

#define qhca_for_each_lower(netdev, each, iter) \
	for (iter = &(netdev)->adj_list.lower;  \
	     (each = netdev_next_lower_dev_rcu(netdev, &iter));)

static bool qhca_is_ipvlan(const struct net_device *netdev)
{
	const struct rtnl_link_ops *ops = netdev->rtnl_link_ops;

	return ops &&
	       (!strcmp(ops->kind, "ipvlan") || !strcmp(ops->kind, "ipvtap"));
}

static bool qhca_leads_to_port(struct qhca_card *card,
			       struct net_device *netdev)
{
	return netdev == card->netdev ||
	       netdev_has_upper_dev_all_rcu(card->netdev, netdev);
}

/*
 * Each qhca_pass_ function takes one interface into account, and says why if
 * the card cannot do what that interface does to a frame.
 */

static const char *qhca_pass_vlan(struct qhca_descent *at)
{
	if (at->stack->vlan_id != QHCA_NO_VLAN)
		return "the card adds only one VLAN tag";
	if (vlan_dev_vlan_proto(at->netdev) != htons(ETH_P_8021Q))
		return "the card adds only 802.1Q tags";

	at->stack->vlan_id = vlan_dev_vlan_id(at->netdev);
	return NULL;
}

/* Only an interface directly on the port can have a SecY in the card. */
static const char *qhca_pass_macsec(struct qhca_descent *at)
{
	at->stack->secy = qhca_macsec_find(at->card, at->netdev);
	if (at->stack->secy < 0)
		return "MACsec is not offloaded to the card, so RDMA would leave in clear";
	return NULL;
}

/* An ipvlan has IFF_NOARP in exactly the modes in which it routes. */
static const char *qhca_pass_ipvlan(struct qhca_descent *at)
{
	if (at->netdev->flags & IFF_NOARP)
		return "an ipvlan in mode l3 or l3s routes its packets, and the card cannot: use mode l2";
	return NULL;
}

/* The member that receives all of a bond's frames, if its mode has one. */
static struct net_device *qhca_active_member(struct net_device *lag)
{
	struct bonding *bond = netdev_priv(lag);

	/* In balance-alb, peers are told the other members' addresses too. */
	if (!netif_is_bond_master(lag) || BOND_MODE(bond) == BOND_MODE_ALB)
		return NULL;
	return bond_option_active_slave_get_rcu(bond);
}

/* net_lag_port_dev_txable() would crash on a member that is being released. */
static bool qhca_member_sends(struct net_device *lag, struct net_device *member)
{
	void *state = rcu_dereference(member->rx_handler_data);

	if (!state)
		return false;
	return netif_is_team_master(lag) ? team_port_txable(state) :
					   bond_is_active_slave(state);
}

/* A bond or a team. A QP lives in one card, which must get all of its frames. */
static const char *qhca_pass_lag(struct qhca_descent *at)
{
	const char *standby = "the port is on standby in its bond or team";
	struct net_device *member = qhca_active_member(at->netdev);
	struct list_head *iter;

	if (member)
		return member == at->lower ? NULL : standby;

	qhca_for_each_lower(at->netdev, member, iter) {
		if (member == at->lower ||
		    !qhca_member_sends(at->netdev, member))
			continue;
		if (!qhca_member_sends(at->netdev, at->lower))
			return standby;
		return "the bond or team spreads frames over several ports, but a QP has one: use active-backup";
	}
	return NULL;
}

#if IS_ENABLED(CONFIG_BRIDGE_VLAN_FILTERING)

/* Linking to the bridge's functions would load its module in every guest. */
#define qhca_bridge_call(function, ...)                          \
	({                                                       \
		typeof(&function) __call = symbol_get(function); \
		int __result = -ENOENT;                          \
                                                                 \
		if (__call) {                                    \
			__result = __call(__VA_ARGS__);          \
			symbol_put(function);                    \
		}                                                \
		__result;                                        \
	})

/* The flags of a VLAN at a bridge or at a port of it; 0 if it is not there. */
static u16 qhca_bridge_vlan_flags(struct net_device *netdev, u16 vlan_id)
{
	struct bridge_vlan_info info = {};

	if (qhca_bridge_call(br_vlan_get_info_rcu, netdev, vlan_id, &info))
		return 0;
	/* A bridge also lists the VLANs that only its ports are in. */
	if (netif_is_bridge_port(netdev))
		info.flags |= BRIDGE_VLAN_INFO_BRENTRY;
	return info.flags & BRIDGE_VLAN_INFO_BRENTRY ? info.flags : 0;
}

static const char *qhca_pass_vlan_filter(struct qhca_descent *at)
{
	u16 vlan_id = at->stack->vlan_id, protocol = 0, flags;

	if (!qhca_bridge_call(br_vlan_enabled, at->netdev))
		return NULL;

	qhca_bridge_call(br_vlan_get_proto, at->netdev, &protocol);
	if (protocol != ETH_P_8021Q)
		return "the card adds only 802.1Q tags";

	if (!vlan_id || vlan_id == QHCA_NO_VLAN)
		qhca_bridge_call(br_vlan_get_pvid_rcu, at->netdev, &vlan_id);
	flags = qhca_bridge_vlan_flags(at->lower, vlan_id);
	if (!flags || !qhca_bridge_vlan_flags(at->netdev, vlan_id))
		return "the bridge does not pass this VLAN between itself and the port";

	if (!(flags & BRIDGE_VLAN_INFO_UNTAGGED))
		at->stack->vlan_id = vlan_id;
	else if (flags & BRIDGE_VLAN_INFO_PVID)
		at->stack->vlan_id = QHCA_NO_VLAN;
	else
		return "the bridge sends this VLAN untagged, but takes untagged frames for another";
	return NULL;
}

#else

static const char *qhca_pass_vlan_filter(struct qhca_descent *at)
{
	return NULL;
}

#endif

static int qhca_is_macsec(struct net_device *netdev,
			  struct netdev_nested_priv *unused)
{
	return netif_is_macsec(netdev);
}

static const char *qhca_pass_bridge(struct qhca_descent *at)
{
	struct netdev_nested_priv unused = {};

	if (netdev_walk_all_lower_dev_rcu(at->netdev, qhca_is_macsec, &unused))
		at->bridges_macsec = true;
	return qhca_pass_vlan_filter(at);
}

static const char *qhca_find_lower(struct qhca_descent *at)
{
	struct net_device *lower;
	struct list_head *iter;

	at->lower = NULL;
	qhca_for_each_lower(at->netdev, lower, iter) {
		if (!qhca_leads_to_port(at->card, lower))
			continue;
		if (at->lower)
			return "the interface reaches the port by more than one way";
		at->lower = lower;
	}
	return at->lower ? NULL : "the interface has left the port";
}

static const char *qhca_pass(struct qhca_descent *at)
{
	if (netif_is_macsec(at->netdev))
		return qhca_pass_macsec(at);
	if (is_vlan_dev(at->netdev))
		return qhca_pass_vlan(at);
	if (netif_is_macvlan(at->netdev))
		return NULL;
	if (qhca_is_ipvlan(at->netdev))
		return qhca_pass_ipvlan(at);
	if (netif_is_lag_master(at->netdev))
		return qhca_pass_lag(at);
	if (netif_is_bridge_master(at->netdev))
		return qhca_pass_bridge(at);
	return "only VLAN, macvlan, ipvlan, bond, team, bridge and MACsec may lie above the port";
}

/* Fills in @stack for the addresses of @netdev, or says why they get no GID. */
const char *qhca_stack_trace(struct qhca_card *card, struct net_device *netdev,
			     struct qhca_stack *stack)
{
	struct qhca_descent at = { .card = card, .stack = stack };
	struct ib_gid_attr attr = {};

	stack->secy = -ENOENT;
	stack->vlan_id = QHCA_NO_VLAN;
	RCU_INIT_POINTER(attr.ndev, netdev);
	rdma_read_gid_l2_fields(&attr, &stack->core_vlan_id, NULL);
	memcpy(stack->mac, netdev->dev_addr, ETH_ALEN);

	guard(rcu)();
	for (at.netdev = netdev; at.netdev != card->netdev;
	     at.netdev = at.lower) {
		const char *obstacle = qhca_find_lower(&at) ?: qhca_pass(&at);

		if (obstacle)
			return obstacle;
	}

	if (stack->secy < 0 && at.bridges_macsec)
		return "another port of the bridge has MACsec, and RDMA would leave in clear by this one";
	/*
	 * The RDMA core answers a management datagram by the GID that it finds
	 * from the VLAN. If it has the VLAN wrong, it may pick a plain GID of
	 * the same address, and the card could not foresee that.
	 */
	if (stack->secy >= 0 && stack->vlan_id != stack->core_vlan_id)
		return "Linux's RDMA core misreads the VLAN of this stack, and might answer in clear";
	return NULL;
}

/* Whether this lies above the port, and can change what it does to frames. */
static int qhca_is_variable_layer(struct net_device *netdev,
				  struct netdev_nested_priv *card)
{
	return (netif_is_lag_master(netdev) || netif_is_bridge_master(netdev) ||
		qhca_is_ipvlan(netdev)) &&
	       qhca_leads_to_port(card->data, netdev);
}

/*
 * Whether a change of @netdev can change the result of qhca_stack_trace()
 * without the RDMA core updating the GIDs.
 */
bool qhca_stack_depends_on(struct qhca_card *card, struct net_device *netdev)
{
	struct netdev_nested_priv priv = { .data = card };

	guard(rcu)();
	return qhca_is_variable_layer(netdev, &priv) ||
	       netdev_walk_all_upper_dev_rcu(netdev, qhca_is_variable_layer,
					     &priv);
}
