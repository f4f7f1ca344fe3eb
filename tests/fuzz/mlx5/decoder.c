/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sorting the card's DMA by what each page is for, and watching doorbells. */
#include "decoder.h"

static void *create(Oracle *oracle, Drv *drv)
{
    MlxDecoder *decoder = drv_own(drv, sizeof(*decoder));

    decoder->oracle = oracle;
    return decoder;
}

static void reset(void *opaque)
{
    MlxDecoder *decoder = opaque;

    decoder->cmdq_high = 0;
    decoder->rung_slots = 0;
    decoder->command.slot = 0;
    mlx_forget_objects(decoder, true);
}

static void note_doorbell(MlxDecoder *decoder, QueueKind kind, uint32_t number,
                          uint64_t offset, uint32_t consumer)
{
    MlxRing *ring = mlx_find_ring(decoder, kind, number);

    if (ring && ring->uar == offset / DRV_PAGE) {
        mlx_note_consumer(ring, consumer);
    }
}

static bool write_word(MlxDecoder *decoder, uint64_t offset, uint32_t word)
{
    if (offset == MLX5_OFFSET(init_seg, cmdq_addr_l_sz)) {
        decoder->cmdq_addr =
            (uint64_t)decoder->cmdq_high << 32 | word / DRV_PAGE * DRV_PAGE;
        return true;
    }
    if (offset == MLX5_OFFSET(init_seg, cmdq_addr_h)) {
        decoder->cmdq_high = word;
    } else if (offset == MLX5_OFFSET(init_seg, cmd_dbell)) {
        decoder->rung_slots |= word;
    } else if (offset % DRV_PAGE == EQ_ARM_DOORBELL ||
               offset % DRV_PAGE == EQ_UPDATE_DOORBELL) {
        note_doorbell(decoder, QUEUE_EQ, word >> 24, offset, word);
    }
    return false;
}

static bool bar_write(void *decoder, unsigned bar, uint64_t offset,
                      uint64_t value, unsigned size)
{
    uint64_t words = GUINT64_FROM_BE(value);

    if (bar == 0 && size == sizeof(uint64_t) &&
        offset % DRV_PAGE == MLX5_CQ_DOORBELL) {
        note_doorbell(decoder, QUEUE_CQ, words & QHCA_NUMBER_MASK, offset,
                      words >> 32);
    }
    return bar == 0 && size == sizeof(uint32_t) &&
           write_word(decoder, offset, words >> 32);
}

static void judge(MlxDecoder *decoder, uint64_t addr, const void *written,
                  size_t length)
{
    Oracle *oracle = decoder->oracle;

    if (oracle_role(oracle, addr) == PAGE_BYSTANDER) {
        mlx_excuse_command(decoder);
    }
    if (oracle->down) {
        return;
    }
    if (oracle_role(oracle, addr) == PAGE_RING) {
        mlx_decode_ring_dma(decoder, addr, written, length);
    } else {
        oracle_check_dma(oracle, addr, length, written);
    }
}

static void dma(void *opaque, uint64_t addr, const void *written, size_t length)
{
    MlxDecoder *decoder = opaque;

    if (decoder->oracle->down || !length ||
        mlx_decode_command_dma(decoder, addr, written, length)) {
        return;
    }
    for (size_t done = 0, part; done < length; done += part) {
        part = MIN(length - done, RAM_PAGE - (addr + done) % RAM_PAGE);
        judge(decoder, addr + done,
              written ? (const uint8_t *)written + done : NULL, part);
    }
}

/* The card may start again with an entry that it could not copy whole. */
static void dma_failed(void *opaque)
{
    MlxDecoder *decoder = opaque;

    decoder->entry.ring = NULL;
}

const DecoderOps mlx_decoder = {
    .create = create,
    .dma = dma,
    .bar_write = bar_write,
    .reset = reset,
    .dma_failed = dma_failed,
};
