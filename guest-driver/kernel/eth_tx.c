// SPDX-License-Identifier: GPL-2.0-or-later
/* The Ethernet transmit ring. */
#include <net/dst_metadata.h>
#include <net/netdev_queues.h>

#include "net.h"

#define QHCA_TX_RING_BYTES (QHCA_TX_ENTRIES * sizeof(struct qhca_eth_tx_desc))
#define QHCA_TX_WAKE_ROOM (2 * QHCA_ETH_MAX_FRAGMENTS)

static u32 qhca_tx_room(const struct qhca_eth_tx *tx)
{
	return QHCA_TX_ENTRIES -
	       (READ_ONCE(tx->producer) - READ_ONCE(tx->consumer));
}

static void qhca_tx_unmap(struct qhca_net *net, u32 index)
{
	struct qhca_tx_buffer *buf = &net->tx.buffers[index % QHCA_TX_ENTRIES];
	struct device *dev = &net->card->pdev->dev;

	if (buf->is_fragment)
		dma_unmap_page(dev, buf->dma, buf->length, DMA_TO_DEVICE);
	else
		dma_unmap_single(dev, buf->dma, buf->length, DMA_TO_DEVICE);
}

/* Piece 0 is the linear part, and the others are the fragments. */
static int qhca_tx_map(struct qhca_net *net, struct sk_buff *skb,
		       unsigned int piece, struct qhca_tx_buffer *buf)
{
	struct device *dev = &net->card->pdev->dev;

	buf->skb = NULL;
	buf->is_fragment = piece;
	if (piece) {
		const skb_frag_t *frag = &skb_shinfo(skb)->frags[piece - 1];

		buf->length = skb_frag_size(frag);
		buf->dma = skb_frag_dma_map(dev, frag, 0, buf->length,
					    DMA_TO_DEVICE);
	} else {
		buf->length = skb_headlen(skb);
		buf->dma = dma_map_single(dev, skb->data, buf->length,
					  DMA_TO_DEVICE);
	}
	return dma_mapping_error(dev, buf->dma);
}

/* Fills in what only a frame's first descriptor holds. */
static int qhca_tx_offloads(struct qhca_net *net, struct sk_buff *skb,
			    struct qhca_eth_tx_desc *desc)
{
	const struct metadata_dst *md = skb_metadata_dst(skb);

	if (md && md->type == METADATA_MACSEC) {
		int secy = qhca_macsec_tx_secy(net, skb);

		if (secy < 0)
			return secy;
		desc->flags |= cpu_to_le16(QHCA_ETH_MACSEC);
		desc->secy = cpu_to_le16(secy);
	}
	if (skb->ip_summed == CHECKSUM_PARTIAL) {
		desc->flags |= cpu_to_le16(QHCA_ETH_CHECKSUM);
		desc->checksum_start =
			cpu_to_le16(skb_checksum_start_offset(skb));
		desc->checksum_offset = cpu_to_le16(skb->csum_offset);
	}
	return 0;
}

static int qhca_tx_post(struct qhca_net *net, struct sk_buff *skb)
{
	struct qhca_eth_tx_desc desc = {};
	struct qhca_eth_tx *tx = &net->tx;
	unsigned int pieces, i;

	if (skb_shinfo(skb)->nr_frags >= QHCA_ETH_MAX_FRAGMENTS &&
	    skb_linearize(skb))
		return -ENOMEM;
	if (qhca_tx_offloads(net, skb, &desc))
		return -ENOENT;

	pieces = 1 + skb_shinfo(skb)->nr_frags;
	for (i = 0; i < pieces; i++) {
		u32 slot = (tx->producer + i) % QHCA_TX_ENTRIES;
		struct qhca_tx_buffer *buf = &tx->buffers[slot];

		if (qhca_tx_map(net, skb, i, buf))
			goto err_unmap;

		desc.addr = cpu_to_le64(buf->dma);
		desc.length = cpu_to_le16(buf->length);
		if (i == pieces - 1) {
			desc.flags |= cpu_to_le16(QHCA_ETH_LAST);
			buf->skb = skb;
		}
		tx->descs[slot] = desc;
		memset(&desc, 0, sizeof(desc));
	}

	skb_tx_timestamp(skb);
	netdev_sent_queue(net->netdev, skb->len);
	/* Pairs with qhca_tx_reclaim(), which reads the slots before this. */
	smp_store_release(&tx->producer, tx->producer + pieces);
	return 0;

err_unmap:
	while (i--)
		qhca_tx_unmap(net, tx->producer + i);
	return -ENOMEM;
}

