/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The targets on two cards inside the fuzzer's process, under the oracles. */
#include "../unit/wire.h"
#include "fault.h"
#include "heap.h"
#include "inspect/inspect.h"
#include "journal.h"
#include "memory/mpt.h"
#include "native/decoder.h"
#include "oracle/oracle.h"
#include "port/state.h"
#include "queue/qp.h"
#include "world.h"

#define RAM_FOR_A_STEP (64 * DRV_PAGE)

/* A correct card stays far below both. */
#define MAX_DMAS_IN_A_CALL 20000
#define MAX_TURNS_TO_REST 2000
/* A kernel that lays buffers over rings can make work without end. */
#define MAX_TURNS_UNJUDGED 50

/* Memory that another CPU changes, or takes away, while the card works. */
typedef struct Race {
    unsigned countdown; /* in DMAs; 0: none */
    bool fails;
    uint8_t value;
    uint8_t *victim; /* was just read; changes before the next DMA */
} Race;

typedef struct Host {
    SimHost *sim;
    Oracle oracle;
    Decoder decoder;
    Race race;
    unsigned dmas_in_call;
    unsigned frames_to_pass;
    SimFate next_fate;
    bool was_reset;
    const QhcaObject *bystander[5];
} Host;

typedef struct SimRig {
    World world;
    Sim *sim;
    Host hosts[2];
} SimRig;

static SimRig *rig;
static Journal journals[2]; /* outside the heap and its snapshot */

static Host *host_of(const void *sim_host)
{
    return &rig->hosts[(const SimHost *)sim_host - rig->sim->host];
}

static void note_write(const Host *host, const uint8_t *ram, size_t length)
{
    journal_note(&journals[host - rig->hosts], ram - host->sim->ram, length);
}

static void finish_race(Host *host)
{
    Race *race = &host->race;

    if (race->victim) {
        note_write(host, race->victim, 1);
        *race->victim ^= 1U << race->value % 8;
        race->victim = NULL;
    }
}

/* False if the DMA is to fail. */
static bool run_race(Host *host, uint64_t addr, size_t length, bool write)
{
    Race *race = &host->race;
    PageRole role = oracle_role(&host->oracle, addr);

    finish_race(host);
    if (!race->countdown || (write && !race->fails) || --race->countdown) {
        return true;
    }
    NARRATE("      the %zu bytes at 0x%" PRIx64 " %s", length, addr,
            race->fails ? "are gone" : "change after this read");
    if (race->fails && role == PAGE_COMMANDS) {
        oracle_stand_down(&host->oracle, "a command's result is lost");
    } else if (!race->fails && role != PAGE_LIST) {
        race->victim =
            oracle_ram(&host->oracle, addr, length) + race->value / 8 % length;
    }
    return !race->fails;
}

static bool on_dma(SimHost *sim, uint64_t addr, const void *written,
                   size_t length)
{
    Host *host = host_of(sim);
    const uint8_t *ram = oracle_ram(&host->oracle, addr, length);

    if (++host->dmas_in_call > MAX_DMAS_IN_A_CALL) {
        fuzz_finding("bounded work", "one call makes over %d DMAs",
                     MAX_DMAS_IN_A_CALL);
    }
    if (!ram || (length && !run_race(host, addr, length, written))) {
        return false;
    }
    decoder_dma(&host->decoder, addr, written, length);
    if (written) {
        note_write(host, ram, length);
    }
    return true;
}

static SimFate on_frame(SimHost *sim, GByteArray *frame)
{
    Host *host = host_of(sim);

    oracle_check_sent(&host->oracle, frame->data, frame->len);
    return host->frames_to_pass && !--host->frames_to_pass ? host->next_fate :
                                                             SIM_PASS;
}

static void on_trace(SimHost *sim, QhcaTraceKind kind, const char *text)
{
    NARRATE("      [%d] %s", (int)(sim - rig->sim->host), text);
}

static void begin_call(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(rig->hosts); i++) {
        finish_race(&rig->hosts[i]);
        rig->hosts[i].dmas_in_call = 0;
    }
}

static void check_reset(const QhcaCard *card)
{
    for (int kind = 0; kind < QHCA_NUM_OBJECT_KINDS; kind++) {
        if (qhca_table_count(card, kind)) {
            fuzz_finding("reset", "a %s is left", qhca_kind_name(card, kind));
        }
    }
    for (unsigned i = 0; i < card->config.max_gids; i++) {
        if (card->port->gids.entries[i].serial) {
            fuzz_finding("reset", "GID %u is left", i);
        }
    }
    if (card->memory_used) {
        fuzz_finding("reset", "%" PRId64 " bytes are still charged",
                     (int64_t)card->memory_used);
    }
}

static void bar_write(void *opaque, unsigned bar, uint64_t offset,
                      uint64_t value, unsigned size)
{
    Host *host = host_of(opaque);
    bool resets = decoder_bar_write(&host->decoder, bar, offset, value, size);

    begin_call();
    sim_backend.bar_write(opaque, bar, offset, value, size);
    finish_race(host);
    if (resets) {
        check_reset(host->sim->card);
        decoder_reset(&host->decoder);
        host->was_reset = true;
    }
}

