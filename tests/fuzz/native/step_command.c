/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Running commands, as a kernel with bugs would. */
#include "draft.h"

/* Of each input, so that one whose length was edited ends in zeroes. */
#define WRITTEN_BYTES 128

static const char *const command_names[] = {
#define COMMAND(opcode, id) [opcode] = #id,
    QHCA_COMMANDS(COMMAND)
#undef COMMAND
};

/* A later command must not shift these, or stored inputs would change. */
unsigned command_of_choice(uint8_t choice)
{
    unsigned to_pass = choice % NUM_COMMAND_CHOICES;
    unsigned opcode = 0;

    while (!command_names[opcode] || opcode == QHCA_CMD_MODERATE_CQ ||
           to_pass--) {
        opcode++;
    }
    return opcode;
}

void draft_input(Draft *draft, const void *input, size_t length)
{
    memcpy(draft->input, input, length);
    draft->length = length;
}

void draft_makes(Draft *draft, unsigned kind, Object made)
{
    draft->makes = true;
    draft->kind = kind;
    draft->made = made;
}

struct qhca_cmd_desc side_descriptor(Side *side, unsigned opcode,
                                     size_t in_length)
{
    return (struct qhca_cmd_desc){
        .opcode = opcode,
        .port = QHCA_PORT_NUMBER,
        .in_addr = side->drv->in_addr,
        .out_addr = side->drv->out_addr,
        .in_length = in_length,
        .out_length = QHCA_CMD_MAX_LENGTH,
    };
}

static bool submit(Side *side, struct qhca_cmd_desc desc, uint32_t *made)
{
    Drv *drv = side->drv;
    uint64_t addr =
        drv->cmdq_addr + drv->cmdq_producer % DRV_CMDQ_ENTRIES * sizeof(desc);

    drv_mem_write(drv, addr, &desc, sizeof(desc));
    drv_reg_write(drv, QHCA_REG_CMDQ_PRODUCER, ++drv->cmdq_producer);
    drv_mem_read(drv, addr, &desc, sizeof(desc));
    if (made) {
        drv_mem_read(drv, drv->out_addr, made, sizeof(*made));
    }
    return desc.status == (QHCA_CMD_DONE | QHCA_CMD_OK);
}

bool side_command(Side *side, struct qhca_cmd_desc desc, const void *input,
                  uint32_t *made)
{
    drv_mem_write(side->drv, side->drv->in_addr, input, desc.in_length);
    return submit(side, desc, made);
}

static void record_success(Draft *draft, uint32_t number)
{
    Object *made = &draft->made;

    if (draft->resized) {
        *draft->resized = draft->ring;
    }
    if (!draft->makes) {
        return;
    }
    made->number = number;
    if (draft->kind == QHCA_OBJECT_QP || draft->kind == POOL_SQ ||
        draft->kind == POOL_RQ) {
        made->qp->number = number;
    } else if (draft->kind == QHCA_OBJECT_CQ) {
        made->cq->number = number;
    } else if (draft->kind == QHCA_OBJECT_SRQ) {
        made->srq->number = number;
    } else if (draft->kind == QHCA_OBJECT_PD) {
        made->pd->number = number;
    }
    side_add(draft->side, draft->kind, *made);
}

static void narrate_input(const Draft *draft)
{
    fprintf(stderr, "      input:");
    for (size_t at = 0; at < draft->length; at += sizeof(uint32_t)) {
        uint32_t word;

        memcpy(&word, draft->input + at, sizeof(word));
        fprintf(stderr, " %x", word);
    }
    fputc('\n', stderr);
}

void native_command(Side *side, const CommandStep *step)
{
    Draft draft = { side, command_of_choice(step->command), step->object,
                    step->choice, step->variant % NUM_VARIANTS };
    struct qhca_cmd_desc desc;
    uint32_t number;

    if (raw_command_opcode(step->raw)) {
        draft.opcode = raw_command_opcode(step->raw);
    } else if (draft.variant == VARIANT_MODERATE_CQ) {
        draft.opcode = QHCA_CMD_MODERATE_CQ;
    }
    NARRATE("command %s", command_names[draft.opcode]);
    if (raw_command_opcode(step->raw)) {
        draft_raw_command(&draft);
    } else if (!draft_object_command(&draft)) {
        draft_port_command(&draft);
    }
    desc = side_descriptor(side, draft.opcode, draft.length);
    patch_apply(&step->input[0], draft.input, draft.length);
    patch_apply(&step->input[1], draft.input, draft.length);
    if (fuzz_narrating) {
        narrate_input(&draft);
    }
    if (step->descriptor.how % 8) {
        NARRATE("      in the descriptor:");
    }
    patch_apply(&step->descriptor, &desc,
                offsetof(struct qhca_cmd_desc, reason));
    drv_mem_write(side->drv, side->drv->in_addr, draft.input,
                  MAX(draft.length, WRITTEN_BYTES));
    if (submit(side, desc, &number) && desc.opcode == draft.opcode) {
        record_success(&draft, number);
    }
}
