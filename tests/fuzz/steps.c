/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Running an input, and the steps that act on a card from outside. */
#include "face.h"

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

static void give_fault(Side *side, const char *spec)
{
    side->drv->takes_false_replies |= g_str_has_prefix(spec, "corrupt-reply");
    side->world->rig->add_fault(side, spec);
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
    give_fault(side, spec);
}

void step_lie(Side *side, const LieStep *step)
{
    static const char *const kinds[] = {
        "corrupt-cqe",    "repeat-cqe",         "repeat-cqe,ms=3",
        "delay-cqe,ms=3", "reorder-cqe",        "corrupt-event",
        "repeat-event",   "repeat-event,ms=3",  "delay-event,ms=3",
        "corrupt-reply",  "corrupt-descriptor",
    };
    static const char *const choices[] = {
        "", ",nth=1", ",nth=2", ",every=2", ",probability=50%", ",qp=1",
    };
    static const char *const changes[] = { "", "bytes", "mask", "value" };
    const char *kind = PICK(kinds, step->spec);
    char place[48] = "";
    char spec[96];

    if (g_str_has_prefix(kind, "corrupt") && step->place % 4) {
        g_snprintf(place, sizeof(place), ",offset=%u,%s=%u", step->offset,
                   PICK(changes, step->place), step->value);
    }
    g_snprintf(spec, sizeof(spec), "%s%s%s", kind, PICK(choices, step->choice),
               place);
    NARRATE("add the fault %s", spec);
    give_fault(side, spec);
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

void step_migrate(Side *side, const SimpleStep *step)
{
    side->world->rig->migrate(side, step);
}

uint32_t face_step_kinds(const FuzzFace *face)
{
#define STEP_BIT(id, name, type) | (face->steps.name ? KIND(id) : 0)
    return 0 STEP_KINDS(STEP_BIT);
#undef STEP_BIT
}

static void run_step(Side *side, const Step *step)
{
    const StepOps *steps = &side->world->face->steps;

    switch (step_kind(step)) {
#define STEP_CASE(id, name, type)       \
    case STEP_##id:                     \
        steps->name(side, &step->name); \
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

        if (!(target->step_kinds & 1U << step_kind(&steps[i])) ||
            !world->rig->has_ram(side)) {
            continue;
        }
        if (fuzz_narrating) {
            fprintf(stderr, "%2zu. card %u: ", i + 1, side->index);
        }
        run_step(side, &steps[i]);
        world->steps_run++;
        if (steps[i].hurry % 2 == 0) {
            world->rig->settle(world);
        }
    }
    world->rig->settle(world);
}