static void mem_write(void *opaque, uint64_t addr, const void *data,
                      size_t length)
{
    Host *host = host_of(opaque);
    uint8_t *ram = oracle_ram(&host->oracle, addr, length);

    g_assert_nonnull(ram);
    note_write(host, ram, length);
    memcpy(ram, data, length);
}

static void settle(World *world)
{
    bool judged = !rig->hosts[0].oracle.down;

    for (unsigned turns = 0; judged || turns < MAX_TURNS_UNJUDGED; turns++) {
        begin_call();
        if (!sim_step(rig->sim)) {
            return;
        }
        judged = !rig->hosts[0].oracle.down;
        if (judged && turns == MAX_TURNS_TO_REST) {
            fuzz_finding("bounded work", "the cards do not come to rest");
        }
    }
}

static bool has_ram(Side *side)
{
    return rig->sim->host[side->index].ram_used + RAM_FOR_A_STEP < RAM_BYTES;
}

static QhcaCard *card_of(const Side *side)
{
    return rig->sim->host[side->index].card;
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
    oracle_inject(&rig->hosts[side->index].oracle, clear->data, clear->len,
                  secy);
}

static void inject(Side *side, const Frame *frame)
{
    begin_call();
    sim_inject(&rig->sim->host[side->index], frame->data, frame->len);
}

static void add_fault(Side *side, const char *spec)
{
    g_autoptr(GError) error = NULL;

    if (!qhca_fault_add(card_of(side), spec, &error)) {
        NARRATE("      %s", error->message);
    }
    /* A frame that is held back may meet other SAs than the model saw. */
    oracle_forget_sas(&rig->hosts[side->index].oracle);
}

static void calm(Side *side)
{
    rig->hosts[side->index].race = (Race){ 0 };
    qhca_fault_clear(card_of(side));
    qhca_set_paused(card_of(side), false);
}

static void wait_for_timers(Side *side, const SimpleStep *step)
{
    static const int64_t limits_ns[] = { 10 * DRV_SECOND, DRV_MS, 20 * DRV_MS };
    int64_t end_ns = rig->sim->now_ns + PICK(limits_ns, step->what);
    unsigned timers = 2 + step->amount % 16;

    NARRATE("wait for %u timers, or %" PRId64 " ms", timers,
            PICK(limits_ns, step->what) / DRV_MS);
    for (settle(side->world); timers && rig->sim->now_ns < end_ns; timers--) {
        rig->sim->now_ns =
            CLAMP(sim_next_deadline(rig->sim), rig->sim->now_ns, end_ns);
        settle(side->world);
    }
}

static void change_link(Side *side, const SimpleStep *step)
{
    static const char *const actions[] = {
        "drop a frame",     "duplicate a frame", "delay a frame",
        "stall or free it", "shrink its queue",  "pull the cable",
        "plug the cable",
    };
    Host *host = &rig->hosts[side->index];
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

static void inspect_all(const QhcaCard *card, uint32_t offset)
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
        rig->sim->host[side->index].hooks.trace = on_trace;
    } else if (action == 3) {
        inspect_all(card_of(side), step->amount);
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
    rig->hosts[side->index].race = race;
}

static const Rig sim_rig = {
    .settle = settle,
    .has_ram = has_ram,
    .awaited_psn = awaited_psn,
    .inject = inject,
    .add_fault = add_fault,
    .calm = calm,
    .wait = wait_for_timers,
    .link = change_link,
    .host = act_as_host,
    .race = arm_race,
    .foresee_frame = foresee_frame,
};

/* Small limits keep the state small, and bring each limit within reach. */
static QhcaConfig small_config(void)
{
    QhcaConfig config;

    qhca_config_init(&config);
    config.max_uars = config.max_pds = 6;
    config.max_xrcds = config.max_mcast_groups = config.max_mcast_qps = 2;
    config.max_qps = config.max_mrs = 16;
    config.max_cqs = config.max_srqs = config.max_mws = config.max_ahs = 8;
    config.max_gids = 7;
    config.max_secys = config.max_rx_scs = 3;
    config.max_fast_reg_pages = 16;
    config.dm_kib = 64;
    config.context_memory_mib = 1;
    config.memory_mib = 2;
    return config;
}

static void start_oracles(Host *host, Host *peer)
{
    OracleGuest guest = {
        .ram = host->sim->ram,
        .ram_base = SIM_RAM_BASE,
        .ram_used = &host->sim->ram_used,
        .max_fast_reg_pages = host->sim->config.max_fast_reg_pages,
        .list_entry = decoder_list_entry,
    };

    oracle_init(&host->oracle, guest, &peer->oracle);
    decoder_init(&host->decoder, &host->oracle, host->sim->drv);
}