static void qhca_tx_announce(struct qhca_net *net)
{
	struct qhca_eth_tx *tx = &net->tx;

	if (tx->announced == tx->producer || qhca_halted(net->card))
		return;

	tx->announced = tx->producer;
	qhca_write(net->card, QHCA_REG_ETH_TX_PRODUCER, tx->producer);
}

netdev_tx_t qhca_tx_xmit(struct sk_buff *skb, struct net_device *netdev)
{
	struct netdev_queue *queue = netdev_get_tx_queue(netdev, 0);
	struct qhca_net *net = netdev_priv(netdev);

	if (qhca_halted(net->card) || qhca_tx_post(net, skb)) {
		dev_core_stats_tx_dropped_inc(netdev);
		dev_kfree_skb_any(skb);
	}

	netif_txq_maybe_stop(queue, qhca_tx_room(&net->tx),
			     QHCA_ETH_MAX_FRAGMENTS, QHCA_TX_WAKE_ROOM);
	if (!netdev_xmit_more() || netif_xmit_stopped(queue))
		qhca_tx_announce(net);
	return NETDEV_TX_OK;
}

void qhca_tx_reclaim(struct qhca_net *net, int budget)
{
	struct qhca_eth_tx *tx = &net->tx;
	/* Pairs with qhca_tx_post(). */
	u32 producer = smp_load_acquire(&tx->producer);
	unsigned int packets = 0, bytes = 0;
	u32 index;

	for (index = tx->consumer; index != producer; index++) {
		u32 slot = index % QHCA_TX_ENTRIES;
		struct sk_buff *skb = tx->buffers[slot].skb;

		if (!qhca_eth_done(&tx->descs[slot].status))
			break;

		qhca_tx_unmap(net, index);
		if (!skb)
			continue;

		if (le32_to_cpu(tx->descs[slot].status) & QHCA_ETH_REASON_MASK)
			dev_core_stats_tx_dropped_inc(net->netdev);
		else
			dev_sw_netstats_tx_add(net->netdev, 1, skb->len);
		packets++;
		bytes += skb->len;
		napi_consume_skb(skb, budget);
	}

	/* Finish reading the slots before the sender may reuse them. */
	smp_store_release(&tx->consumer, index);
	__netif_txq_completed_wake(netdev_get_tx_queue(net->netdev, 0), packets,
				   bytes, qhca_tx_room(tx), QHCA_TX_WAKE_ROOM,
				   !netif_device_present(net->netdev));
}

int qhca_tx_alloc(struct qhca_net *net)
{
	struct qhca_eth_tx *tx = &net->tx;

	tx->producer = 0;
	tx->announced = 0;
	tx->consumer = 0;
	tx->descs = dma_alloc_coherent(&net->card->pdev->dev,
				       QHCA_TX_RING_BYTES, &tx->dma,
				       GFP_KERNEL);
	return tx->descs ? 0 : -ENOMEM;
}

void qhca_tx_free(struct qhca_net *net)
{
	struct qhca_eth_tx *tx = &net->tx;

	for (; tx->consumer != tx->producer; tx->consumer++) {
		qhca_tx_unmap(net, tx->consumer);
		kfree_skb(tx->buffers[tx->consumer % QHCA_TX_ENTRIES].skb);
	}
	netdev_reset_queue(net->netdev);
	dma_free_coherent(&net->card->pdev->dev, QHCA_TX_RING_BYTES, tx->descs,
			  tx->dma);
}
