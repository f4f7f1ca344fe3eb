/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Running an input, and the steps that act on a card from outside. */
#include "world.h"

void patch_apply(const Patch *patch, void *bytes, size_t length)
{
    size_t at = patch->at % MAX(length, 1);
    size_t word_at = at & ~(size_t)3;
    uint8_t *data = bytes;
    uint32_t word, value;

    if (patch->how % 8 == 0 || word_at + sizeof(word) > length) {
        return;
    }
    memcpy(&word, data + word_at, sizeof(word));
    memcpy(&value, patch->value, sizeof(value));
    switch (patch->how % 8) {
    case 1:
        data[at] = patch->value[0];
        break;
    case 2:
        data[at] ^= 1U << patch->value[0] % 8;
        break;
    case 3:
        data[at] += patch->value[0] + 1;
        break;
    case 4:
        data[at] -= patch->value[0] + 1;
        break;
    default:
        value = patch->how % 8 == 5 ? value :
                patch->how % 8 == 6 ? ~value :
                                      word - value - 1;
        memcpy(data + word_at, &value, sizeof(value));
        break;
    }
    memcpy(&value, data + word_at, sizeof(value));
    NARRATE("      edited: the word at %zu is 0x%08x, not 0x%08x", word_at,
            value, word);
}

void step_access(Side *side, const AccessStep *step)
{
    static const struct {
        uint8_t bar;
        uint32_t base;
        uint32_t scale;
    } areas[] = {
        { QHCA_BAR_REGS, 0, 4 },
        { QHCA_BAR_REGS, QHCA_REG_CMDQ_ADDR_LO, 4 },
        { QHCA_BAR_REGS, QHCA_REG_ETH_TX_PRODUCER, 4 },
        { QHCA_BAR_REGS, QHCA_REG_EQ_CONSUMER(0), 4 },
        { QHCA_BAR_REGS, 0, 1 },
        { QHCA_BAR_REGS, QHCA_MSIX_TABLE_OFFSET + 16, 4 },
        { QHCA_BAR_UAR, QHCA_UAR_STRIDE, 4 },
        { QHCA_BAR_UAR, QHCA_UAR_CLOCK, 1 },
        { QHCA_BAR_DM, 0, 1 },
        { QHCA_BAR_DM, DRV_PAGE - 8, 1 },
        { QHCA_BAR_DM, 0, 256 },
    };
    unsigned bar = PICK(areas, step->target).bar;
    uint64_t offset = PICK(areas, step->target).base +
                      PICK(areas, step->target).scale * step->offset;
    unsigned size = 1U << (step->size + 2) % 4;
    Drv *drv = side->drv;
    uint32_t value;

    memcpy(&value, step->value, sizeof(value));
    if (step->read % 2) {
        NARRATE("read %u bytes at 0x%" PRIx64 " of BAR %u", size, offset, bar);
        drv->backend->bar_read(drv->opaque, bar, offset, size);
        return;
    }
    value &= size < sizeof(value) ? (1U << 8 * size) - 1 : UINT32_MAX;
    if (bar == QHCA_BAR_REGS && offset == QHCA_REG_CMDQ_PRODUCER) {
        value += drv->cmdq_producer;
    }
    NARRATE("write 0x%x in %u bytes at 0x%" PRIx64 " of BAR %u", value, size,
            offset, bar);
    drv->backend->bar_write(drv->opaque, bar, offset, value, size);
}

void step_fault(Side *side, const FaultStep *step)
{
    static const char *const kinds[] = {
        "drop",
        "duplicate",
        "corrupt",
        "delay,ms=3",
        "reorder",
        "rate,mbps=1",
        "fail-command",
        "hang-command",
        "fail-wqe",
        "rnr",
        "cq-overrun",
        "lose-interrupt",
        "flap,ms=2",
        "fatal",
        "fail-wqe,status=rem-access-err",
        "fail-command,command=create-qp",
        "lose-interrupt,vector=1",
    };
    static const char *const options[] = {
        "",
        ",nth=2",
        ",count=1",
        ",every=2",
        ",dir=rx",
        ",dir=both",
        ",probability=50%",
        ",probability=0.5",
        ",seed=0x7",
        ",opcode=ack",
        ",opcode=write",
        ",opcode=read-response",
        ",after-ms=1",
        ",every-ms=5",
        ",qp=1",
        ",cq=2",
    };
    char spec[96] = "";

    g_snprintf(spec, sizeof(spec), "%s%s%s", PICK(kinds, step->spec),
               PICK(options, step->option[0]), PICK(options, step->option[1]));
    NARRATE("add the fault %s", spec);
    patch_apply(&step->patch, spec, strlen(spec));
    side->world->rig->add_fault(side, spec);
}

void step_reset(Side *side, const SimpleStep *step)
{
    static const char *const sequels[] = { ", and start the driver", "",
                                           ", and start its command queue" };
    unsigned sequel = step->what % G_N_ELEMENTS(sequels);

    NARRATE("reset the card%s", sequels[sequel]);
    if (sequel != 1) {
        side->world->rig->calm(side);
    }
    drv_reg_write(side->drv, QHCA_REG_RESET, QHCA_RESET_CARD);
    side->drv->cmdq_producer = 0;
    if (sequel == 0) {
        drv_start(side->drv, side->index + 1);
    } else if (sequel == 2) {
        drv_start_cmdq(side->drv);
    }
}

void step_wait(Side *side, const SimpleStep *step)
{
    side->world->rig->wait(side, step);
}

void step_link(Side *side, const SimpleStep *step)
{
    side->world->rig->link(side, step);
}

void step_race(Side *side, const SimpleStep *step)
{
    side->world->rig->race(side, step);
}

void step_host(Side *side, const SimpleStep *step)
{
    side->world->rig->host(side, step);
}

static void run_step(Side *side, const Step *step)
{
    switch ((StepKind)(step->kind % NUM_STEP_KINDS)) {
#define STEP_CASE(id, name, type)       \
    case STEP_##id:                     \
        step_##name(side, &step->name); \
        break;
        STEP_KINDS(STEP_CASE)
#undef STEP_CASE
    default:
        break;
    }
}

void world_run(World *world, const FuzzTarget *target, const uint8_t *data,
               size_t size)
{
    const Step *steps = (const Step *)data;
    size_t count = MIN(size / sizeof(Step), target->max_steps);

    for (size_t i = 0; i < count; i++) {
        Side *side = &world->sides[steps[i].card % 2];

        if (!(target->step_kinds & 1U << steps[i].kind % NUM_STEP_KINDS) ||
            !world->rig->has_ram(side)) {
            continue;
        }
        if (fuzz_narrating) {
            fprintf(stderr, "%2zu. card %u: ", i + 1, side->index);
        }
        run_step(side, &steps[i]);
        if (steps[i].hurry % 2 == 0) {
            world->rig->settle(world);
        }
    }
    world->rig->settle(world);
}
