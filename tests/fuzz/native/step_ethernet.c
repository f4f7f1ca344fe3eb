/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A kernel sends frames and posts buffers through the Ethernet function. */
#include "../../unit/wire.h"
#include "native.h"

#define ETH_DESC_BYTES sizeof(struct qhca_eth_tx_desc)

static Frame *ethernet_content(Side *side, const EthernetStep *step)
{
    size_t length = MIN(choose_length(step->length, DRV_PORT_MTU), 5000);
    RocePacket packet = world_packet(side, side->peer, step->content / 4 % 8);

    if (step->content % 4 == 0) {
        return frame_between(side->index + 1, side->peer->index + 1,
                             MAX(length, ETH_HEADER));
    }
    packet.opcode = ROCE_UD | ROCE_SEND_ONLY;
    packet.source_port = ETHERNET_SOURCE_PORT;
    packet.dest_qpn = SIDE_PICK(side->peer, QP, QP_UD)->number;
    packet.qkey = DRV_QKEY;
    packet.length = length;
    packet.sgid[15] ^= step->content % 4 == 2 ? 0x10 : 0;
    packet.dgid[15] ^= step->content % 4 == 3 ? 0x10 : 0;
    return frame_from_packet(packet);
}

static void post_descriptor(Side *side, const EthernetStep *step, bool receive,
                            struct qhca_eth_tx_desc desc)
{
    Eth *eth = side->eth;
    uint32_t *producer = receive ? &eth->rx_producer : &eth->tx_producer;
    uint64_t ring = receive ? eth->rx_addr : eth->tx_addr;

    desc.addr = side_address(side, step->address, desc.addr);
    patch_apply(&step->patch, &desc, sizeof(desc));
    drv_mem_write(side->drv, ring + *producer % ETH_ENTRIES * ETH_DESC_BYTES,
                  &desc, sizeof(desc));
    drv_reg_write(side->drv,
                  receive ? QHCA_REG_ETH_RX_PRODUCER : QHCA_REG_ETH_TX_PRODUCER,
                  ++*producer);
}

static void transmit(Side *side, const EthernetStep *step, unsigned fragments)
{
    g_autoptr(Frame) frame = ethernet_content(side, step);
    struct qhca_eth_tx_desc desc = {
        .addr = side_store(side, frame->data, frame->len),
        .secy = step->flags / 8 % 4,
        .checksum_start = ETH_HEADER + 20,
        .checksum_offset = step->flags / 32 * 6,
    };
    size_t left = frame->len;

    NARRATE("send an Ethernet frame of kind %u, %u bytes in %u fragments, "
            "flags 0x%x",
            step->content % 4, frame->len, fragments,
            (step->flags ^ QHCA_ETH_LAST) % 8);
    for (; fragments; fragments--) {
        desc.length = left / fragments;
        desc.flags = (step->flags ^ QHCA_ETH_LAST) % 8 &
                     ~(fragments > 1 ? QHCA_ETH_LAST : 0);
        post_descriptor(side, step, false, desc);
        desc.addr += desc.length;
        left -= desc.length;
    }
}

void native_ethernet(Side *side, const EthernetStep *step)
{
    unsigned count = 1 + step->fragments % (QHCA_ETH_MAX_FRAGMENTS + 4);
    /* A receive descriptor starts as one for transmission does. */
    struct qhca_eth_tx_desc buffer = {
        side->eth->buffers, MIN(choose_length(step->length, ETH_BUFFER), 4096)
    };

    if (step->action % 2 == 0) {
        transmit(side, step, count);
        return;
    }
    NARRATE("post %u Ethernet buffers of %u bytes, and arm", count,
            buffer.length);
    while (count--) {
        post_descriptor(side, step, true, buffer);
    }
    drv_reg_write(side->drv, QHCA_REG_ETH_ARM, 1);
}
