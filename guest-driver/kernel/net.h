/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The Ethernet interface, and MACsec offload. */
#ifndef QHCA_NET_H
#define QHCA_NET_H

#include <linux/netdevice.h>

#include "card.h"
#include "qhca/eth.h"
#include "qhca/macsec.h"

#define QHCA_TX_ENTRIES 256
#define QHCA_RX_ENTRIES 512

struct macsec_context;
struct macsec_secy;

struct qhca_tx_buffer {
	struct sk_buff *skb; /* set only at a frame's last descriptor */
	dma_addr_t dma;
	u16 length;
	bool is_fragment;
};

struct qhca_eth_tx {
	struct qhca_eth_tx_desc *descs;
	dma_addr_t dma;
	u32 producer;
	u32 announced; /* the producer index that the card knows */
	u32 consumer;
	struct qhca_tx_buffer buffers[QHCA_TX_ENTRIES];
};

struct qhca_eth_rx {
	struct qhca_eth_rx_desc *descs;
	dma_addr_t dma;
	u32 producer;
	u32 consumer;
	struct page_pool *pool;
	struct sk_buff *skb; /* the frame so far */
	struct qhca_stall unfinished;
	bool check_due; /* the watchdog asks for a look at that */
	bool dropping; /* the rest of this frame is to be dropped */
	struct page *pages[QHCA_RX_ENTRIES];
};

struct qhca_macsec {
	struct xarray secys; /* by index; written under RTNL, read under RCU */
	u32 next_index;
	struct work_struct pn_work;
};

struct qhca_secy {
	struct macsec_secy *secy;
	struct net_device *netdev;
	u8 sci[8];
	u32 index;
	bool up;
	bool warned_no_sa;
	struct list_head keys; /* see macsec_keys.c */
	struct rcu_head rcu;
};

struct qhca_net {
	struct qhca_card *card;
	struct net_device *netdev;
	struct napi_struct napi;
	struct work_struct link_work;
	struct work_struct filter_work;
	u32 speed_mbps;
	bool started; /* under RTNL */
	bool promiscuous; /* as the card was last told; under the address lock */
	struct qhca_eth_tx tx;
	struct qhca_eth_rx rx;
	struct qhca_macsec macsec;
	char irq_name[32];
};

static inline struct qhca_net *qhca_card_net(struct qhca_card *card)
{
	return netdev_priv(card->netdev);
}

static inline bool qhca_eth_done(const __le32 *status)
{
	if (!(le32_to_cpu(READ_ONCE(*status)) & QHCA_ETH_DONE))
		return false;

	dma_rmb();
	return true;
}

/* netdev.c */
int qhca_net_alloc(struct qhca_card *card);
void qhca_net_free(struct qhca_card *card);
int qhca_net_register(struct qhca_card *card);
void qhca_net_unregister(struct qhca_card *card);
void qhca_net_suspend(struct qhca_card *card);
int qhca_net_resume(struct qhca_card *card);
void qhca_net_link_event(struct qhca_card *card);
void qhca_net_kick(struct qhca_card *card);
void qhca_net_warn(struct qhca_net *net, const char *action, int err);

/* eth_tx.c */
int qhca_tx_alloc(struct qhca_net *net);
void qhca_tx_free(struct qhca_net *net);
netdev_tx_t qhca_tx_xmit(struct sk_buff *skb, struct net_device *netdev);
void qhca_tx_reclaim(struct qhca_net *net, int budget);

/* eth_rx.c */
int qhca_rx_alloc(struct qhca_net *net);
void qhca_rx_free(struct qhca_net *net);
int qhca_rx_poll(struct qhca_net *net, int budget);
void qhca_rx_refill(struct qhca_net *net);
void qhca_net_check_stall(struct qhca_card *card);

/* ethtool.c */
extern const struct ethtool_ops qhca_ethtool_ops;

#if IS_ENABLED(CONFIG_MACSEC)

/* macsec.c */
void qhca_macsec_init(struct qhca_net *net);
void qhca_macsec_cleanup(struct qhca_net *net);
void qhca_macsec_enable(struct qhca_net *net);
int qhca_macsec_restore(struct qhca_net *net);
int qhca_macsec_find(struct qhca_card *card, const struct net_device *netdev);
int qhca_macsec_find_listener(struct qhca_card *card, const u8 *group_mac);
int qhca_macsec_tx_secy(struct qhca_net *net, const struct sk_buff *skb);
struct net_device *qhca_macsec_rx_netdev(struct qhca_net *net, u16 index);
struct qhca_card *qhca_macsec_card(const struct macsec_context *ctx);
struct qhca_secy *qhca_macsec_secy(const struct macsec_context *ctx);
void qhca_secy_check_sa(struct qhca_secy *secy, bool has_sa);

/* macsec_sa.c */
struct qhca_macsec_path qhca_macsec_path(const struct macsec_context *ctx,
					 enum qhca_macsec_level level);
int qhca_macsec_add_txsa(struct macsec_context *ctx);
int qhca_macsec_upd_txsa(struct macsec_context *ctx);
int qhca_macsec_del_txsa(struct macsec_context *ctx);
int qhca_macsec_add_rxsa(struct macsec_context *ctx);
int qhca_macsec_upd_rxsa(struct macsec_context *ctx);
int qhca_macsec_del_rxsa(struct macsec_context *ctx);
void qhca_macsec_pn_work(struct work_struct *work);
void qhca_macsec_pn_event(struct qhca_card *card);

/* macsec_keys.c */
int qhca_keys_set_sa(struct qhca_card *card, struct qhca_secy *secy,
		     const struct qhca_cmd_set_sa *cmd);
void qhca_keys_drop(struct qhca_secy *secy,
		    const struct qhca_macsec_path *path);
void qhca_keys_save(struct qhca_card *card);
void qhca_keys_distrust(struct qhca_card *card);
void qhca_keys_forget_unsaved(struct qhca_secy *secy);
int qhca_keys_restore(struct qhca_card *card, struct qhca_secy *secy);

/* macsec_stats.c */
int qhca_macsec_dev_stats(struct macsec_context *ctx);
int qhca_macsec_tx_sc_stats(struct macsec_context *ctx);
int qhca_macsec_tx_sa_stats(struct macsec_context *ctx);
int qhca_macsec_rx_sc_stats(struct macsec_context *ctx);
int qhca_macsec_rx_sa_stats(struct macsec_context *ctx);

#else

static inline void qhca_macsec_init(struct qhca_net *net)
{
}

static inline void qhca_macsec_cleanup(struct qhca_net *net)
{
}

static inline void qhca_macsec_enable(struct qhca_net *net)
{
}

static inline int qhca_macsec_restore(struct qhca_net *net)
{
	return 0;
}

static inline void qhca_keys_save(struct qhca_card *card)
{
}

static inline void qhca_keys_distrust(struct qhca_card *card)
{
}

static inline int qhca_macsec_find(struct qhca_card *card,
				   const struct net_device *netdev)
{
	return -ENOENT;
}

static inline int qhca_macsec_find_listener(struct qhca_card *card,
					    const u8 *group_mac)
{
	return -ENOENT;
}

static inline int qhca_macsec_tx_secy(struct qhca_net *net,
				      const struct sk_buff *skb)
{
	return -ENOENT;
}

static inline struct net_device *qhca_macsec_rx_netdev(struct qhca_net *net,
						       u16 index)
{
	return NULL;
}

static inline void qhca_macsec_pn_event(struct qhca_card *card)
{
}

#endif
#endif
