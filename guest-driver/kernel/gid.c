// SPDX-License-Identifier: GPL-2.0-or-later
/* GIDs: each entry holds the whole path from an address to the wire. */
#include <linux/rtnetlink.h>
#include <net/switchdev.h>

#include "verbs.h"

struct qhca_gid {
	struct net_device *netdev; /* the core holds it until qhca_del_gid() */
	struct qhca_stack stack; /* as the card was told */
	struct rcu_head rcu;
};

static int qhca_gid_push(const struct ib_gid_attr *attr,
			 const struct qhca_stack *stack)
{
	struct qhca_cmd_set_gid cmd = { .index = cpu_to_le16(attr->index) };

	if (stack->vlan_id != QHCA_NO_VLAN) {
		cmd.flags |= cpu_to_le16(QHCA_GID_VLAN);
		cmd.vlan_id = cpu_to_le16(stack->vlan_id);
	}
	if (stack->secy >= 0) {
		cmd.flags |= cpu_to_le16(QHCA_GID_MACSEC);
		cmd.secy = cpu_to_le16(stack->secy);
	}
	memcpy(cmd.mac, stack->mac, ETH_ALEN);
	memcpy(cmd.gid, attr->gid.raw, sizeof(cmd.gid));
	return qhca_cmd(to_qhca_card(attr->device), QHCA_CMD_SET_GID, &cmd,
			sizeof(cmd), NULL, 0);
}

int qhca_add_gid(const struct ib_gid_attr *attr, void **context)
{
	/* The caller holds it, and the entry is not yet published. */
	struct net_device *netdev = rcu_dereference_protected(attr->ndev, true);
	struct qhca_ibdev *dev = to_qhca_ibdev(attr->device);
	struct qhca_stack stack;
	const char *obstacle;
	struct qhca_gid *gid;
	int err;

	/*
	 * Lock before tracing the interfaces, so that a qhca_gids_review() for
	 * any later change of them finds the new entry.
	 */
	guard(mutex)(&dev->gids_mutex);
	obstacle = qhca_stack_trace(dev->card, netdev, &stack);
	if (obstacle) {
		ibdev_warn(attr->device, "no GID for %pI6c on %s: %s\n",
			   attr->gid.raw, netdev->name, obstacle);
		return -EOPNOTSUPP;
	}

	gid = kzalloc(sizeof(*gid), GFP_KERNEL);
	if (!gid)
		return -ENOMEM;

	gid->netdev = netdev;
	gid->stack = stack;
	err = xa_insert(&dev->gids, attr->index, gid, GFP_KERNEL) ?:
		      qhca_gid_push(attr, &stack);
	if (err) {
		xa_erase(&dev->gids, attr->index);
		kfree_rcu(gid, rcu);
	}
	return err;
}

static void qhca_review_for(struct qhca_ibdev *dev, struct net_device *netdev)
{
	if (qhca_stack_depends_on(dev->card, netdev))
		qhca_gids_review(dev->card);
}

int qhca_del_gid(const struct ib_gid_attr *attr, void **context)
{
	struct qhca_ibdev *dev = to_qhca_ibdev(attr->device);
	struct qhca_gid *gid;

	qhca_cmd_destroy(dev->card, QHCA_CMD_CLEAR_GID, attr->index);
	guard(mutex)(&dev->gids_mutex);
	gid = xa_erase(&dev->gids, attr->index);
	kfree_rcu(gid, rcu);
	/*
	 * When one path from an interface to the port goes, the RDMA core
	 * removes the interface's GIDs even if another path is left. It may do
	 * so after the review of that change has run, so ask for another.
	 */
	qhca_review_for(dev, dev->card->netdev);
	return 0;
}

/*
 * The core finds the entry that a datagram came by from the VLAN in @wc. But it
 * looks for an entry's VLAN only in the top two interfaces, and not in a
 * bridge's filter. So tell it the VLAN that it believes the entry to have.
 */
