// SPDX-License-Identifier: GPL-2.0-or-later
/* The Ethernet interface: its life, its addresses and its link. */
#include <linux/etherdevice.h>
#include <linux/interrupt.h>
#include <linux/rtnetlink.h>

#include "net.h"

void qhca_net_warn(struct qhca_net *net, const char *action, int err)
{
	if (qhca_halted(net->card))
		netdev_warn(net->netdev, "cannot %s: the card is stopped\n",
			    action);
	else
		netdev_warn(net->netdev, "cannot %s: %pe\n", action,
			    ERR_PTR(err));
}

static int qhca_read_port(struct qhca_net *net, struct qhca_port_attr *attr)
{
	return qhca_cmd(net->card, QHCA_CMD_QUERY_PORT, NULL, 0, attr,
			sizeof(*attr));
}

/* The card filters on one unicast address, and passes all group addresses. */
static bool qhca_needs_promiscuous(struct net_device *netdev)
{
	struct netdev_hw_addr *ha;

	netdev_for_each_uc_addr(ha, netdev)
		if (!ether_addr_equal(ha->addr, netdev->dev_addr))
			return true;
	return netdev->flags & IFF_PROMISC;
}

static struct qhca_cmd_set_port qhca_port_settings(struct qhca_net *net)
{
	struct net_device *netdev = net->netdev;
	struct qhca_cmd_set_port cmd = { .mtu = cpu_to_le16(netdev->mtu) };

	ASSERT_RTNL();
	memcpy(cmd.mac, netdev->dev_addr, ETH_ALEN);
	if (net->started)
		cmd.flags |= cpu_to_le32(QHCA_PORT_ENABLED);

	netif_addr_lock_bh(netdev);
	net->promiscuous = qhca_needs_promiscuous(netdev);
	if (net->promiscuous)
		cmd.flags |= cpu_to_le32(QHCA_PORT_PROMISCUOUS);
	netif_addr_unlock_bh(netdev);
	return cmd;
}

static int qhca_set_port(struct qhca_net *net)
{
	bool was_promiscuous = net->promiscuous;
	struct qhca_cmd_set_port cmd = qhca_port_settings(net);
	int err;

	err = qhca_cmd(net->card, QHCA_CMD_SET_PORT, &cmd, sizeof(cmd), NULL,
		       0);
	if (err) {
		/* Undo, so that the next change of addresses tries again. */
		netif_addr_lock_bh(net->netdev);
		net->promiscuous = was_promiscuous;
		netif_addr_unlock_bh(net->netdev);
	}
	return err;
}

static int qhca_enable_port(struct qhca_net *net)
{
	int err;

	net->started = true;
	err = qhca_set_port(net);
	net->started = !err;
	return err;
}

static void qhca_disable_port(struct qhca_net *net)
{
	struct qhca_cmd_set_port cmd;

	net->started = false;
	cmd = qhca_port_settings(net);
	qhca_cmd_insist(net->card, QHCA_CMD_SET_PORT, &cmd, sizeof(cmd));
}

static int qhca_update_link(struct qhca_net *net)
{
	struct qhca_port_attr attr;
	int err;

	ASSERT_RTNL();
	err = qhca_read_port(net, &attr);
	if (err)
		return err;

	net->speed_mbps = le32_to_cpu(attr.speed_mbps);
	if (net->started && attr.link_up)
		netif_carrier_on(net->netdev);
	else
		netif_carrier_off(net->netdev);
	return 0;
}

static void qhca_link_work(struct work_struct *work)
{
	struct qhca_net *net = container_of(work, struct qhca_net, link_work);
	int err;

	rtnl_lock();
	err = net->started ? qhca_update_link(net) : 0;
	if (err)
		qhca_net_warn(net, "read the link's state", err);
	rtnl_unlock();
}

void qhca_net_link_event(struct qhca_card *card)
{
	queue_work(card->wq, &qhca_card_net(card)->link_work);
}

static int qhca_napi_poll(struct napi_struct *napi, int budget)
{
	struct qhca_net *net = container_of(napi, struct qhca_net, napi);
	int done;

	qhca_tx_reclaim(net, budget);
	if (!budget)
		return 0;

	done = qhca_rx_poll(net, budget);
	qhca_rx_refill(net);
	if (done < budget && napi_complete_done(napi, done) &&
	    !qhca_halted(net->card))
		qhca_write(net->card, QHCA_REG_ETH_ARM, 1);
	return done;
}

