/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sorting the card's DMA by what the kernel uses each page for. */
#include "decoder.h"
#include "qhca/eth.h"

#define ETH_DESC_BYTES sizeof(struct qhca_eth_tx_desc)

static void *create(Oracle *oracle, Drv *drv)
{
    Decoder *decoder = drv_own(drv, sizeof(*decoder));

    decoder->oracle = oracle;
    decoder->drv = drv;
    return decoder;
}

static void reset(void *opaque)
{
    Decoder *decoder = opaque;

    FOR_EACH(ring, decoder->rings) {
        ring->live = false;
    }
    decoder->commands_done = 0;
    decoder->command.addr = 0;
    memset(&decoder->eth, 0, sizeof(decoder->eth));
    oracle_reset(decoder->oracle);
}

/* A long command starts over. */
static void migrated(void *opaque)
{
    Decoder *decoder = opaque;

    decoder->command.addr = 0;
    oracle_end_command(decoder->oracle);
}

static bool bar_write(void *opaque, unsigned bar, uint64_t offset,
                      uint64_t value, unsigned size)
{
    Decoder *decoder = opaque;

    if (bar != QHCA_BAR_REGS || size != sizeof(uint32_t)) {
        return false;
    }
    if (!decoder->commands_done &&
        ((offset == QHCA_REG_CMDQ_ADDR_LO &&
          (uint32_t)value != (uint32_t)decoder->drv->cmdq_addr) ||
         (offset == QHCA_REG_CMDQ_ENTRIES && value != DRV_CMDQ_ENTRIES))) {
        oracle_stand_down(decoder->oracle, "the command queue moves");
    }
    return offset == QHCA_REG_RESET && value == QHCA_RESET_CARD;
}

/* A descriptor that the card reads entitles it to that descriptor's buffer. */
static void ethernet_ring_dma(Decoder *decoder, uint64_t addr, size_t length,
                              bool write)
{
    const struct qhca_cmd_start_eth *eth = &decoder->eth;
    Oracle *oracle = decoder->oracle;
    Range tx = { eth->tx_addr, eth->tx_entries * ETH_DESC_BYTES, true };
    Range rx = { eth->rx_addr, eth->rx_entries * ETH_DESC_BYTES, true };
    bool receives = range_covers(&rx, addr, length, write);
    struct qhca_eth_tx_desc desc; /* a receive descriptor starts the same way */

    if (!receives && !range_covers(&tx, addr, length, write)) {
        oracle_reject_dma(addr, length, write);
    }
    if (!write && length == sizeof(desc)) {
        memcpy(&desc, oracle_ram(oracle, addr, length), length);
        oracle_claim(oracle, desc.addr, desc.length, PAGE_DATA);
        oracle_allow(oracle, (Range){ desc.addr, desc.length, receives });
    }
}

static void judge(Decoder *decoder, uint64_t addr, const void *written,
                  size_t length)
{
    Oracle *oracle = decoder->oracle;

    switch (oracle_role(oracle, addr)) {
    case PAGE_COMMANDS:
        decoder_command_dma(decoder, addr, written, length);
        break;
    case PAGE_RING:
        decoder_ring_dma(decoder, addr, written, length);
        break;
    case PAGE_ETHERNET:
        ethernet_ring_dma(decoder, addr, length, written);
        break;
    case PAGE_BYSTANDER:
        decoder_excuse_command(decoder);
        if (!oracle->down) {
            oracle_check_dma(oracle, addr, length, written);
        }
        break;
    default:
        oracle_check_dma(oracle, addr, length, written);
        break;
    }
}

static void dma(void *opaque, uint64_t addr, const void *written, size_t length)
{
    Decoder *decoder = opaque;
    Oracle *oracle = decoder->oracle;
    const Drv *drv = decoder->drv;

    if (oracle->down || !length) {
        return;
    }
    if (!decoder->commands_done) {
        oracle_claim(oracle, drv->cmdq_addr, DRV_PAGE, PAGE_COMMANDS);
        oracle_claim(oracle, drv->in_addr, DRV_PAGE, PAGE_COMMANDS);
        oracle_claim(oracle, drv->out_addr, DRV_PAGE, PAGE_COMMANDS);
    }
    /* One DMA may cover several pages of a region: judge each alone. */
    while (length) {
        size_t part = MIN(length, RAM_PAGE - addr % RAM_PAGE);

        if (oracle_role(oracle, addr) == PAGE_RING) {
            part = length;
        }
        judge(decoder, addr, written, part);
        addr += part;
        length -= part;
        written = written ? (const uint8_t *)written + part : NULL;
    }
}

const DecoderOps native_decoder = {
    .create = create,
    .dma = dma,
    .bar_write = bar_write,
    .reset = reset,
    .migrated = migrated,
    .list_entry = decoder_list_entry,
};
