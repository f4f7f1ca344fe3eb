/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Mutation that knows where steps and their fields begin and end. */
#include "steps.h"

typedef struct Mutation {
    const FuzzTarget *target;
    Step *steps;
    size_t count;
    size_t room;
    uint64_t random;
} Mutation;

static const size_t field_bytes[] = {
#define FIELD_BYTES(id, name, type) sizeof(type),
    STEP_KINDS(FIELD_BYTES)
#undef FIELD_BYTES
        [NUM_STEP_KINDS] = sizeof(((Step *)NULL)->fields),
};

/* Steps of earlier inputs, to cross them with this one. */
static Step donors[256];

static unsigned below(Mutation *m, size_t limit)
{
    m->random = m->random * UINT64_C(6364136223846793005) + 1;
    return (m->random >> 33) % limit;
}

static void change_field(Mutation *m, Step *step)
{
    size_t size = field_bytes[step_kind(step)];
    /* The first fields choose the object and the operation. */
    uint8_t *field = &step->fields[below(m, below(m, 3) ? size : MIN(size, 4))];

    switch (below(m, 8)) {
    case 0:
        *field = 0;
        break;
    case 1:
        *field ^= 1U << below(m, 8);
        break;
    case 2:
    case 3:
        *field = below(m, 256);
        break;
    default:
        *field = below(m, 16);
        break;
    }
}

/* An edit takes several bytes, and no coverage rewards the first of them. */
static void make_edit(Mutation *m, Step *step)
{
    Patch *const patches[NUM_STEP_KINDS + 1][2] = {
        [STEP_SEND] = { &step->send.patch },
        [STEP_RECEIVE] = { &step->receive.patch },
        [STEP_COMMAND] = { &step->command.input[0], &step->command.descriptor },
        [STEP_PACKET] = { &step->packet.patch[0], &step->packet.patch[1] },
        [STEP_ETHERNET] = { &step->ethernet.patch },
        [STEP_FAULT] = { &step->fault.patch },
        [STEP_FRAME] = { &step->frame.wqe, &step->frame.frame },
        [STEP_UMR] = { &step->umr.patch },
        [STEP_MAILBOX] = { &step->mailbox.input, &step->mailbox.damage },
        [STEP_MACSEC] = { &step->macsec.wqe },
        [STEP_MACSEC_MAILBOX] = { &step->macsec_mailbox.input },
    };
    Patch *const *own = patches[step_kind(step)];
    uint8_t value = below(m, below(m, 2) ? 4 : 256);

    if (step_kind(step) == STEP_MAILBOX && below(m, 4)) {
        step->mailbox.edit[below(m, 2)] =
            (FieldEdit){ below(m, 256), below(m, 8), { value } };
    } else if (own[0]) {
        *own[own[1] && below(m, 2)] =
            (Patch){ below(m, 256), below(m, 256), { value } };
    } else {
        change_field(m, step);
    }
}

/* Makes two steps be about the same key, QP or place. */
static void share_field(Mutation *m, Step *to, const Step *from)
{
    for (unsigned tries = 0; tries < 2 * sizeof(to->fields); tries++) {
        size_t at = below(m, sizeof(to->fields));

        if (from->fields[at] && from->fields[at] != to->fields[at]) {
            to->fields[at] = from->fields[at];
            return;
        }
    }
    change_field(m, to);
}

static Step new_step(Mutation *m)
{
    Step step = { .card = below(m, 4) == 0, .hurry = below(m, 4) == 0 };

    do {
        step.kind = below(m, NUM_STEP_KINDS);
    } while (!(m->target->step_kinds & 1U << step.kind));
    step.later_kind = LATER_KIND(step.kind);
    for (unsigned changes = below(m, 6); changes; changes--) {
        change_field(m, &step);
    }
    return step;
}

static void remove_step(Mutation *m, size_t at)
{
    m->count--;
    memmove(&m->steps[at], &m->steps[at + 1], (m->count - at) * sizeof(Step));
}

static void insert_step(Mutation *m, Step step)
{
    size_t at;

    if (m->count == m->room) {
        remove_step(m, below(m, m->count));
    }
    at = below(m, m->count + 1);
    memmove(&m->steps[at + 1], &m->steps[at], (m->count - at) * sizeof(Step));
    m->steps[at] = step;
    m->count++;
}

static void mutate_once(Mutation *m)
{
    size_t at = below(m, m->count);
    Step *step = &m->steps[at];
    Step *donor = &donors[below(m, G_N_ELEMENTS(donors))];

    switch (below(m, 18)) {
    case 0:
        insert_step(m, new_step(m));
        break;
    case 1:
        insert_step(m, *step);
        break;
    case 2:
    case 3:
        insert_step(m, *donor);
        break;
    case 4:
    case 5:
        if (m->count > 1) {
            remove_step(m, at);
        }
        break;
    case 6:
        *(below(m, 2) ? &step->card : &step->hurry) ^= 1;
        break;
    case 7:
    case 8:
        share_field(m, step, &m->steps[below(m, m->count)]);
        break;
    case 9:
        at = field_bytes[step_kind(step)];
        fuzz_mutate_bytes(step->fields, at, at);
        break;
    case 10:
    case 11:
        make_edit(m, step);
        break;
    default:
        change_field(m, step);
        break;
    }
}

size_t steps_mutate(const FuzzTarget *target, uint8_t *data, size_t size,
                    size_t max_size, unsigned seed)
{
    Mutation m = { target, (Step *)data, size / sizeof(Step),
                   MIN(max_size / sizeof(Step), target->max_steps), seed };

    if (!m.room) {
        return 0;
    }
    m.count = MIN(m.count, m.room);
    if (m.count) {
        donors[below(&m, G_N_ELEMENTS(donors))] = m.steps[below(&m, m.count)];
        /* Most steps of a long input have no effect on each other. */
        for (unsigned more = below(&m, 1 + m.count / 2); more; more--) {
            mutate_once(&m);
        }
        mutate_once(&m);
    } else {
        insert_step(&m, new_step(&m));
    }
    return m.count * sizeof(Step);
}
