/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The steps that act on a simulated card from outside. */
#include "../unit/scene.h"
#include "../unit/wire.h"
#include "fault.h"
#include "inspect/inspect.h"
#include "rig_sim.h"

#define RAM_FOR_A_STEP (64 * DRV_PAGE)

static Host *host_of(const Side *side)
{
    return &rig_of(side->world)->hosts[side->index];
}

static QhcaCard *card_of(const Side *side)
{
    return host_of(side)->sim->card;
}

static bool has_ram(Side *side)
{
    return host_of(side)->sim->ram_used + RAM_FOR_A_STEP < RAM_BYTES;
}

static uint32_t awaited_psn(Side *side, uint32_t qpn, bool response)
{
    const QhcaQp *qp = qhca_table_find(card_of(side), QHCA_OBJECT_QP, qpn);

    if (!qp) {
        return 0;
    }
    return response ? qp->requester.acked_psn : qp->responder.expected_psn;
}

static void foresee_frame(Side *side, const Frame *clear, int secy)
{
    oracle_inject(&host_of(side)->oracle, clear->data, clear->len, secy);
}

static void foresee_protection(Side *side, unsigned gid_index)
{
    oracle_protect_gid(&host_of(side)->oracle, gid_index);
}

static void inject(Side *side, const Frame *frame)
{
    sim_watch_begin_call(rig_of(side->world));
    sim_inject(host_of(side)->sim, frame->data, frame->len);
}

static void give_fault(Side *side, const char *spec)
{
    Oracle *oracle = &host_of(side)->oracle;
    g_autoptr(GError) error = NULL;

    if (!qhca_fault_add(card_of(side), spec, &error)) {
        NARRATE("      %s", error->message);
    } else if (g_str_has_prefix(spec, "corrupt-reply")) {
        oracle_stand_down(oracle, "the replies to commands may be false");
    } else if (strstr(spec, "-cqe")) {
        oracle_distrust_completions(oracle);
    }
    /* A frame that is held back may meet other SAs than the model saw. */
    oracle_forget_sas(oracle);
}

static void calm(Side *side)
{
    host_of(side)->race = (Race){ 0 };
    qhca_fault_clear(card_of(side));
    qhca_set_paused(card_of(side), false);
}

static void wait_for_timers(Side *side, const SimpleStep *step)
{
    static const int64_t limits_ns[] = { 10 * DRV_SECOND, DRV_MS, 20 * DRV_MS };
    Sim *sim = host_of(side)->sim->sim;
    int64_t end_ns = sim->now_ns + PICK(limits_ns, step->what);
    unsigned timers = 2 + step->amount % 16;

    NARRATE("wait for %u timers, or %" PRId64 " ms", timers,
            PICK(limits_ns, step->what) / DRV_MS);
    for (sim_watch_settle(side->world); timers && sim->now_ns < end_ns;
         timers--) {
        sim->now_ns = CLAMP(sim_next_deadline(sim), sim->now_ns, end_ns);
        sim_watch_settle(side->world);
    }
}

static void change_link(Side *side, const SimpleStep *step)
{
    static const char *const actions[] = {
        "drop a frame",     "duplicate a frame", "delay a frame",
        "stall or free it", "shrink its queue",  "pull the cable",
        "plug the cable",
    };
    Host *host = host_of(side);
    unsigned action = step->what % G_N_ELEMENTS(actions);

    NARRATE("link: %s (%u)", actions[action], step->amount % 8);
    if (action < 3) {
        host->frames_to_pass = 1 + step->amount % 8;
        host->next_fate = SIM_DROP + action;
    } else if (action == 3) {
        host->sim->tx.stalled = !host->sim->tx.stalled;
    } else if (action == 4) {
        host->sim->tx.capacity = 1 + step->amount % 8;
    } else {
        qhca_set_link(card_of(side), action == 6);
    }
}

void sim_inspect_all(const QhcaCard *card, uint32_t offset)
{
    for (unsigned table = 0; qhca_inspect_name(table); table++) {
        g_free(qhca_inspect(card, table, offset));
    }
}

static void act_as_host(Side *side, const SimpleStep *step)
{
    static const char *const actions[] = {
        "pause the card",  "resume the card", "turn its traces on",
        "read its tables", "remove a fault",  "turn batching on or off",
    };
    unsigned action = step->what % G_N_ELEMENTS(actions);

    NARRATE("host: %s", actions[action]);
    if (action < 2) {
        qhca_set_paused(card_of(side), action == 0);
    } else if (action == 2) {
        host_of(side)->sim->hooks.trace = sim_watch_trace;
    } else if (action == 3) {
        sim_inspect_all(card_of(side), step->amount);
    } else if (action == 4) {
        qhca_fault_remove(card_of(side), 1 + step->amount % 4, NULL);
    } else {
        qhca_set_batching(card_of(side), !card_of(side)->batching);
    }
}

static void arm_race(Side *side, const SimpleStep *step)
{
    Race race = { 1 + step->amount % 32, step->what % 2, step->value };

    NARRATE("race with %s number %u from now", race.fails ? "DMA" : "DMA read",
            race.countdown);
    host_of(side)->race = race;
}

/* Each state that a guest can bring about must load. The model goes on. */
static void migrate(Side *side, const SimpleStep *step)
{
    const DecoderOps *decoder = side->world->face->decoder;
    Host *host = host_of(side);

    NARRATE("save the card, and load that into a new one");
    host->bystander.count = 0;
    state_migrate(host->sim, QHCA_LOAD_HANDOVER);
    if (decoder->migrated) {
        decoder->migrated(host->decoder);
    }
}

const Rig sim_rig = {
    .settle = sim_watch_settle,
    .has_ram = has_ram,
    .awaited_psn = awaited_psn,
    .inject = inject,
    .add_fault = give_fault,
    .calm = calm,
    .wait = wait_for_timers,
    .link = change_link,
    .host = act_as_host,
    .race = arm_race,
    .migrate = migrate,
    .foresee_frame = foresee_frame,
    .foresee_protection = foresee_protection,
};
