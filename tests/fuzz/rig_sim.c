/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The targets on two cards inside the fuzzer's process, under the oracles. */
#include "../unit/wire.h"
#include "fault.h"
#include "heap.h"
#include "port/state.h"
#include "rig_sim.h"

/* A Drv, and the two blocks of its array of what it owns. */
#define DRIVER_BLOCKS 3

static SimRig *rig;
static Journal journals[2]; /* outside the heap and its snapshot */

/* Small limits keep the state small, and bring each limit within reach. */
static QhcaConfig small_config(const FuzzFace *face)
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
    config.face = face->kind;
    face->configure(&config);
    return config;
}

static void note_bystanders(Host *host, const Side *side, unsigned kind)
{
    FOR_EACH(object, side->pools[kind]) {
        uint32_t number =
            object->number >> (kind == QHCA_OBJECT_MR ? QHCA_KEY_TAG_BITS : 0);

        if (side_owner(side, object) != OWNER_BYSTANDER) {
            continue;
        }
        oracle_add_bystander_number(&host->oracle, number);
        if (kind < QHCA_NUM_OBJECT_KINDS) {
            *APPEND(&host->oracle, host->bystander) =
                qhca_table_find(host->sim->card, kind, number);
        }
    }
}

static void seal(Host *host, Side *side)
{
    for (unsigned kind = 0; kind < MAX_POOLS; kind++) {
        note_bystanders(host, side, kind);
    }
    oracle_seal(&host->oracle, side->bystander_start, side->bystander_end,
                SIDE_PICK(side, QP, QP_BYSTANDER)->number);
    host->sim->hooks.trace = fuzz_narrating ? sim_watch_trace : NULL;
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
    sim_inspect_all(sim->host[0].card, 0);
}

/* Most of a card's bytes are buffers that it writes before it reads them. */
static void skip_scratch(const QhcaCard *card)
{
    heap_restore_only(card->port, offsetof(QhcaPort, slots));
    heap_restore_only(card->refusals.entries,
                      card->refusals.count * sizeof(QhcaRefusal));
}

static void set_up(const FuzzFace *face)
{
    QhcaConfig config = small_config(face);

    warm_up();
    heap_track(true);
    rig = g_new0(SimRig, 1);
    rig->sim = sim_new(2, &config, 1);
    rig->world.rig = &sim_rig;
    rig->world.face = face;
    for (unsigned i = 0; i < 2; i++) {
        rig->hosts[i].sim = &rig->sim->host[i];
        rig->hosts[i].journal = &journals[i];
        rig->world.sides[i].drv = rig->sim->host[i].drv;
        sim_watch(rig, &rig->hosts[i]);
    }
    world_build(&rig->world);
    for (unsigned i = 0; i < 2; i++) {
        /* Cause a refusal now: the first one allocates the records. */
        qhca_bar_read(rig->sim->host[i].card, 0, 1, sizeof(uint32_t));
        seal(&rig->hosts[i], &rig->world.sides[i]);
        journal_save(&journals[i], rig->sim->host[i].ram);
    }
    heap_save();
    skip_scratch(rig->sim->host[0].card);
    skip_scratch(rig->sim->host[1].card);
}

static void check_bystander(const Host *host)
{
    FOR_EACH(object, host->bystander) {
        if (!host->oracle.down && !host->oracle.was_reset &&
            !heap_unchanged(*object)) {
            fuzz_finding("second owner", "its object 0x%x has changed",
                         (*object)->number);
        }
    }
}

static void check_teardown(void)
{
    size_t own_blocks = 2; /* the rig and the simulation */

    for (unsigned i = 0; i < 2; i++) {
        SimHost *sim = &rig->sim->host[i];

        sim->hooks.trace = NULL;
        rig->world.face->reset_card(&rig->world.sides[i]);
        qhca_free(sim->card);
        sim_link_clear(&sim->tx);
        /* Freeing these would take longer than all else in an input. */
        own_blocks += DRIVER_BLOCKS + sim->drv->owned->len;
    }
    if (heap_live_blocks() != own_blocks) {
        fuzz_finding("reset", "%zu heap blocks outlive the cards",
                     heap_live_blocks() - own_blocks);
    }
}

static void run(const FuzzTarget *target, const uint8_t *data, size_t size)
{
    if (!rig) {
        set_up(target->face);
    }
    heap_track(true);
    world_run(&rig->world, target, data, size);
    for (unsigned i = 0; i < 2; i++) {
        sim_probe(&rig->hosts[i].oracle, &rig->world.sides[i]);
        check_bystander(&rig->hosts[i]);
    }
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
#define MACSEC (KIND(MACSEC) | KIND(MACSEC_MAILBOX))
#define WORK (KIND(SEND) | KIND(RECEIVE) | KIND(POLL) | KIND(FRAME))

TARGET(doorbell, 6, WORK | KIND(DOORBELL) | KIND(SCRIBBLE));
TARGET(wqe, 4, WORK | KIND(UMR) | KIND(RACE) | KIND(MACSEC));
TARGET(command, 12,
       KIND(COMMAND) | KIND(MAILBOX) | KIND(ACCESS) | KIND(RESET) | KIND(SEND) |
           KIND(UMR) | KIND(FRAME) | MACSEC);
TARGET(wire, 10,
       WORK | KIND(PACKET) | KIND(ETHERNET) | KIND(LINK) | KIND(WAIT) |
           KIND(MACSEC));
TARGET(mixed, 24, (1U << NUM_STEP_KINDS) - 1);
