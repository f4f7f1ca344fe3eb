/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A command's input and output. The first 16 bytes of each are in its slot,
 * and the rest in a chain of blocks.
 */
#include "face/mlx5/cmd/command.h"

#define IN_SLOT_BYTES 16
#define HEADER_BYTES 8
/* The longest input is that of the largest CQ, with its list of 4 KiB pages. */
#define MAX_INPUT_BYTES ((1 << 20) + 4096)
#define MAX_OUTPUT_BYTES 65536

static uint32_t blocks_for(uint32_t length)
{
    return (length - MIN(length, IN_SLOT_BYTES) + MLX5_CMD_DATA_BLOCK_SIZE -
            1) /
           MLX5_CMD_DATA_BLOCK_SIZE;
}

/* Room for whole blocks, so that copying need not cut the last. */
static uint8_t *new_message(uint32_t length)
{
    return g_malloc0(IN_SLOT_BYTES +
                     blocks_for(MAX(length, QHCA_MLX5_MIN_MESSAGE_BYTES)) *
                         MLX5_CMD_DATA_BLOCK_SIZE);
}

/* Follows a chain for as long as @length needs: a loop in it does no harm. */
static QhcaReason walk(QhcaCard *card, uint64_t addr, uint32_t length,
                       uint8_t *message, uint64_t *addrs)
{
    uint8_t block[MLX5_BYTES(cmd_prot_block)];

    card->command.budget -= length >> QHCA_MIN_PAGE_SHIFT;
    for (uint32_t i = 0; i < blocks_for(length); i++) {
        uint32_t done = IN_SLOT_BYTES + i * MLX5_CMD_DATA_BLOCK_SIZE;
        QhcaReason reason = qhca_dma_read(card, addr, block, sizeof(block));

        if (reason) {
            return reason;
        }
        if (MLX5_GET(cmd_prot_block, block, block_num) != i) {
            return qhca_refuse(
                card, QHCA_REASON_CMD_BAD_LENGTH,
                "%s: block %u of its %s, at 0x%" PRIx64 ", has the number %u",
                card->command.name, i, message ? "input" : "output", addr,
                MLX5_GET(cmd_prot_block, block, block_num));
        }
        if (message) {
            memcpy(message + done, block,
                   MIN(length - done, MLX5_CMD_DATA_BLOCK_SIZE));
            explicit_bzero(block, MLX5_CMD_DATA_BLOCK_SIZE);
        } else {
            addrs[i] = addr;
        }
        addr = MLX5_GET64(cmd_prot_block, block, next);
    }
    return QHCA_OK;
}

static QhcaReason check_length(QhcaCard *card, const char *which,
                               uint32_t length, uint32_t limit)
{
    if (length < HEADER_BYTES || length > limit) {
        return qhca_refuse(card, QHCA_REASON_CMD_BAD_LENGTH,
                           "%s: its %s has %u bytes, but must have %d to %u",
                           card->command.name, which, length, HEADER_BYTES,
                           limit);
    }
    return QHCA_OK;
}

QhcaReason qhca_mlx5_call_load(QhcaCard *card, const uint8_t *slot,
                               QhcaMlx5Call *call)
{
    uint32_t in_length = MLX5_GET(cmd_layout, slot, inlen);
    uint32_t out_length = MLX5_GET(cmd_layout, slot, outlen);
    QhcaReason reason = check_length(card, "input", in_length, MAX_INPUT_BYTES);

    if (!reason) {
        reason = check_length(card, "output", out_length, MAX_OUTPUT_BYTES);
    }
    if (reason) {
        return reason;
    }
    call->in_length = in_length;
    call->in = new_message(in_length);
    call->out_length = out_length;
    call->out = new_message(out_length);
    call->out_blocks = g_new(uint64_t, blocks_for(out_length));
    memcpy(call->in, MLX5_AT(cmd_layout, slot, in),
           MIN(in_length, IN_SLOT_BYTES));
    call->op_mod = MLX5_GET(nop_in, call->in, op_mod);

    reason = walk(card, MLX5_GET64(cmd_layout, slot, in_ptr), in_length,
                  call->in, NULL);
    /* Now, so that no object is made that nobody hears of. */
    return reason ? reason :
                    walk(card, MLX5_GET64(cmd_layout, slot, out_ptr),
                         out_length, NULL, call->out_blocks);
}

QhcaReason qhca_mlx5_call_store(QhcaCard *card, const QhcaMlx5Call *call)
{
    QhcaReason reason = QHCA_OK;

    for (uint32_t i = 0; !reason && i < blocks_for(call->out_length); i++) {
        reason = qhca_dma_write(card, call->out_blocks[i],
                                call->out + IN_SLOT_BYTES +
                                    i * MLX5_CMD_DATA_BLOCK_SIZE,
                                MLX5_CMD_DATA_BLOCK_SIZE);
    }
    return reason;
}

void qhca_mlx5_call_clear(QhcaMlx5Call *call)
{
    if (call->in) {
        explicit_bzero(call->in, call->in_length); /* it may hold a key */
    }
    g_free(call->in);
    g_free(call->out);
    g_free(call->out_blocks);
}
