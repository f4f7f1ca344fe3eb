// SPDX-License-Identifier: GPL-2.0-or-later
/* MACsec offload: SecYs and their receive channels. All under RTNL. */
#include <linux/etherdevice.h>
#include <linux/rtnetlink.h>
#include <net/dst_metadata.h>
#include <net/macsec.h>

#include "net.h"
#include "verbs.h"

struct qhca_card *qhca_macsec_card(const struct macsec_context *ctx)
{
	struct qhca_net *net = netdev_priv(ctx->netdev);

	return net->card;
}

static struct qhca_secy *qhca_secy_by_netdev(struct qhca_net *net,
					     const struct net_device *netdev)
{
	struct qhca_secy *secy;
	unsigned long index;

	xa_for_each(&net->macsec.secys, index, secy)
		if (secy->netdev == netdev)
			return secy;
	return NULL;
}

/* NULL for mdo_dev_stop() and mdo_upd_secy() after mdo_del_secy(). */
struct qhca_secy *qhca_macsec_secy(const struct macsec_context *ctx)
{
	return qhca_secy_by_netdev(netdev_priv(ctx->netdev), ctx->secy->netdev);
}

/* The index of the SecY that the card runs for @netdev, or -ENOENT. */
int qhca_macsec_find(struct qhca_card *card, const struct net_device *netdev)
{
	struct qhca_secy *secy;

	guard(rcu)();
	secy = qhca_secy_by_netdev(qhca_card_net(card), netdev);
	return secy ? secy->index : -ENOENT;
}

static int qhca_listens_to(struct net_device *netdev,
			   struct netdev_nested_priv *group_mac)
{
	struct netdev_hw_addr *ha;
	bool listens = false;

	netif_addr_lock_bh(netdev);
	netdev_for_each_mc_addr(ha, netdev)
		listens |=
			ether_addr_equal_unaligned(ha->addr, group_mac->data);
	netif_addr_unlock_bh(netdev);
	return listens;
}

/*
 * Returns the index of the SecY whose interface, or one above it, has joined
 * the multicast group. Returns -ENOENT for none, and -EADDRINUSE for several,
 * since nothing tells which of them the QP means.
 */
int qhca_macsec_find_listener(struct qhca_card *card, const u8 *group_mac)
{
	struct netdev_nested_priv group = { .data = (void *)group_mac };
	struct qhca_secy *secy;
	unsigned long index;
	int found = -ENOENT;

	/* A bridge does not pass its groups down to its ports. */
	guard(rcu)();
	xa_for_each(&qhca_card_net(card)->macsec.secys, index, secy)
		if (qhca_listens_to(secy->netdev, &group) ||
		    netdev_walk_all_upper_dev_rcu(secy->netdev, qhca_listens_to,
						  &group))
			found = found == -ENOENT ? secy->index : -EADDRINUSE;
	return found;
}

/* The index of the SecY that the frame's metadata dst names, or -ENOENT. */
int qhca_macsec_tx_secy(struct qhca_net *net, const struct sk_buff *skb)
{
	const sci_t *sci = &skb_metadata_dst(skb)->u.macsec_info.sci;
	struct qhca_secy *secy;
	unsigned long index;

	guard(rcu)();
	xa_for_each(&net->macsec.secys, index, secy)
		if (!memcmp(secy->sci, sci, sizeof(secy->sci)))
			return secy->index;
	return -ENOENT;
}

/* Under RCU. */
struct net_device *qhca_macsec_rx_netdev(struct qhca_net *net, u16 index)
{
	struct qhca_secy *secy = xa_load(&net->macsec.secys, index);

	return secy && READ_ONCE(secy->up) ? secy->netdev : NULL;
}

/* Warns, once, when an interface that is up has no SA to send with. */
void qhca_secy_check_sa(struct qhca_secy *secy, bool has_sa)
{
	bool silent = secy->up && !has_sa;

	if (silent && !secy->warned_no_sa)
		netdev_warn(
			secy->netdev,
			"transmit SA %u is missing or off: nothing is sent, RDMA included\n",
			secy->secy->tx_sc.encoding_sa);
	secy->warned_no_sa = silent;
}