static irqreturn_t qhca_net_interrupt(int irq, void *data)
{
	struct qhca_net *net = data;

	napi_schedule(&net->napi);
	return IRQ_HANDLED;
}

/* Polls once: that refills the receive ring and arms the interrupt. */
void qhca_net_kick(struct qhca_card *card)
{
	local_bh_disable();
	napi_schedule(&qhca_card_net(card)->napi);
	local_bh_enable();
}

static int qhca_start_rings(struct qhca_net *net)
{
	struct qhca_cmd_start_eth cmd = {
		.tx_entries = cpu_to_le32(QHCA_TX_ENTRIES),
		.rx_entries = cpu_to_le32(QHCA_RX_ENTRIES),
	};
	int err;

	err = qhca_tx_alloc(net);
	if (err)
		return err;

	err = qhca_rx_alloc(net);
	if (err)
		goto err_free_tx;

	cmd.tx_addr = cpu_to_le64(net->tx.dma);
	cmd.rx_addr = cpu_to_le64(net->rx.dma);
	err = qhca_cmd(net->card, QHCA_CMD_START_ETH, &cmd, sizeof(cmd), NULL,
		       0);
	if (err)
		goto err_free_rx;

	napi_enable(&net->napi);
	qhca_net_kick(net->card);
	return 0;

err_free_rx:
	qhca_rx_free(net);
err_free_tx:
	qhca_tx_free(net);
	return err;
}

static void qhca_stop_rings(struct qhca_net *net)
{
	napi_disable(&net->napi);
	netif_tx_disable(net->netdev);
	qhca_cmd_insist(net->card, QHCA_CMD_STOP_ETH, NULL, 0);
	qhca_rx_free(net);
	qhca_tx_free(net);
}

static int qhca_net_stop(struct net_device *netdev)
{
	struct qhca_net *net = netdev_priv(netdev);

	if (!net->started)
		return 0;

	netif_carrier_off(netdev);
	qhca_disable_port(net);
	qhca_stop_rings(net);
	return 0;
}

static int qhca_net_open(struct net_device *netdev)
{
	struct qhca_net *net = netdev_priv(netdev);
	int err;

	err = qhca_start_rings(net);
	if (err)
		return err;

	err = qhca_enable_port(net);
	if (err) {
		qhca_stop_rings(net);
		return err;
	}

	err = qhca_update_link(net);
	if (err) {
		qhca_net_stop(netdev);
		return err;
	}
	netif_start_queue(netdev);
	return 0;
}

static void qhca_filter_work(struct work_struct *work)
{
	struct qhca_net *net = container_of(work, struct qhca_net, filter_work);
	int err;

	rtnl_lock();
	err = net->started ? qhca_set_port(net) : 0;
	if (err)
		qhca_net_warn(net, "set the receive filter", err);
	rtnl_unlock();
}

/* Runs under the address lock and cannot sleep, so a work sends the command. */
static void qhca_net_set_rx_mode(struct net_device *netdev)
{
	struct qhca_net *net = netdev_priv(netdev);

	if (net->promiscuous != qhca_needs_promiscuous(netdev))
		queue_work(net->card->wq, &net->filter_work);
}

static int qhca_net_set_mac(struct net_device *netdev, void *data)
{
	const struct sockaddr *addr = data;
	u8 old[ETH_ALEN];
	int err;

	err = eth_prepare_mac_addr_change(netdev, data);
	if (err)
		return err;

	memcpy(old, netdev->dev_addr, ETH_ALEN);
	eth_hw_addr_set(netdev, (const u8 *)addr->sa_data);
	err = qhca_set_port(netdev_priv(netdev));
	if (err)
		eth_hw_addr_set(netdev, old);
	return err;
}

static int qhca_net_change_mtu(struct net_device *netdev, int mtu)
{
	unsigned int old = netdev->mtu;
	int err;

	WRITE_ONCE(netdev->mtu, mtu);
	err = qhca_set_port(netdev_priv(netdev));
	if (err)
		WRITE_ONCE(netdev->mtu, old);
	return err;
}

