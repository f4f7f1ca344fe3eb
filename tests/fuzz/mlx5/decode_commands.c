/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Following the command queue, and the chains of each command's mailboxes. */
#include "decoder.h"

#define SLOT_BYTES MLX5_BYTES(cmd_layout)
#define BLOCK_BYTES MLX5_BYTES(cmd_prot_block)
#define IN_SLOT_BYTES 16
#define NUM_SLOTS 32

static MlxChain chain_of(uint64_t first, uint32_t length)
{
    uint64_t rest = length - MIN(length, IN_SLOT_BYTES);

    return (MlxChain){ first, (rest + MLX5_CMD_DATA_BLOCK_SIZE - 1) /
                                  MLX5_CMD_DATA_BLOCK_SIZE };
}

static void begin_command(MlxDecoder *decoder, uint64_t addr)
{
    const uint8_t *slot = oracle_ram(decoder->oracle, addr, SLOT_BYTES);
    uint32_t bit = 1U << (addr - decoder->cmdq_addr) / SLOT_BYTES;
    MlxCommand *command = &decoder->command;

    if (!(decoder->rung_slots & bit)) {
        fuzz_finding("one fetch", "command slot %d is read with no doorbell",
                     g_bit_nth_lsf(bit, -1));
    }
    decoder->rung_slots &= ~bit;
    if (decoder->disabled) {
        mlx_forget_objects(decoder, true);
    }
    oracle_claim(decoder->oracle, addr, SLOT_BYTES, PAGE_COMMANDS);
    mlx_forget_foreseen(decoder);
    memset(command, 0, sizeof(*command));
    if (!(MLX5_GET(cmd_layout, slot, status_own) & 1) ||
        MLX5_GET(cmd_layout, slot, type) != MLX5_PCI_CMD_XPORT) {
        return;
    }
    command->slot = addr;
    command->in_length = MLX5_GET(cmd_layout, slot, inlen);
    command->input =
        chain_of(MLX5_GET64(cmd_layout, slot, in_ptr), command->in_length);
    command->output = chain_of(MLX5_GET64(cmd_layout, slot, out_ptr),
                               MLX5_GET(cmd_layout, slot, outlen));
    memcpy(command->in, MLX5_AT(cmd_layout, slot, in),
           MIN(command->in_length, IN_SLOT_BYTES));
}

/* Gives the block. One with a wrong number must end the whole command. */
static const uint8_t *follow(MlxDecoder *decoder, MlxChain *chain)
{
    const uint8_t *block =
        oracle_ram(decoder->oracle, chain->next, BLOCK_BYTES);

    oracle_claim(decoder->oracle, chain->next, BLOCK_BYTES, PAGE_COMMANDS);
    chain->next = MLX5_GET64(cmd_prot_block, block, next);
    chain->left--;
    if (MLX5_GET(cmd_prot_block, block, block_num) != chain->count++) {
        decoder->command.input.left = 0;
        decoder->command.output.left = 0;
    }
    return block;
}

static void read_input(MlxDecoder *decoder, MlxCommand *command)
{
    size_t done =
        IN_SLOT_BYTES + (size_t)command->input.count * MLX5_CMD_DATA_BLOCK_SIZE;
    size_t kept = MIN(command->in_length, sizeof(command->in));
    const uint8_t *block = follow(decoder, &command->input);

    if (done < kept) {
        memcpy(command->in + done, block,
               MIN(kept - done, MLX5_CMD_DATA_BLOCK_SIZE));
    }
    if (!command->input.left) {
        mlx_foresee_command(decoder, command);
    }
}

static bool read_mailbox(MlxDecoder *decoder, MlxCommand *command,
                         uint64_t addr)
{
    if (command->input.left && addr == command->input.next) {
        read_input(decoder, command);
    } else if (command->output.left && addr == command->output.next) {
        *APPEND(decoder->oracle, command->out_blocks) = addr;
        follow(decoder, &command->output);
    } else {
        return false;
    }
    return true;
}

static void end_command(MlxDecoder *decoder, MlxCommand *command)
{
    if (MLX5_GET(nop_out, command->out, status) == MLX5_CMD_STAT_OK) {
        mlx_apply_command(decoder, command);
        mlx_excuse_command(decoder);
    }
    command->slot = 0;
    mlx_forget_foreseen(decoder);
}

static bool write_result(MlxDecoder *decoder, MlxCommand *command,
                         uint64_t addr, const void *written, size_t length)
{
    if (addr == command->slot + MLX5_OFFSET(cmd_layout, out) &&
        length == sizeof(command->out)) {
        memcpy(command->out, written, length);
        return true;
    }
    if (addr == command->slot + MLX5_OFFSET(cmd_layout, status_own) &&
        length == 1) {
        end_command(decoder, command);
        return true;
    }
    FOR_EACH(block, command->out_blocks) {
        if (addr == *block && length <= MLX5_CMD_DATA_BLOCK_SIZE) {
            return true;
        }
    }
    return false;
}

bool mlx_decode_command_dma(MlxDecoder *decoder, uint64_t addr,
                            const void *written, size_t length)
{
    MlxCommand *command = &decoder->command;

    if (!written && length == SLOT_BYTES && addr % SLOT_BYTES == 0 &&
        (addr - decoder->cmdq_addr) / SLOT_BYTES < NUM_SLOTS &&
        (decoder->rung_slots ||
         oracle_role(decoder->oracle, addr) == PAGE_COMMANDS)) {
        begin_command(decoder, addr);
        return true;
    }
    if (!command->slot) {
        return false;
    }
    return written ?
               write_result(decoder, command, addr, written, length) :
               length == BLOCK_BYTES && read_mailbox(decoder, command, addr);
}

static bool names_bystander(const Oracle *oracle, const MlxCommand *command)
{
    size_t length = MIN(command->in_length, sizeof(command->in));
    /* Any QP may take the bystander as its peer. */
    const uint8_t *peer = MLX5_AT(rst2init_qp_in, command->in, qpc) +
                          MLX5_OFFSET(qpc, remote_qpn) / 4 * 4;
    bool connects =
        MLX5_GET(nop_in, command->in, opcode) == MLX5_CMD_OP_INIT2RTR_QP;

    for (const uint8_t *at = command->in + 8; at < command->in + length;
         at += 4) {
        uint32_t number = qhca_get_be32(at) & QHCA_NUMBER_MASK;

        if (number && !(connects && at == peer) &&
            oracle_is_bystander_number(oracle, number)) {
            return true;
        }
    }
    return false;
}

void mlx_excuse_command(MlxDecoder *decoder)
{
    if (decoder->command.slot &&
        names_bystander(decoder->oracle, &decoder->command)) {
        oracle_stand_down(decoder->oracle,
                          "the kernel acts for the second owner");
    }
}
