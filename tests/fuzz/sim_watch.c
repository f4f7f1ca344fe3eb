/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Showing the oracles the DMA, frames and resets of a simulated card. */
#include "port/state.h"
#include "rig_sim.h"

/* A correct card stays far below both. */
#define MAX_DMAS_IN_A_CALL 20000
#define MAX_TURNS_TO_REST 2000
/* A kernel that lays buffers over rings can make work without end. */
#define MAX_TURNS_UNJUDGED 50

static SimRig *rig_of_host(const SimHost *sim)
{
    return sim->hooks.data;
}

static Host *host_of(const SimHost *sim)
{
    return &rig_of_host(sim)->hosts[sim - sim->sim->host];
}

static void note_write(const Host *host, const uint8_t *ram, size_t length)
{
    journal_note(host->journal, ram - host->sim->ram, length);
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
    const DecoderOps *decoder = rig_of_host(sim)->world.face->decoder;
    const uint8_t *ram = oracle_ram(&host->oracle, addr, length);

    if (++host->dmas_in_call > MAX_DMAS_IN_A_CALL) {
        fuzz_finding("bounded work", "one call makes over %d DMAs",
                     MAX_DMAS_IN_A_CALL);
    }
    if (!ram || (length && !run_race(host, addr, length, written))) {
        if (decoder->dma_failed) {
            decoder->dma_failed(host->decoder);
        }
        return false;
    }
    decoder->dma(host->decoder, addr, written, length);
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

void sim_watch_trace(SimHost *sim, QhcaTraceKind kind, const char *text)
{
    NARRATE("      [%d] %s", (int)(sim - sim->sim->host), text);
}

void sim_watch_begin_call(SimRig *rig)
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
    SimRig *rig = rig_of_host(opaque);
    const DecoderOps *decoder = rig->world.face->decoder;
    bool resets = decoder->bar_write(host->decoder, bar, offset, value, size);

    sim_watch_begin_call(rig);
    sim_backend.bar_write(opaque, bar, offset, value, size);
    finish_race(host);
    if (resets) {
        check_reset(host->sim->card);
        decoder->reset(host->decoder);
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

void sim_watch_settle(World *world)
{
    SimRig *rig = rig_of(world);
    bool judged = !rig->hosts[0].oracle.down;

    for (unsigned turns = 0; judged || turns < MAX_TURNS_UNJUDGED; turns++) {
        sim_watch_begin_call(rig);
        if (!sim_step(rig->sim)) {
            return;
        }
        judged = !rig->hosts[0].oracle.down;
        if (judged && turns == MAX_TURNS_TO_REST) {
            fuzz_finding("bounded work", "the cards do not come to rest");
        }
    }
}

static uint64_t alloc_whole_pages(void *opaque, uint64_t length, uint64_t align)
{
    return sim_backend.mem_alloc(opaque, length, MAX(align, RAM_PAGE));
}

void sim_watch(SimRig *rig, Host *host)
{
    const FuzzFace *face = rig->world.face;
    SimHost *sim = host->sim;
    OracleGuest guest = {
        .ram = sim->ram,
        .ram_base = SIM_RAM_BASE,
        .ram_used = &sim->ram_used,
        .max_fast_reg_pages = sim->config.max_fast_reg_pages,
        .list_entry = face->decoder->list_entry,
    };

    oracle_init(&host->oracle, guest, &rig->hosts[host == rig->hosts].oracle);
    host->decoder = face->decoder->create(&host->oracle, sim->drv);
    sim->hooks = (SimHooks){ .frame = on_frame, .dma = on_dma, .data = rig };
    rig->backend = sim_backend;
    rig->backend.bar_write = bar_write;
    rig->backend.mem_write = mem_write;
    if (face->needs_whole_pages) {
        rig->backend.mem_alloc = alloc_whole_pages;
    }
    sim->drv->backend = &rig->backend;
}