static const struct net_device_ops qhca_netdev_ops = {
	.ndo_open = qhca_net_open,
	.ndo_stop = qhca_net_stop,
	.ndo_start_xmit = qhca_tx_xmit,
	.ndo_set_rx_mode = qhca_net_set_rx_mode,
	.ndo_set_mac_address = qhca_net_set_mac,
	.ndo_validate_addr = eth_validate_addr,
	.ndo_change_mtu = qhca_net_change_mtu,
};

/* Before a reset or sleep. The interface keeps its state, and its addresses. */
void qhca_net_suspend(struct qhca_card *card)
{
	rtnl_lock();
	netif_device_detach(card->netdev);
	qhca_net_stop(card->netdev);
	rtnl_unlock();
}

int qhca_net_resume(struct qhca_card *card)
{
	struct net_device *netdev = card->netdev;
	int err;

	rtnl_lock();
	err = qhca_macsec_restore(netdev_priv(netdev));
	if (!err && netif_running(netdev))
		err = qhca_net_open(netdev);
	if (!err)
		netif_device_attach(netdev);
	rtnl_unlock();
	return err;
}

int qhca_net_register(struct qhca_card *card)
{
	struct net_device *netdev = card->netdev;
	struct qhca_net *net = netdev_priv(netdev);
	struct qhca_port_attr attr;
	int err;

	err = qhca_read_port(net, &attr);
	if (err)
		return err;

	net->speed_mbps = le32_to_cpu(attr.speed_mbps);
	if (is_valid_ether_addr(attr.permanent_mac))
		eth_hw_addr_set(netdev, attr.permanent_mac);
	else
		eth_hw_addr_random(netdev);

	netdev->netdev_ops = &qhca_netdev_ops;
	netdev->ethtool_ops = &qhca_ethtool_ops;
	netdev->pcpu_stat_type = NETDEV_PCPU_STAT_TSTATS;
	netdev->priv_flags |= IFF_UNICAST_FLT | IFF_LIVE_ADDR_CHANGE;
	netdev->max_mtu = qhca_limit(card, max_mtu);
	netdev->mtu = min(netdev->mtu, netdev->max_mtu);

	netdev->hw_features = NETIF_F_SG;
	if (qhca_has(card, CHECKSUM))
		netdev->hw_features |= NETIF_F_HW_CSUM | NETIF_F_RXCSUM;
	netdev->features = netdev->hw_features | NETIF_F_HIGHDMA;
	netdev->vlan_features = netdev->features;
	if (qhca_has(card, MACSEC))
		qhca_macsec_enable(net);

	netif_carrier_off(netdev);
	return register_netdev(netdev);
}

void qhca_net_unregister(struct qhca_card *card)
{
	unregister_netdev(card->netdev);
}

/*
 * Call before the card can raise any event, and free the interface only after
 * it no longer can.
 */
int qhca_net_alloc(struct qhca_card *card)
{
	struct net_device *netdev;
	struct qhca_net *net;
	int err;

	netdev = alloc_etherdev(sizeof(*net));
	if (!netdev)
		return -ENOMEM;

	SET_NETDEV_DEV(netdev, &card->pdev->dev);
	net = netdev_priv(netdev);
	net->card = card;
	net->netdev = netdev;
	INIT_WORK(&net->link_work, qhca_link_work);
	INIT_WORK(&net->filter_work, qhca_filter_work);
	netif_napi_add(netdev, &net->napi, qhca_napi_poll);
	qhca_macsec_init(net);

	snprintf(net->irq_name, sizeof(net->irq_name), QHCA_NAME "-eth@%s",
		 pci_name(card->pdev));
	err = request_irq(pci_irq_vector(card->pdev, QHCA_VECTOR_ETH),
			  qhca_net_interrupt, 0, net->irq_name, net);
	if (err) {
		free_netdev(netdev);
		return err;
	}
	card->netdev = netdev;
	return 0;
}

void qhca_net_free(struct qhca_card *card)
{
	struct qhca_net *net = qhca_card_net(card);

	free_irq(pci_irq_vector(card->pdev, QHCA_VECTOR_ETH), net);
	cancel_work_sync(&net->link_work);
	cancel_work_sync(&net->filter_work);
	qhca_macsec_cleanup(net);
	free_netdev(card->netdev);
}