static const char *qhca_secy_obstacle(const struct macsec_secy *secy)
{
	if (secy->icv_len != QHCA_MACSEC_ICV_LENGTH)
		return "the card needs icvlen 16";
	if (!secy->protect_frames)
		return "the card needs protect on";
	if (secy->validate_frames != MACSEC_VALIDATE_STRICT)
		return "the card needs validate strict";
	return NULL;
}

static struct qhca_cmd_set_secy qhca_secy_settings(const struct qhca_secy *own)
{
	const struct macsec_secy *secy = own->secy;
	struct qhca_cmd_set_secy cmd = {
		.index = cpu_to_le16(own->index),
		.key_length = secy->key_len,
		.encoding_sa = secy->tx_sc.encoding_sa,
	};
	u16 flags = 0;

	if (own->up)
		flags |= QHCA_SECY_OPERATIONAL;
	if (secy->tx_sc.encrypt)
		flags |= QHCA_SECY_ENCRYPT;
	if (secy->xpn)
		flags |= QHCA_SECY_XPN;
	if (secy->replay_protect) {
		flags |= QHCA_SECY_REPLAY_PROTECT;
		cmd.replay_window = cpu_to_le32(secy->replay_window);
	}
	if (macsec_send_sci(secy)) {
		flags |= QHCA_SECY_SEND_SCI;
	} else {
		flags |= secy->tx_sc.end_station ? QHCA_SECY_END_STATION : 0;
		flags |= secy->tx_sc.scb ? QHCA_SECY_SCB : 0;
	}
	cmd.flags = cpu_to_le16(flags);
	memcpy(cmd.sci, own->sci, sizeof(cmd.sci));
	memcpy(cmd.mac, own->netdev->dev_addr, ETH_ALEN);
	return cmd;
}

static int qhca_secy_push(struct qhca_card *card, struct qhca_secy *secy)
{
	const struct macsec_tx_sc *tx_sc = &secy->secy->tx_sc;
	struct qhca_cmd_set_secy cmd = qhca_secy_settings(secy);
	const char *obstacle = qhca_secy_obstacle(secy->secy);
	const struct macsec_tx_sa *sa;
	int err;

	if (obstacle) {
		netdev_warn(secy->netdev, "cannot offload MACsec: %s\n",
			    obstacle);
		return -EOPNOTSUPP;
	}

	err = qhca_cmd(card, QHCA_CMD_SET_SECY, &cmd, sizeof(cmd), NULL, 0);
	if (err)
		return err;

	sa = rtnl_dereference(tx_sc->sa[tx_sc->encoding_sa]);
	qhca_secy_check_sa(secy, sa && sa->active);
	return 0;
}

static int qhca_macsec_upd_secy(struct macsec_context *ctx)
{
	struct qhca_secy *secy = qhca_macsec_secy(ctx);

	return secy ? qhca_secy_push(qhca_macsec_card(ctx), secy) : 0;
}

static int qhca_macsec_open(struct macsec_context *ctx)
{
	struct qhca_secy *secy = qhca_macsec_secy(ctx);
	int err;

	WRITE_ONCE(secy->up, true);
	err = qhca_secy_push(qhca_macsec_card(ctx), secy);
	if (err)
		WRITE_ONCE(secy->up, false);
	return err;
}

static int qhca_macsec_stop(struct macsec_context *ctx)
{
	struct qhca_secy *secy = qhca_macsec_secy(ctx);
	struct qhca_cmd_set_secy cmd;

	if (!secy)
		return 0;

	WRITE_ONCE(secy->up, false);
	cmd = qhca_secy_settings(secy);
	qhca_cmd_insist(qhca_macsec_card(ctx), QHCA_CMD_SET_SECY, &cmd,
			sizeof(cmd));
	return 0;
}

