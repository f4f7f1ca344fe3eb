/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Running commands, as a kernel with bugs would. */
#include "draft.h"

#define FORMS_IN_A_LIST 32
#define NUM_SLOTS 32
#define PLAIN_OUTPUT_BYTES 528 /* one block */

static const MlxForm *const lists[] = { mlx_card_forms, mlx_queue_forms,
                                        mlx_qp_forms, mlx_ethernet_forms };

G_STATIC_ASSERT(G_N_ELEMENTS(lists) * FORMS_IN_A_LIST == NUM_MAILBOX_CHOICES);

/* Places without a form are for a command that the card does not carry out. */
static const MlxForm unknown = { MLX5_CMD_OP_CREATE_DCT };

static const MlxForm *form_of(uint8_t choice)
{
    const MlxForm *form = PICK(lists, choice / FORMS_IN_A_LIST);

    for (unsigned i = 0; form->opcode && i < choice % FORMS_IN_A_LIST; i++) {
        form++;
    }
    return form->opcode ? form : &unknown;
}

uint8_t mlx_command_choice(unsigned opcode, unsigned nth)
{
    unsigned choice = 0;

    while (form_of(choice)->opcode != opcode || nth--) {
        choice++;
        g_assert_cmpuint(choice, <, NUM_MAILBOX_CHOICES);
    }
    return choice;
}

static const char *name_of(unsigned opcode)
{
    switch (opcode) {
#define NAME_CASE(name, number) \
    case number:                \
        return #name;
        MLX5_COMMANDS(NAME_CASE)
#undef NAME_CASE
    default:
        return "with no name";
    }
}

MlxCmd *mlx_draft_cmd(const MlxDraft *draft, size_t in_length,
                      size_t out_length)
{
    return mlx_cmd_for(draft->drv, draft->opcode,
                       draft->object ? draft->object->number : 0, in_length,
                       out_length);
}

void mlx_lengthen(MlxCmd *cmd, size_t zeroes)
{
    cmd->in = memcpy(drv_own(cmd->drv, cmd->in_length + zeroes), cmd->in,
                     cmd->in_length);
    cmd->in_length += zeroes;
}

void mlx_misplace(const MlxDraft *draft, MlxCmd *cmd, size_t in_offset,
                  uint8_t choice)
{
    uint8_t *page = cmd->in + in_offset;

    if (in_offset + sizeof(uint64_t) <= cmd->in_length) {
        qhca_put_be64(page,
                      side_address(draft->side, choice, qhca_get_be64(page)));
    }
}

static uint32_t edited_value(Side *side, const FieldEdit *edit, uint32_t old,
                             unsigned bits)
{
    unsigned pool = edit->value[0] % NUM_POOLS;

    switch (edit->how % 8) {
    case 0:
        return old ^ 1U << edit->value[0] % bits;
    case 1:
        return edit->value[1] << 8 | edit->value[0];
    case 2:
        return ~(uint32_t)edit->value[0];
    case 3:
        return old + edit->value[0] + 1;
    case 4:
        return old - edit->value[0] - 1;
    case 5:
        return old * 2;
    case 6:
        return 1U << (bits - 1);
    default:
        return side->pools[pool].count ?
                   side_pick(side, pool, edit->value[1])->number :
                   0;
    }
}

static void edit_field(Side *side, const MlxField *fields,
                       const FieldEdit *edit, MlxCmd *cmd)
{
    const MlxField *field;
    unsigned count = 0;
    uint32_t old;

    while (fields && fields[count].name) {
        count++;
    }
    if (!count || !edit->field) {
        return;
    }
    field = &fields[(edit->field - 1) % count];
    if (field->at / 32 >= cmd->in_length / sizeof(old)) {
        return;
    }
    old = qhca_mlx5_get(cmd->in, field->at, field->bits);
    qhca_mlx5_set(cmd->in, field->at, field->bits,
                  edited_value(side, edit, old, field->bits));
    NARRATE("      %s is 0x%x, not 0x%x", field->name,
            qhca_mlx5_get(cmd->in, field->at, field->bits), old);
}

static void edit_memory(Drv *drv, uint64_t addr, size_t length,
                        const Patch *patch)
{
    uint8_t bytes[MLX5_BYTES(cmd_layout)];

    if (patch->how % 8) {
        NARRATE("      in the %zu bytes at 0x%" PRIx64 ":", length, addr);
        drv_mem_read(drv, addr, bytes, length);
        patch_apply(patch, bytes, length);
        drv_mem_write(drv, addr, bytes, length);
    }
}

static void put_field(Drv *drv, uint64_t addr, uint64_t value, size_t bytes)
{
    uint64_t big = GUINT64_TO_BE(value);

    NARRATE("      the field at 0x%" PRIx64 " is 0x%" PRIx64, addr, value);
    drv_mem_write(drv, addr, (uint8_t *)&big + sizeof(big) - bytes, bytes);
}

