/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One or two cards inside the test's process: RAM, a virtual clock, and the
 * link between them. Nothing happens until the test steps the simulation.
 */
#ifndef QHCA_TEST_SIM_H
#define QHCA_TEST_SIM_H

#include "driver.h"
#include "hca.h"
#include "pci_layout.h"

/* RAM lies above 4 GiB, and takes host memory only where it is touched. */
#define SIM_RAM_BASE (UINT64_C(1) << 32)
#define SIM_RAM_BYTES (UINT64_C(1) << 31)
#define SIM_NO_RAM UINT64_C(0x40000000)
#define SIM_MAX_HOSTS 2

typedef struct Sim Sim;
typedef struct SimHost SimHost;

typedef enum SimFate {
    SIM_PASS,
    SIM_DROP,
    SIM_DUPLICATE,
    SIM_DELAY, /* until the next frame has passed, or all is quiet */
} SimFate;

/* Sees each frame that @host sends, and may edit or resize it. */
typedef SimFate SimFrameHook(SimHost *host, GByteArray *frame);
/* Comes before each DMA; @written is NULL for a read. False fails it. */
typedef bool SimDmaHook(SimHost *host, uint64_t addr, const void *written,
                        size_t length);

/* What a test may set at any time. Hooks must not call the card. */
typedef struct SimHooks {
    SimFrameHook *frame;
    SimDmaHook *dma;
    void (*interrupt)(SimHost *host, unsigned vector);
    void (*trace)(SimHost *host, QhcaTraceKind kind, const char *text);
    void (*capture)(SimHost *host, const uint8_t *frame, size_t length);
    void *data;
} SimHooks;

/* One direction of the link. */
typedef struct SimLink {
    GQueue frames; /* of GByteArray */
    GQueue delayed;
    unsigned capacity; /* frames after which the card must wait; 64 */
    bool stalled;      /* set by the test: nothing is delivered */
    bool full;
    uint64_t sent;
    bool capturing;  /* set by the test */
    GQueue captured; /* as sent, before the hook */
} SimLink;

struct SimHost {
    Sim *sim;
    QhcaConfig config;
    QhcaCard *card;
    Drv *drv;
    SimHooks hooks;
    SimLink tx;
    uint8_t *ram;
    uint64_t ram_used;  /* handed out */
    uint64_t ram_dirty; /* all is zero from here on */
    uint64_t seed;      /* counts up each time the card asks */
    bool scheduled;
    int64_t deadline_ns;
    uint64_t interrupts[QHCA_PCI_MAX_VECTORS];
    uint64_t dma_count;
};

struct Sim {
    int64_t now_ns;
    unsigned num_hosts;
    SimHost host[SIM_MAX_HOSTS];
};

/* The opaque pointer of both is a SimHost. */
extern const QhcaHostOps sim_host_ops;
extern const DrvBackend sim_backend;

/*
 * @config may be NULL. The cards are as after power-on. What a lone card sends
 * goes nowhere. QHCA_TRACE=1 in the environment prints the cards' traces.
 */
Sim *sim_new(unsigned num_hosts, const QhcaConfig *config, uint64_t seed);
/* Two cards that differ only in their faces. */
Sim *sim_new_mixed(const QhcaConfig *config,
                   const QhcaFaceKind faces[SIM_MAX_HOSTS], uint64_t seed);
/* Starts the driver of each card's face: host n becomes station n + 1. */
void sim_start(Sim *sim);
/* As if made anew, but cheaper: it keeps the RAM's pages. */
void sim_restart(Sim *sim, uint64_t seed);
void sim_free(Sim *sim);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sim, sim_free)

#define SIM_REFUSALS(host, NAME) \
    qhca_reason_count((host)->card, QHCA_REASON_##NAME)
#define SIM_COUNTER(host, NAME) \
    qhca_counter_value((host)->card, QHCA_COUNTER_##NAME)

/* NULL unless all of it is RAM. */
uint8_t *sim_ram(SimHost *host, uint64_t addr, size_t length);

/* Runs the card once, if it has asked to or its timer is due. */
bool sim_run_card(SimHost *host);
/* Runs each card once and delivers its frames. False if nothing was to do. */
bool sim_step(Sim *sim);
/* Steps until all is quiet, and aborts if that never comes. */
void sim_settle(Sim *sim);
/* The earliest timer, or QHCA_NO_DEADLINE. */
int64_t sim_next_deadline(const Sim *sim);
void sim_advance(Sim *sim, int64_t ns);

/* link.c */

/* Hands a frame to the card of @host, now. */
void sim_inject(SimHost *host, const uint8_t *frame, size_t length);
/* The oldest captured frame, for the caller to free; or NULL. */
GByteArray *sim_take_frame(SimHost *host);
bool sim_link_send(SimHost *host, const uint8_t *frame, size_t length);
/* Delivers up to @limit of the frames that @host has sent. */
bool sim_link_deliver(SimHost *host, unsigned limit);
bool sim_link_release_delayed(SimHost *host);
void sim_link_clear(SimLink *link);

#endif