static int qhca_macsec_add_secy(struct macsec_context *ctx)
{
	struct qhca_net *net = netdev_priv(ctx->netdev);
	struct qhca_macsec *macsec = &net->macsec;
	u32 max_secys = qhca_limit(net->card, max_secys);
	struct qhca_secy *secy;
	int err;

	secy = kzalloc(sizeof(*secy), GFP_KERNEL);
	if (!secy)
		return -ENOMEM;

	INIT_LIST_HEAD(&secy->keys);
	secy->secy = ctx->secy;
	secy->netdev = ctx->secy->netdev;
	memcpy(secy->sci, &ctx->secy->sci, sizeof(secy->sci));

	/*
	 * Allocate cyclically. A frame that is still in a ring may name a
	 * deleted SecY's index, and must not be taken for a new SecY's.
	 */
	err = xa_alloc_cyclic(&macsec->secys, &secy->index, NULL,
			      XA_LIMIT(0, max_secys - 1), &macsec->next_index,
			      GFP_KERNEL);
	if (err == -EBUSY) {
		netdev_warn(
			secy->netdev,
			"cannot offload MACsec: all %u SecYs of the card are in use (max-secys)\n",
			max_secys);
		err = -ENOSPC;
	}
	if (err < 0)
		goto err_free;

	err = qhca_secy_push(net->card, secy);
	if (err)
		goto err_release_index;

	xa_store(&macsec->secys, secy->index, secy, GFP_KERNEL);
	/* Addresses that were added before the offload have no GID yet. */
	qhca_gids_review(net->card);
	return 0;

err_release_index:
	xa_release(&macsec->secys, secy->index);
err_free:
	kfree(secy);
	return err;
}

static int qhca_macsec_del_secy(struct macsec_context *ctx)
{
	struct qhca_net *net = netdev_priv(ctx->netdev);
	struct qhca_secy *secy = qhca_macsec_secy(ctx);
	struct qhca_macsec_path path = qhca_macsec_path(ctx, QHCA_MACSEC_SECY);

	qhca_keys_drop(secy, &path);
	xa_erase(&net->macsec.secys, secy->index);
	qhca_cmd_destroy(net->card, QHCA_CMD_DELETE_SECY, secy->index);
	qhca_gids_remove(net->card, secy->netdev);
	netdev_info(secy->netdev,
		    "MACsec offload has ended: RDMA on its addresses stops\n");
	kfree_rcu(secy, rcu);
	return 0;
}

static struct qhca_cmd_rx_sc qhca_rx_sc_settings(const struct qhca_secy *secy,
						 const struct macsec_rx_sc *sc)
{
	struct qhca_cmd_rx_sc cmd = {
		.secy = cpu_to_le16(secy->index),
		.active = sc->active,
	};

	memcpy(cmd.sci, &sc->sci, sizeof(cmd.sci));
	return cmd;
}

static int qhca_rx_sc_push(struct qhca_card *card, const struct qhca_secy *secy,
			   const struct macsec_rx_sc *sc)
{
	struct qhca_cmd_rx_sc cmd = qhca_rx_sc_settings(secy, sc);

	return qhca_cmd(card, QHCA_CMD_SET_RX_SC, &cmd, sizeof(cmd), NULL, 0);
}

static void qhca_rx_sc_delete(struct macsec_context *ctx)
{
	struct qhca_cmd_rx_sc cmd =
		qhca_rx_sc_settings(qhca_macsec_secy(ctx), ctx->rx_sc);

	cmd.active = 0;
	qhca_cmd_insist(qhca_macsec_card(ctx), QHCA_CMD_DELETE_RX_SC, &cmd,
			sizeof(cmd));
}

static int qhca_macsec_upd_rxsc(struct macsec_context *ctx)
{
	return qhca_rx_sc_push(qhca_macsec_card(ctx), qhca_macsec_secy(ctx),
			       ctx->rx_sc);
}

/* Whether the SCI is sent depends on the number of receive channels. */
static int qhca_macsec_add_rxsc(struct macsec_context *ctx)
{
	int err = qhca_macsec_upd_rxsc(ctx);

	if (err)
		return err;

	err = qhca_macsec_upd_secy(ctx);
	if (err)
		qhca_rx_sc_delete(ctx);
	return err;
}