#define PUT(cmd, base, layout, field, value)                          \
    put_field((cmd)->drv, (base) + MLX5_OFFSET(layout, field), value, \
              MLX5_##layout##_##field##_BITS / 8)

static void spoil_chain(Side *side, const MailboxStep *step, const MlxCmd *cmd)
{
    const size_t trailer = MLX5_OFFSET(cmd_prot_block, next);
    Chain chain = step->chain % NUM_CHAINS;
    uint64_t blocks =
        chain == CHAIN_EDIT_OUTPUT ? cmd->out_blocks : cmd->in_blocks;
    uint8_t choice = step->damage.at + 1;

    if (chain == CHAIN_EDIT_SLOT) {
        edit_memory(cmd->drv, cmd->slot, MLX5_BYTES(cmd_layout), &step->damage);
    } else if (chain <= CHAIN_EDIT_OUTPUT && blocks) {
        edit_memory(cmd->drv, blocks + trailer,
                    MLX5_BYTES(cmd_prot_block) - trailer, &step->damage);
    } else if (chain == CHAIN_STRAY_INPUT) {
        PUT(cmd, cmd->slot, cmd_layout, in_ptr,
            side_address(side, choice, blocks));
    } else if (chain == CHAIN_STRAY_OUTPUT) {
        PUT(cmd, cmd->slot, cmd_layout, out_ptr,
            side_address(side, choice, blocks));
    } else if (chain == CHAIN_INPUT_LENGTH) {
        PUT(cmd, cmd->slot, cmd_layout, inlen,
            choose_length(choice, cmd->in_length - 1));
    } else if (chain == CHAIN_OUTPUT_LENGTH) {
        PUT(cmd, cmd->slot, cmd_layout, outlen,
            choose_length(choice, cmd->out_length - 1));
    } else if (chain == CHAIN_LOOP && blocks) {
        PUT(cmd, blocks, cmd_prot_block, next, blocks);
        PUT(cmd, cmd->slot, cmd_layout, inlen, 1U << (9 + choice % 16));
    }
}

/* Also rings for the commands that were only staged. It trusts nothing. */
static bool ring_and_collect(Side *side, MlxCmd *cmd, unsigned slot)
{
    uint8_t bytes[MLX5_BYTES(cmd_layout)], eqe[MLX_ENTRY_BYTES];

    mlx_cmd_ring(side->drv, side->mlx->staged_slots | 1U << slot);
    side->mlx->staged_slots = 0;
    mlx_poll_event(side->drv->mlx->commands, eqe);
    drv_mem_read(side->drv, cmd->slot, bytes, sizeof(bytes));
    memcpy(cmd->out, MLX5_AT(cmd_layout, bytes, out), MLX5_BYTES(nop_out));
    return !MLX5_GET(cmd_layout, bytes, status_own) &&
           MLX5_GET(nop_out, cmd->out, status) == MLX5_CMD_STAT_OK;
}

bool mlx_try(Side *side, MlxCmd *cmd)
{
    mlx_cmd_stage(cmd, 0);
    return ring_and_collect(side, cmd, 0);
}

static void record_success(MlxDraft *draft, unsigned pool, const MlxCmd *cmd)
{
    uint32_t number = MLX5_GET(alloc_pd_out, cmd->out, pd);
    Object *made = &draft->made;

    if (pool == QHCA_OBJECT_MR) {
        number =
            number << QHCA_KEY_TAG_BITS |
            MLX5_GET(mkc,
                     MLX5_AT(create_mkey_in, cmd->in, memory_key_mkey_entry),
                     mkey_7_0);
    } else if (pool == QHCA_OBJECT_QP || pool == POOL_SQ || pool == POOL_RQ) {
        made->qp->number = number;
    } else if (pool == QHCA_OBJECT_CQ) {
        made->cq->number = number;
    } else if (pool == QHCA_OBJECT_PD) {
        made->pd->number = number;
    } else if (pool == QHCA_OBJECT_SRQ) {
        made->srq->number = number;
    } else if (pool == POOL_EQ) {
        ((MlxEq *)made->other)->number = number;
    }
    made->number = number;
    side_add(draft->side, pool, *made);
}

static MlxCmd *make_command(MlxDraft *draft, const MlxForm *form,
                            const MailboxStep *step)
{
    MlxCmd *cmd = form->draft ? form->draft(draft) :
                                mlx_draft_cmd(draft, 0, PLAIN_OUTPUT_BYTES);
    /* An edit reaches 256 bytes, so its other bits choose which. */
    size_t part = step->input.how / 8 % 4 * 256 % cmd->in_length;

    edit_field(draft->side, form->fields, &step->edit[0], cmd);
    edit_field(draft->side, form->fields, &step->edit[1], cmd);
    patch_apply(&step->input, cmd->in + part, cmd->in_length - part);
    if (step->chain % NUM_CHAINS == CHAIN_LONG_INPUT) {
        mlx_lengthen(cmd, (size_t)(1 + step->damage.at % 32) *
                              MLX5_CMD_DATA_BLOCK_SIZE);
        NARRATE("      with %u bytes of input", cmd->in_length);
    }
    return cmd;
}

static void run_form(Side *side, const MlxForm *form, const MailboxStep *step)
{
    MlxDraft draft = { side,
                       side->drv,
                       &side->mlx->nic,
                       form->opcode,
                       form->takes ?
                           side_pick(side, form->takes - 1, step->object) :
                           NULL,
                       step->choice };
    unsigned slot = step->slot % NUM_SLOTS;
    MlxCmd *cmd;

    NARRATE("command %s in slot %u, with object 0x%x", name_of(form->opcode),
            slot, draft.object ? draft.object->number : 0);
    cmd = make_command(&draft, form, step);
    mlx_cmd_stage(cmd, slot);
    spoil_chain(side, step, cmd);
    if (step->slot / NUM_SLOTS == 1) {
        NARRATE("      which waits for the next one's doorbell");
        side->mlx->staged_slots |= 1U << slot;
    } else if (ring_and_collect(side, cmd, slot)) {
        if (draft.resized) {
            *draft.resized = draft.ring;
        }
        if (form->makes) {
            record_success(&draft, form->makes - 1, cmd);
        }
    }
}

void mlx_step_mailbox(Side *side, const MailboxStep *step)
{
    run_form(side, form_of(step->command), step);
}

void mlx_step_macsec_mailbox(Side *side, const MailboxStep *step)
{
    unsigned place = step->command % FORMS_IN_A_LIST;

    run_form(side,
             place < NUM_MACSEC_COMMANDS ? &mlx_macsec_forms[place] : &unknown,
             step);
}
