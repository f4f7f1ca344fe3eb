// SPDX-License-Identifier: GPL-2.0-or-later
/* ethtool. */
#include <linux/ethtool.h>

#include "net.h"

static void qhca_get_drvinfo(struct net_device *netdev,
			     struct ethtool_drvinfo *info)
{
	struct qhca_net *net = netdev_priv(netdev);

	strscpy(info->driver, QHCA_NAME);
	strscpy(info->bus_info, pci_name(net->card->pdev));
	qhca_format_version(net->card, info->fw_version,
			    sizeof(info->fw_version));
}

static int qhca_get_link_ksettings(struct net_device *netdev,
				   struct ethtool_link_ksettings *settings)
{
	struct qhca_net *net = netdev_priv(netdev);

	settings->base.speed = net->speed_mbps;
	settings->base.duplex = DUPLEX_FULL;
	settings->base.port = PORT_OTHER;
	settings->base.autoneg = AUTONEG_DISABLE;
	return 0;
}

static void qhca_get_ringparam(struct net_device *netdev,
			       struct ethtool_ringparam *ring,
			       struct kernel_ethtool_ringparam *kernel_ring,
			       struct netlink_ext_ack *extack)
{
	ring->rx_max_pending = QHCA_RX_ENTRIES;
	ring->rx_pending = QHCA_RX_ENTRIES;
	ring->tx_max_pending = QHCA_TX_ENTRIES;
	ring->tx_pending = QHCA_TX_ENTRIES;
}

static int qhca_get_sset_count(struct net_device *netdev, int set)
{
	return set == ETH_SS_STATS ? qhca_num_counter_descs : -EOPNOTSUPP;
}

static void qhca_get_strings(struct net_device *netdev, u32 set, u8 *data)
{
	unsigned int i;

	if (set != ETH_SS_STATS)
		return;

	for (i = 0; i < qhca_num_counter_descs; i++)
		ethtool_puts(&data, qhca_counter_descs[i].name);
}

static void qhca_get_ethtool_stats(struct net_device *netdev,
				   struct ethtool_stats *stats, u64 *data)
{
	struct qhca_net *net = netdev_priv(netdev);
	int err = qhca_read_counters(net->card, data);

	if (err)
		qhca_net_warn(net, "read the card's counters", err);
}

const struct ethtool_ops qhca_ethtool_ops = {
	.get_drvinfo = qhca_get_drvinfo,
	.get_link = ethtool_op_get_link,
	.get_link_ksettings = qhca_get_link_ksettings,
	.get_ringparam = qhca_get_ringparam,
	.get_sset_count = qhca_get_sset_count,
	.get_strings = qhca_get_strings,
	.get_ethtool_stats = qhca_get_ethtool_stats,
	.get_ts_info = ethtool_op_get_ts_info,
};
