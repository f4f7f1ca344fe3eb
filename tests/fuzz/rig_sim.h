/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Two cards inside the fuzzer's process, under the oracles. */
#ifndef QHCA_FUZZ_RIG_SIM_H
#define QHCA_FUZZ_RIG_SIM_H

#include "core/card.h"
#include "face.h"
#include "journal.h"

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
    void *decoder;
    Race race;
    unsigned dmas_in_call;
    unsigned frames_to_pass;
    SimFate next_fate;
    Journal *journal;
    /* The second owner's objects, unless a migration has replaced them. */
    LIST_OF(const QhcaObject *, 8) bystander;
} Host;

typedef struct SimRig {
    World world;
    Sim *sim;
    Host hosts[2];
    DrvBackend backend;
} SimRig;

static inline SimRig *rig_of(const World *world)
{
    return QHCA_CONTAINER_OF(world, SimRig, world);
}

/* sim_watch.c */

/* From now on the oracles see all that the card of @host does. */
void sim_watch(SimRig *rig, Host *host);
void sim_watch_trace(SimHost *sim, QhcaTraceKind kind, const char *text);
/* Comes before each call into a card, whose work must be bounded. */
void sim_watch_begin_call(SimRig *rig);
void sim_watch_settle(World *world);

/* sim_probe.c */

/* Comes after an input's last step. */
void sim_probe(Oracle *oracle, Side *side);

/* sim_steps.c */

extern const Rig sim_rig;
void sim_inspect_all(const QhcaCard *card, uint32_t offset);

#endif