void qhca_gid_adjust_vlan(struct qhca_ibdev *dev, u16 index, struct ib_wc *wc)
{
	const struct qhca_gid *gid;
	u16 core_vlan_id;

	guard(rcu)();
	gid = xa_load(&dev->gids, index);
	if (!gid)
		return;

	core_vlan_id = READ_ONCE(gid->stack.core_vlan_id);
	if (core_vlan_id == gid->stack.vlan_id)
		return;

	wc->vlan_id = core_vlan_id;
	if (wc->vlan_id == QHCA_NO_VLAN)
		wc->wc_flags &= ~IB_WC_WITH_VLAN;
	else
		wc->wc_flags |= IB_WC_WITH_VLAN;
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

/* Returns false if the card's entry no longer matches the interfaces. */
static bool qhca_gid_refresh(struct qhca_card *card, struct qhca_gid *gid)
{
	struct qhca_stack *old = &gid->stack;
	struct qhca_stack now;

	if (qhca_stack_trace(card, gid->netdev, &now) ||
	    now.secy != old->secy || now.vlan_id != old->vlan_id ||
	    memcmp(now.mac, old->mac, ETH_ALEN))
		return false;

	/*
	 * The VLAN that the RDMA core assumes can change with a bridge's other
	 * ports. No frame changes with it, so the entry stays.
	 */
	WRITE_ONCE(old->core_vlan_id, now.core_vlan_id);
	return true;
}

/* Holds and returns the interface of the first stale entry from @index on. */
static struct net_device *qhca_find_stale(struct qhca_ibdev *dev,
					  unsigned long *index)
{
	struct qhca_gid *gid;

	guard(mutex)(&dev->gids_mutex);
	xa_for_each_start(&dev->gids, *index, gid, *index) {
		if (!qhca_gid_refresh(dev->card, gid)) {
			dev_hold(gid->netdev);
			return gid->netdev;
		}
	}
	return NULL;
}

static void qhca_gids_remove_stale(struct qhca_ibdev *dev)
{
	struct net_device *netdev;
	unsigned long index;

	for (index = 0; (netdev = qhca_find_stale(dev, &index)); index++) {
		roce_del_all_netdev_gids(&dev->ibdev, QHCA_PORT_NUMBER, netdev);
		dev_put(netdev);
	}
}

void qhca_gids_review_work(struct work_struct *work)
{
	struct qhca_card *card =
		container_of(work, struct qhca_card, gid_review);
	struct ib_device *device = NULL;

	/*
	 * Taking RTNL waits for the change that asked for this review to end.
	 */
	rtnl_lock();
	if (card->ib && ib_device_try_get(&card->ib->ibdev)) {
		device = &card->ib->ibdev;
		qhca_gids_remove_stale(card->ib);
	}
	rtnl_unlock();
	if (!device)
		return;

	rdma_roce_rescan_device(device);
	ib_device_put(device);
}

/*
 * Schedules a review of the GID table. It removes each entry that no longer
 * matches its interfaces, and has the RDMA core offer every address that lacks
 * a GID again.
 */
void qhca_gids_review(struct qhca_card *card)
{
	queue_work(card->wq, &card->gid_review);
}

static int qhca_stack_event(struct notifier_block *notifier,
			    unsigned long event, void *info)
{
	struct qhca_ibdev *dev =
		container_of(notifier, struct qhca_ibdev, stack_notifier);
	const struct netdev_notifier_changeupper_info *link = info;

	switch (event) {
	case NETDEV_CHANGEUPPER:
		qhca_review_for(dev, link->upper_dev);
		break;
	case NETDEV_BONDING_FAILOVER:
	case NETDEV_CHANGE:
	case NETDEV_CHANGEADDR:
	case NETDEV_CHANGELOWERSTATE:
	case NETDEV_UP:
		qhca_review_for(dev, netdev_notifier_info_to_dev(info));
		break;
	}
	return NOTIFY_DONE;
}

static bool qhca_changes_bridge_vlans(unsigned long event, const void *info)
{
	const struct switchdev_notifier_port_attr_info *attr = info;
	const struct switchdev_notifier_port_obj_info *object = info;

	switch (event) {
	case SWITCHDEV_PORT_OBJ_ADD:
	case SWITCHDEV_PORT_OBJ_DEL:
		return object->obj->id == SWITCHDEV_OBJ_ID_PORT_VLAN;
	case SWITCHDEV_PORT_ATTR_SET:
		return attr->attr->id ==
			       SWITCHDEV_ATTR_ID_BRIDGE_VLAN_FILTERING ||
		       attr->attr->id == SWITCHDEV_ATTR_ID_BRIDGE_VLAN_PROTOCOL;
	default:
		return false;
	}
}

static int qhca_bridge_event(struct notifier_block *notifier,
			     unsigned long event, void *info)
{
	struct qhca_ibdev *dev =
		container_of(notifier, struct qhca_ibdev, bridge_notifier);

	if (qhca_changes_bridge_vlans(event, info))
		qhca_review_for(dev, switchdev_notifier_info_to_dev(info));
	return NOTIFY_DONE;
}

int qhca_gids_watch(struct qhca_ibdev *dev)
{
	int err;

	dev->stack_notifier.notifier_call = qhca_stack_event;
	err = register_netdevice_notifier(&dev->stack_notifier);
	if (err)
		return err;

	dev->bridge_notifier.notifier_call = qhca_bridge_event;
	err = register_switchdev_blocking_notifier(&dev->bridge_notifier);
	if (err)
		unregister_netdevice_notifier(&dev->stack_notifier);
	return err;
}

void qhca_gids_unwatch(struct qhca_ibdev *dev)
{
	unregister_switchdev_blocking_notifier(&dev->bridge_notifier);
	unregister_netdevice_notifier(&dev->stack_notifier);
}
