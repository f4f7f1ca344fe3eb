// SPDX-License-Identifier: GPL-2.0-or-later
/* The Ethernet receive ring. */
#include <linux/etherdevice.h>
#include <linux/if_vlan.h>
#include <linux/sizes.h>
#include <net/page_pool/helpers.h>

#include "net.h"

#define QHCA_RX_RING_BYTES (QHCA_RX_ENTRIES * sizeof(struct qhca_eth_rx_desc))
#define QHCA_RX_BUFFER_BYTES SZ_4K
#define QHCA_RX_COPY_BYTES 256 /* the headers, or the whole of a small frame */
#define QHCA_RX_MAX_FRAME_BYTES (QHCA_ETH_MAX_MTU + VLAN_ETH_HLEN + VLAN_HLEN)

/* If memory is short, the watchdog's next poll tries again. */
void qhca_rx_refill(struct qhca_net *net)
{
	struct qhca_eth_rx *rx = &net->rx;
	u32 first = rx->producer;

	while (rx->producer - rx->consumer < QHCA_RX_ENTRIES) {
		struct page *page = page_pool_dev_alloc_pages(rx->pool);
		u32 slot = rx->producer % QHCA_RX_ENTRIES;

		if (!page)
			break;

		rx->pages[slot] = page;
		rx->descs[slot] = (struct qhca_eth_rx_desc){
			.addr = cpu_to_le64(page_pool_get_dma_addr(page)),
			.capacity = cpu_to_le16(QHCA_RX_BUFFER_BYTES),
		};
		rx->producer++;
	}
	if (rx->producer != first && !qhca_halted(net->card))
		qhca_write(net->card, QHCA_REG_ETH_RX_PRODUCER, rx->producer);
}

/* Adds a buffer to the frame. Returns true if the skb now owns the page. */
static bool qhca_rx_append(struct qhca_net *net, struct page *page,
			   unsigned int length)
{
	struct qhca_eth_rx *rx = &net->rx;
	unsigned int copied = 0;

	page_pool_dma_sync_for_cpu(rx->pool, page, 0, length);
	if (!rx->skb) {
		rx->skb = napi_alloc_skb(&net->napi, QHCA_RX_COPY_BYTES);
		if (!rx->skb)
			return false;

		skb_mark_for_recycle(rx->skb);
		copied = length;
		if (length > QHCA_RX_COPY_BYTES)
			copied = eth_get_headlen(net->netdev,
						 page_address(page),
						 QHCA_RX_COPY_BYTES);
		skb_put_data(rx->skb, page_address(page), copied);
	}

	if (copied == length)
		page_pool_recycle_direct(rx->pool, page);
	else if (skb_shinfo(rx->skb)->nr_frags < MAX_SKB_FRAGS)
		skb_add_rx_frag(rx->skb, skb_shinfo(rx->skb)->nr_frags, page,
				copied, length - copied, PAGE_SIZE);
	else
		return false;
	return true;
}

/*
 * The card has named the SecY, so the frame goes straight to its interface.
 * Sent through the port, it could be taken by a VLAN of the port that has the
 * same id, or by another SecY that has the same peer.
 */
static void qhca_rx_deliver_protected(struct qhca_net *net, struct sk_buff *skb,
				      u16 secy)
{
	struct net_device *netdev;

	rcu_read_lock();
	netdev = qhca_macsec_rx_netdev(net, secy);
	if (netdev) {
		skb->protocol = eth_type_trans(skb, netdev);
		netif_receive_skb(skb);
	} else {
		dev_core_stats_rx_dropped_inc(net->netdev);
		kfree_skb(skb);
	}
	rcu_read_unlock();
}

static void qhca_rx_finish(struct qhca_net *net,
			   const struct qhca_eth_rx_desc *desc)
{
	struct net_device *netdev = net->netdev;
	u16 flags = le16_to_cpu(desc->flags);
	struct sk_buff *skb = net->rx.skb;

	net->rx.skb = NULL;
	if (net->rx.dropping) {
		net->rx.dropping = false;
		dev_core_stats_rx_dropped_inc(netdev);
		kfree_skb(skb);
		return;
	}

	dev_sw_netstats_rx_add(netdev, skb->len);
	if ((flags & QHCA_ETH_CHECKSUM) && (netdev->features & NETIF_F_RXCSUM))
		skb->ip_summed = CHECKSUM_UNNECESSARY;

	if (flags & QHCA_ETH_MACSEC) {
		qhca_rx_deliver_protected(net, skb, le16_to_cpu(desc->secy));
		return;
	}
	skb->protocol = eth_type_trans(skb, netdev);
	napi_gro_receive(&net->napi, skb);
}

