/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the model learns from the commands that the card runs. */
#include "model.h"

static void note_range(Model *model, uint64_t addr, uint64_t length, bool write)
{
    *APPEND(model, model->command_ranges) = (Range){ addr, length, write };
}

static void note_list(Model *model, uint64_t addr, uint32_t count)
{
    uint64_t length = MIN(count * sizeof(uint64_t), DRV_PAGE);

    model_claim(model, addr, length, PAGE_LIST);
    note_range(model, addr, length, false);
}

/* The command may touch the ring's record before it has succeeded. */
static void note_ring(Model *model, const struct qhca_ring_desc *ring)
{
    const struct qhca_page_list *pages = &ring->pages;

    note_list(model, pages->first_block, pages->count);
    for (uint32_t i = 0; pages->count <= MAX_RING_PAGES && i < pages->count;
         i++) {
        uint64_t addr = model_list_entry(model, pages->first_block, i);
        const Page *page = model_page(model, addr);

        if (page && page->role != PAGE_FREE) {
            model_stand_down(model,
                             "the kernel lays a ring over another thing");
        } else if (page) {
            note_range(model, addr, DRV_PAGE, true);
        }
    }
}

static void note_input(Model *model, const Command *command)
{
    switch (command->desc.opcode) {
    case QHCA_CMD_CREATE_EQ:
    case QHCA_CMD_CREATE_CQ:
    case QHCA_CMD_RESIZE_CQ:
    case QHCA_CMD_RESIZE_SRQ:
        note_ring(model, &command->in.cq.ring); /* all four have it there */
        break;
    case QHCA_CMD_CREATE_SRQ:
        note_ring(model, &command->in.srq.ring);
        break;
    case QHCA_CMD_CREATE_QP:
        note_ring(model, &command->in.qp.sq);
        note_ring(model, &command->in.qp.rq);
        break;
    case QHCA_CMD_CREATE_MR:
    case QHCA_CMD_REPLACE_MR:
        note_list(model, command->in.mr.pages.first_block,
                  command->in.mr.pages.count);
        break;
    case QHCA_CMD_MAP_PAGES:
        note_list(model, command->in.map.pages_addr, command->in.map.count);
        break;
    default:
        break;
    }
}

static bool names_bystander(const Model *model, const Command *command)
{
    /* Anyone may connect to it, or try to. */
    size_t count = command->desc.opcode == QHCA_CMD_MODIFY_QP ?
                       1 :
                       G_N_ELEMENTS(command->in.words);

    for (size_t i = 0; i < count; i++) {
        uint32_t word = command->in.words[i];

        for (unsigned n = 0; word && n < model->bystander_numbers.count; n++) {
            uint32_t number = model->bystander_numbers.at[n];

            if ((word & ROCE_PSN_MASK) == number ||
                word >> QHCA_KEY_TAG_BITS == number) {
                return true;
            }
        }
    }
    return false;
}

bool model_excuse_command(Model *model)
{
    if (model->command.addr && names_bystander(model, &model->command)) {
        model_stand_down(model, "the kernel acts for the second owner");
    }
    return model->down;
}

static void end_command(Model *model, Command *command, uint32_t status)
{
    uint32_t made = model_list_entry(model, command->desc.out_addr, 0);

    if (status == (QHCA_CMD_DONE | QHCA_CMD_OK)) {
        model_apply(model, command, made);
        model_excuse_command(model);
    }
    command->addr = 0;
    model->command_ranges.count = 0;
    model->commands_done++;
}

static bool is_mailbox(const Model *model, uint64_t addr, uint64_t mailbox)
{
    return addr == mailbox || !model_ram(model, addr, 1);
}

static void begin_command(Model *model, Command *command, uint64_t addr)
{
    const Drv *drv = model->host->drv;

    *command = (Command){ addr };
    memcpy(&command->desc, model_ram(model, addr, sizeof(command->desc)),
           sizeof(command->desc));
    if (!is_mailbox(model, command->desc.in_addr, drv->in_addr) ||
        !is_mailbox(model, command->desc.out_addr, drv->out_addr)) {
        model_stand_down(model, "a mailbox lies over another thing");
    }
}

void model_command_dma(Model *model, uint64_t addr, const void *written,
                       size_t length)
{
    Command *command = &model->command;
    const struct qhca_cmd_desc *desc = &command->desc;
    uint64_t next = model->host->drv->cmdq_addr +
                    model->commands_done % DRV_CMDQ_ENTRIES * sizeof(*desc);
    uint64_t status_addr = next + offsetof(struct qhca_cmd_desc, status);
    uint32_t status;

    if (!command->addr && !written && addr == next && length == sizeof(*desc)) {
        begin_command(model, command, addr);
    } else if (command->addr && !written && addr == desc->in_addr &&
               length <= desc->in_length && !command->input_read) {
        command->input_read = true;
        memcpy(&command->in, model_ram(model, addr, length),
               MIN(length, sizeof(command->in)));
        note_input(model, command);
    } else if (command->addr && written && addr == status_addr &&
               length == sizeof(status)) {
        memcpy(&status, written, sizeof(status));
        end_command(model, command, status);
    } else if (!command->addr || !written ||
               !((addr == desc->out_addr && length <= desc->out_length) ||
                 addr + length == status_addr)) {
        fuzz_finding("entitlement",
                     "no command may %s the %zu bytes at 0x%" PRIx64 " now",
                     written ? "write" : "read", length, addr);
    }
}