static int qhca_macsec_del_rxsc(struct macsec_context *ctx)
{
	struct qhca_cmd_set_secy cmd =
		qhca_secy_settings(qhca_macsec_secy(ctx));
	struct qhca_macsec_path path = qhca_macsec_path(ctx, QHCA_MACSEC_RX_SC);

	qhca_keys_drop(qhca_macsec_secy(ctx), &path);
	qhca_rx_sc_delete(ctx);
	qhca_cmd_insist(qhca_macsec_card(ctx), QHCA_CMD_SET_SECY, &cmd,
			sizeof(cmd));
	return 0;
}

/* After a reset. Of the SAs, only those that were saved before it come back. */
int qhca_macsec_restore(struct qhca_net *net)
{
	const struct macsec_rx_sc *sc;
	struct qhca_secy *secy;
	unsigned long index;
	int err;

	xa_for_each(&net->macsec.secys, index, secy) {
		qhca_keys_forget_unsaved(secy);
		err = qhca_secy_push(net->card, secy);
		for (sc = rtnl_dereference(secy->secy->rx_sc); sc && !err;
		     sc = rtnl_dereference(sc->next))
			err = qhca_rx_sc_push(net->card, secy, sc);
		if (!err)
			err = qhca_keys_restore(net->card, secy);
		if (err)
			return err;
	}
	return 0;
}

static const struct macsec_ops qhca_macsec_ops = {
	.mdo_dev_open = qhca_macsec_open,
	.mdo_dev_stop = qhca_macsec_stop,
	.mdo_add_secy = qhca_macsec_add_secy,
	.mdo_upd_secy = qhca_macsec_upd_secy,
	.mdo_del_secy = qhca_macsec_del_secy,
	.mdo_add_rxsc = qhca_macsec_add_rxsc,
	.mdo_upd_rxsc = qhca_macsec_upd_rxsc,
	.mdo_del_rxsc = qhca_macsec_del_rxsc,
	.mdo_add_rxsa = qhca_macsec_add_rxsa,
	.mdo_upd_rxsa = qhca_macsec_upd_rxsa,
	.mdo_del_rxsa = qhca_macsec_del_rxsa,
	.mdo_add_txsa = qhca_macsec_add_txsa,
	.mdo_upd_txsa = qhca_macsec_upd_txsa,
	.mdo_del_txsa = qhca_macsec_del_txsa,
	.mdo_get_dev_stats = qhca_macsec_dev_stats,
	.mdo_get_tx_sc_stats = qhca_macsec_tx_sc_stats,
	.mdo_get_tx_sa_stats = qhca_macsec_tx_sa_stats,
	.mdo_get_rx_sc_stats = qhca_macsec_rx_sc_stats,
	.mdo_get_rx_sa_stats = qhca_macsec_rx_sa_stats,
	/*
	 * This makes Linux keep clear frames from the MACsec interface.
	 * Verified frames need no dst, since they go straight to it.
	 */
	.rx_uses_md_dst = true,
};

/* Not in vlan_features: the card cannot put a tag outside the SecTAG. */
void qhca_macsec_enable(struct qhca_net *net)
{
	net->netdev->macsec_ops = &qhca_macsec_ops;
	net->netdev->features |= NETIF_F_HW_MACSEC;
	/*
	 * Only its metadata dst marks a frame for MACsec. If the stack dropped
	 * that before transmission, the frame would leave in clear.
	 */
	netif_keep_dst(net->netdev);
}

void qhca_macsec_init(struct qhca_net *net)
{
	xa_init_flags(&net->macsec.secys, XA_FLAGS_ALLOC);
	INIT_WORK(&net->macsec.pn_work, qhca_macsec_pn_work);
}

void qhca_macsec_cleanup(struct qhca_net *net)
{
	cancel_work_sync(&net->macsec.pn_work);
	xa_destroy(&net->macsec.secys);
}