/* A wrong length costs only its frame, which the protocols above expect. */
static bool qhca_rx_length_fits(struct qhca_net *net, unsigned int length)
{
	unsigned int before = net->rx.skb ? net->rx.skb->len : 0;

	if (length <= QHCA_RX_BUFFER_BYTES && before + length >= ETH_HLEN &&
	    before + length <= QHCA_RX_MAX_FRAME_BYTES)
		return true;

	atomic64_inc(&net->card->counters[QHCA_BAD_DESCRIPTORS]);
	return false;
}

/* Has the next poll look for a descriptor that blocks those behind it. */
void qhca_net_check_stall(struct qhca_card *card)
{
	WRITE_ONCE(qhca_card_net(card)->rx.check_due, true);
}

static void qhca_rx_check_stall(struct qhca_net *net)
{
	struct qhca_eth_rx *rx = &net->rx;
	struct qhca_eth_rx_desc *desc =
		&rx->descs[rx->consumer % QHCA_RX_ENTRIES];
	bool stuck = rx->consumer != rx->producer && READ_ONCE(desc->length) &&
		     !qhca_eth_done(&desc->status);

	WRITE_ONCE(rx->check_due, false);
	if (qhca_stall_note(&rx->unfinished, stuck, rx->consumer) >=
	    QHCA_STALL_CHECKS)
		qhca_caught_lying(
			net->card, QHCA_BAD_DESCRIPTORS,
			"a receive descriptor is filled but not done");
}

int qhca_rx_poll(struct qhca_net *net, int budget)
{
	struct qhca_eth_rx *rx = &net->rx;
	int frames = 0;

	while (frames < budget && rx->consumer != rx->producer) {
		u32 slot = rx->consumer % QHCA_RX_ENTRIES;
		struct qhca_eth_rx_desc desc;
		u16 length;

		if (!qhca_eth_done(&rx->descs[slot].status))
			break;

		/* Read only a copy, which the card cannot change. */
		desc = rx->descs[slot];
		barrier();
		rx->consumer++;
		length = le16_to_cpu(desc.length);
		if (rx->dropping ||
		    (le32_to_cpu(desc.status) & QHCA_ETH_REASON_MASK) ||
		    !qhca_rx_length_fits(net, length) ||
		    !qhca_rx_append(net, rx->pages[slot], length)) {
			page_pool_recycle_direct(rx->pool, rx->pages[slot]);
			rx->dropping = true;
		}

		if (le16_to_cpu(desc.flags) & QHCA_ETH_LAST) {
			qhca_rx_finish(net, &desc);
			frames++;
		}
	}
	if (unlikely(READ_ONCE(rx->check_due)))
		qhca_rx_check_stall(net);
	return frames;
}

int qhca_rx_alloc(struct qhca_net *net)
{
	struct device *dev = &net->card->pdev->dev;
	const struct page_pool_params params = {
		.flags = PP_FLAG_DMA_MAP | PP_FLAG_DMA_SYNC_DEV,
		.pool_size = QHCA_RX_ENTRIES,
		.nid = dev_to_node(dev),
		.dev = dev,
		.netdev = net->netdev,
		.dma_dir = DMA_FROM_DEVICE,
		.max_len = QHCA_RX_BUFFER_BYTES,
	};
	struct qhca_eth_rx *rx = &net->rx;

	memset(rx, 0, sizeof(*rx));
	rx->pool = page_pool_create(&params);
	if (IS_ERR(rx->pool))
		return PTR_ERR(rx->pool);

	rx->descs = dma_alloc_coherent(dev, QHCA_RX_RING_BYTES, &rx->dma,
				       GFP_KERNEL);
	if (!rx->descs) {
		page_pool_destroy(rx->pool);
		return -ENOMEM;
	}
	return 0;
}

void qhca_rx_free(struct qhca_net *net)
{
	struct qhca_eth_rx *rx = &net->rx;

	kfree_skb(rx->skb);
	for (; rx->consumer != rx->producer; rx->consumer++)
		page_pool_put_full_page(
			rx->pool, rx->pages[rx->consumer % QHCA_RX_ENTRIES],
			false);
	page_pool_destroy(rx->pool);
	dma_free_coherent(&net->card->pdev->dev, QHCA_RX_RING_BYTES, rx->descs,
			  rx->dma);
}
