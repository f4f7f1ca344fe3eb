/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Following the command queue, and judging the card's DMA for each command. */
#include "decoder.h"
#include "roce.h"

static void note_list(Decoder *decoder, uint64_t addr, uint32_t count)
{
    uint64_t length = MIN(count * sizeof(uint64_t), DRV_PAGE);

    oracle_claim(decoder->oracle, addr, length, PAGE_LIST);
    oracle_allow_for_command(decoder->oracle, (Range){ addr, length, false });
}

/* Each full block ends with the address of the next. */
static void note_chain(Decoder *decoder, const struct qhca_page_list *pages)
{
    Oracle *oracle = decoder->oracle;
    uint64_t block = pages->first_block;
    uint32_t left = pages->count;

    note_list(decoder, block, left);
    while (left > QHCA_PAGES_PER_BLOCK && oracle_ram(oracle, block, DRV_PAGE) &&
           !oracle->down) {
        block = decoder_list_entry(oracle, block, QHCA_PAGES_PER_BLOCK);
        left -= QHCA_PAGES_PER_BLOCK;
        note_list(decoder, block, left);
    }
}

/* The command may touch the ring's record before it has succeeded. */
static void note_ring(Decoder *decoder, const struct qhca_ring_desc *ring)
{
    const struct qhca_page_list *pages = &ring->pages;

    note_chain(decoder, pages);
    for (uint32_t i = 0; pages->count <= MAX_RING_PAGES && i < pages->count;
         i++) {
        uint64_t addr =
            decoder_list_entry(decoder->oracle, pages->first_block, i);

        if (!oracle_ram(decoder->oracle, addr, 1)) {
            continue;
        }
        if (oracle_role(decoder->oracle, addr) != PAGE_FREE) {
            oracle_stand_down(decoder->oracle,
                              "the kernel lays a ring over another thing");
        } else {
            oracle_allow_for_command(decoder->oracle,
                                     (Range){ addr, DRV_PAGE, true });
        }
    }
}

static void note_input(Decoder *decoder, const Command *command)
{
    switch (command->desc.opcode) {
    case QHCA_CMD_CREATE_EQ:
    case QHCA_CMD_CREATE_CQ:
    case QHCA_CMD_RESIZE_CQ:
    case QHCA_CMD_RESIZE_SRQ:
        /* All four inputs have their ring at the same offset. */
        note_ring(decoder, &command->in.cq.ring);
        break;
    case QHCA_CMD_CREATE_SRQ:
        note_ring(decoder, &command->in.srq.ring);
        break;
    case QHCA_CMD_CREATE_QP:
        note_ring(decoder, &command->in.qp.sq);
        note_ring(decoder, &command->in.qp.rq);
        break;
    case QHCA_CMD_CREATE_MR:
    case QHCA_CMD_REPLACE_MR:
        note_chain(decoder, &command->in.mr.pages);
        break;
    case QHCA_CMD_MAP_PAGES:
        note_list(decoder, command->in.map.pages_addr, command->in.map.count);
        break;
    default:
        break;
    }
}

/* Whether the input holds a number or a key of the bystander. */
static bool names_bystander(const Decoder *decoder, const Command *command)
{
    /* Any QP may take the bystander as its peer, so only qpn counts. */
    size_t count = command->desc.opcode == QHCA_CMD_MODIFY_QP ?
                       1 :
                       G_N_ELEMENTS(command->in.words);

    for (size_t i = 0; i < count; i++) {
        uint32_t word = command->in.words[i];

        if (word && (oracle_is_bystander_number(decoder->oracle,
                                                word & ROCE_PSN_MASK) ||
                     oracle_is_bystander_number(decoder->oracle,
                                                word >> QHCA_KEY_TAG_BITS))) {
            return true;
        }
    }
    return false;
}

void decoder_excuse_command(Decoder *decoder)
{
    if (decoder->command.addr && names_bystander(decoder, &decoder->command)) {
        oracle_stand_down(decoder->oracle,
                          "the kernel acts for the second owner");
    }
}

static void end_command(Decoder *decoder, Command *command, uint32_t status)
{
    uint32_t made =
        decoder_list_entry(decoder->oracle, command->desc.out_addr, 0);

    if (status == (QHCA_CMD_DONE | QHCA_CMD_OK)) {
        decoder_apply(decoder, command, made);
        decoder_excuse_command(decoder);
    }
    command->addr = 0;
    oracle_end_command(decoder->oracle);
    decoder->commands_done++;
}

static bool is_mailbox(const Decoder *decoder, uint64_t addr, uint64_t mailbox)
{
    return addr == mailbox || !oracle_ram(decoder->oracle, addr, 1);
}

static void begin_command(Decoder *decoder, Command *command, uint64_t addr)
{
    const Drv *drv = decoder->drv;

    *command = (Command){ addr };
    memcpy(&command->desc,
           oracle_ram(decoder->oracle, addr, sizeof(command->desc)),
           sizeof(command->desc));
    if (!is_mailbox(decoder, command->desc.in_addr, drv->in_addr) ||
        !is_mailbox(decoder, command->desc.out_addr, drv->out_addr)) {
        oracle_stand_down(decoder->oracle, "a mailbox lies over another thing");
    }
}

void decoder_command_dma(Decoder *decoder, uint64_t addr, const void *written,
                         size_t length)
{
    Command *command = &decoder->command;
    const struct qhca_cmd_desc *desc = &command->desc;
    uint64_t next = decoder->drv->cmdq_addr +
                    decoder->commands_done % DRV_CMDQ_ENTRIES * sizeof(*desc);
    uint64_t status_addr = next + offsetof(struct qhca_cmd_desc, status);
    uint32_t status;

    if (!command->addr && !written && addr == next && length == sizeof(*desc)) {
        begin_command(decoder, command, addr);
    } else if (command->addr && !written && addr == desc->in_addr &&
               length <= desc->in_length && !command->input_read) {
        command->input_read = true;
        memcpy(&command->in, oracle_ram(decoder->oracle, addr, length),
               MIN(length, sizeof(command->in)));
        note_input(decoder, command);
    } else if (command->addr && written && addr == status_addr &&
               length == sizeof(status)) {
        memcpy(&status, written, sizeof(status));
        end_command(decoder, command, status);
    } else if (!command->addr || !written ||
               !((addr == desc->out_addr && length <= desc->out_length) ||
                 addr + length == status_addr)) {
        fuzz_finding("entitlement",
                     "no command may %s the %zu bytes at 0x%" PRIx64 " now",
                     written ? "write" : "read", length, addr);
    }
}