static void seal(Host *host, Side *side)
{
    static const uint8_t kinds[] = { QHCA_OBJECT_PD, QHCA_OBJECT_MR,
                                     QHCA_OBJECT_CQ, QHCA_OBJECT_SRQ,
                                     QHCA_OBJECT_QP };

    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        uint32_t number = side_pick(side, kinds[i], 255)->number >>
                          (kinds[i] == QHCA_OBJECT_MR ? QHCA_KEY_TAG_BITS : 0);

        host->bystander[i] = qhca_table_find(host->sim->card, kinds[i], number);
        oracle_add_bystander_number(&host->oracle, number);
    }
    oracle_seal(&host->oracle, side->bystander_start, side->bystander_end,
                SIDE_PICK(side, QP, QP_BYSTANDER)->number);
    host->sim->hooks.trace = fuzz_narrating ? on_trace : NULL;
}

/* Libraries make their lasting allocations at their first use. */
static void warm_up(void)
{
    g_autoptr(Sim) sim = sim_new(1, NULL, 0);
    g_autoptr(GError) error = NULL;

    sim_start(sim);
    install_secy(sim->host[0].drv, 0, 2);
    qhca_fault_add(sim->host[0].card, "drop,probability=0.5", NULL);
    qhca_fault_check("drop,nth=x", &error);
    inspect_all(sim->host[0].card, 0);
}

/* Most of a card's bytes are buffers that it writes before it reads them. */
static void skip_scratch(const QhcaCard *card)
{
    heap_restore_only(card->port, offsetof(QhcaPort, slots));
    heap_restore_only(card->refusals.entries,
                      card->refusals.count * sizeof(QhcaRefusal));
}

static void set_up(void)
{
    static DrvBackend backend;
    QhcaConfig config = small_config();

    backend = sim_backend;
    backend.bar_write = bar_write;
    backend.mem_write = mem_write;
    warm_up();
    heap_track(true);
    rig = g_new0(SimRig, 1);
    rig->sim = sim_new(2, &config, 1);
    rig->world.rig = &sim_rig;
    for (unsigned i = 0; i < 2; i++) {
        SimHost *sim = &rig->sim->host[i];

        rig->hosts[i].sim = sim;
        start_oracles(&rig->hosts[i], &rig->hosts[!i]);
        sim->hooks = (SimHooks){ .frame = on_frame, .dma = on_dma };
        sim->drv->backend = &backend;
        rig->world.sides[i].drv = sim->drv;
    }
    world_build(&rig->world);
    for (unsigned i = 0; i < 2; i++) {
        /* Cause a refusal now: the first one allocates the records. */
        drv_reg_read(rig->sim->host[i].drv, QHCA_REG_RESET);
        seal(&rig->hosts[i], &rig->world.sides[i]);
        journal_save(&journals[i], rig->sim->host[i].ram);
    }
    heap_save();
    skip_scratch(rig->sim->host[0].card);
    skip_scratch(rig->sim->host[1].card);
}

static void check_bystander(const Host *host)
{
    for (size_t i = 0; i < G_N_ELEMENTS(host->bystander); i++) {
        if (!host->oracle.down && !host->was_reset &&
            !heap_unchanged(host->bystander[i])) {
            fuzz_finding("second owner", "its object 0x%x has changed",
                         host->bystander[i]->number);
        }
    }
}

static void check_teardown(void)
{
    size_t own_blocks = 2; /* the rig and the simulation */

    for (unsigned i = 0; i < 2; i++) {
        SimHost *sim = &rig->sim->host[i];

        sim->hooks.trace = NULL;
        drv_reg_write(sim->drv, QHCA_REG_RESET, QHCA_RESET_CARD);
        qhca_free(sim->card);
        drv_free(sim->drv);
        sim_link_clear(&sim->tx);
    }
    if (heap_live_blocks() != own_blocks) {
        fuzz_finding("reset", "%zu heap blocks outlive the cards",
                     heap_live_blocks() - own_blocks);
    }
}

static void run(const FuzzTarget *target, const uint8_t *data, size_t size)
{
    if (!rig) {
        set_up();
    }
    heap_track(true);
    world_run(&rig->world, target, data, size);
    check_bystander(&rig->hosts[0]);
    check_bystander(&rig->hosts[1]);
    if (target->step_kinds & KIND(RESET)) {
        check_teardown();
    }
    heap_restore();
    heap_track(false);
    for (unsigned i = 0; i < 2; i++) {
        journal_restore(&journals[i], rig->sim->host[i].ram);
    }
}

#define TARGET(name, max_steps, kinds)                                      \
    const FuzzTarget fuzz_##name = { #name,        run,   steps_make_seeds, \
                                     steps_mutate, kinds, max_steps }
#define WORK (KIND(SEND) | KIND(RECEIVE) | KIND(POLL))

TARGET(doorbell, 6, WORK | KIND(DOORBELL) | KIND(SCRIBBLE));
TARGET(wqe, 4, WORK | KIND(RACE));
TARGET(command, 12, KIND(COMMAND) | KIND(ACCESS) | KIND(RESET) | KIND(SEND));
TARGET(wire, 10,
       WORK | KIND(PACKET) | KIND(ETHERNET) | KIND(LINK) | KIND(WAIT));
TARGET(mixed, 24, (1U << NUM_STEP_KINDS) - 1);
