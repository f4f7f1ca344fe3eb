/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The host of a card inside the test's process. */
#include <sys/mman.h>

#include "mlx5.h"
#include "sim.h"

#define START_NS DRV_SECOND
#define LINK_CAPACITY 64
#define MAX_STEPS 2000000

uint8_t *sim_ram(SimHost *host, uint64_t addr, size_t length)
{
    uint64_t offset = addr - SIM_RAM_BASE;

    if (offset >= SIM_RAM_BYTES || length > SIM_RAM_BYTES - offset) {
        return NULL;
    }
    host->ram_dirty = MAX(host->ram_dirty, offset + length);
    return host->ram + offset;
}

static uint8_t *dma_target(SimHost *host, uint64_t addr, const void *written,
                           size_t length)
{
    host->dma_count++;
    if (host->hooks.dma && !host->hooks.dma(host, addr, written, length)) {
        return NULL;
    }
    return sim_ram(host, addr, length);
}

static bool dma_read(void *host, uint64_t addr, void *data, size_t length)
{
    const uint8_t *ram = dma_target(host, addr, NULL, length);

    if (ram) {
        memcpy(data, ram, length);
    }
    return ram;
}

static const void *dma_view(void *host, uint64_t addr, size_t length)
{
    return dma_target(host, addr, NULL, length);
}

static bool dma_write(void *host, uint64_t addr, const void *data,
                      size_t length)
{
    uint8_t *ram = dma_target(host, addr, data, length);

    if (ram) {
        memmove(ram, data, length);
    }
    return ram;
}

static void interrupt(void *opaque, unsigned vector)
{
    SimHost *host = opaque;
    QhcaPciLayout layout;

    qhca_pci_layout(&host->config, &layout);
    g_assert_cmpuint(vector, <, layout.msix.vectors);
    host->interrupts[vector]++;
    if (host->hooks.interrupt) {
        host->hooks.interrupt(host, vector);
    }
}

static bool send_frame(void *host, const uint8_t *frame, size_t length)
{
    return sim_link_send(host, frame, length);
}

static void schedule(void *host)
{
    ((SimHost *)host)->scheduled = true;
}

static int64_t now_ns(void *host)
{
    return ((SimHost *)host)->sim->now_ns;
}

static void set_timer(void *host, int64_t deadline_ns)
{
    ((SimHost *)host)->deadline_ns = deadline_ns;
}

static void get_seed(void *opaque, uint8_t seed[QHCA_SEED_BYTES])
{
    SimHost *host = opaque;

    memset(seed, (int)(host - host->sim->host) + 1, QHCA_SEED_BYTES);
    memcpy(seed, &host->seed, sizeof(host->seed));
    host->seed++;
}

static bool tracing(void *host, QhcaTraceKind kind)
{
    return ((SimHost *)host)->hooks.trace;
}

static void trace(void *opaque, QhcaTraceKind kind, const char *text)
{
    SimHost *host = opaque;

    if (host->hooks.trace) {
        host->hooks.trace(host, kind, text);
    }
}

static bool capturing(void *host)
{
    return ((SimHost *)host)->hooks.capture;
}

static void capture(void *opaque, const uint8_t *frame, size_t length)
{
    SimHost *host = opaque;

    host->hooks.capture(host, frame, length);
}

static void print_trace(SimHost *host, QhcaTraceKind kind, const char *text)
{
    g_printerr("%.6f card %d: %s\n", (double)host->sim->now_ns / DRV_SECOND,
               (int)(host - host->sim->host), text);
}

const QhcaHostOps sim_host_ops = {
    .dma_read = dma_read,
    .dma_write = dma_write,
    .dma_view = dma_view,
    .interrupt = interrupt,
    .send_frame = send_frame,
    .schedule = schedule,
    .now_ns = now_ns,
    .set_timer = set_timer,
    .get_seed = get_seed,
    .tracing = tracing,
    .trace = trace,
    .capturing = capturing,
    .capture = capture,
};

static uint64_t bar_read(void *host, unsigned bar, uint64_t offset,
                         unsigned size)
{
    return qhca_bar_read(((SimHost *)host)->card, bar, offset, size);
}

static void bar_write(void *host, unsigned bar, uint64_t offset, uint64_t value,
                      unsigned size)
{
    qhca_bar_write(((SimHost *)host)->card, bar, offset, value, size);
}

static uint8_t *cpu_target(SimHost *host, uint64_t addr, size_t length)
{
    uint8_t *ram = sim_ram(host, addr, length);

    if (!ram) {
        g_error("the test touches no RAM at 0x%" G_GINT64_MODIFIER "x", addr);
    }
    return ram;
}

static void mem_read(void *host, uint64_t addr, void *data, size_t length)
{
    memcpy(data, cpu_target(host, addr, length), length);
}

static void mem_write(void *host, uint64_t addr, const void *data,
                      size_t length)
{
    memcpy(cpu_target(host, addr, length), data, length);
}

static uint64_t mem_alloc(void *opaque, uint64_t length, uint64_t align)
{
    SimHost *host = opaque;
    uint64_t offset = (host->ram_used + align - 1) & ~(align - 1);

    host->ram_used = offset + length;
    g_assert_cmpuint(host->ram_used, <=, SIM_RAM_BYTES);
    return SIM_RAM_BASE + offset;
}

static void advance(void *host, int64_t ns)
{
    sim_advance(((SimHost *)host)->sim, ns);
}

const DrvBackend sim_backend = {
    .bar_read = bar_read,
    .bar_write = bar_write,
    .mem_read = mem_read,
    .mem_write = mem_write,
    .mem_alloc = mem_alloc,
    .advance = advance,
};

static void power_on(Sim *sim, uint64_t seed)
{
    sim->now_ns = START_NS;
    for (unsigned i = 0; i < sim->num_hosts; i++) {
        SimHost *host = &sim->host[i];
        GError *error = NULL;

        *host = (SimHost){
            .sim = sim,
            .config = host->config,
            .ram = host->ram,
            .seed = seed,
            .hooks.trace = g_getenv("QHCA_TRACE") ? print_trace : NULL,
            .tx.capacity = LINK_CAPACITY,
            .deadline_ns = QHCA_NO_DEADLINE,
        };
        host->card = qhca_new(&host->config, &sim_host_ops, host, &error);
        g_assert_no_error(error);
        host->drv = drv_new(&sim_backend, host);
    }
}

static void power_off(SimHost *host)
{
    qhca_free(host->card);
    drv_free(host->drv);
    sim_link_clear(&host->tx);
}

static Sim *build(unsigned num_hosts, const QhcaConfig *config)
{
    Sim *sim = g_new0(Sim, 1);

    g_assert_cmpuint(num_hosts, <=, SIM_MAX_HOSTS);
    sim->num_hosts = num_hosts;
    for (unsigned i = 0; i < num_hosts; i++) {
        SimHost *host = &sim->host[i];

        if (config) {
            host->config = *config;
        } else {
            qhca_config_init(&host->config);
        }
        drv_station_mac(i + 1, host->config.mac);
        host->ram = mmap(NULL, SIM_RAM_BYTES, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        g_assert_true(host->ram != MAP_FAILED);
    }
    return sim;
}

Sim *sim_new(unsigned num_hosts, const QhcaConfig *config, uint64_t seed)
{
    Sim *sim = build(num_hosts, config);

    power_on(sim, seed);
    return sim;
}

Sim *sim_new_mixed(const QhcaConfig *config,
                   const QhcaFaceKind faces[SIM_MAX_HOSTS], uint64_t seed)
{
    Sim *sim = build(SIM_MAX_HOSTS, config);

    for (unsigned i = 0; i < SIM_MAX_HOSTS; i++) {
        sim->host[i].config.face = faces[i];
    }
    power_on(sim, seed);
    return sim;
}

void sim_start(Sim *sim)
{
    for (unsigned i = 0; i < sim->num_hosts; i++) {
        SimHost *host = &sim->host[i];

        (host->config.face == QHCA_FACE_MLX5 ? mlx_start : drv_start)(host->drv,
                                                                      i + 1);
    }
}

void sim_restart(Sim *sim, uint64_t seed)
{
    for (unsigned i = 0; i < sim->num_hosts; i++) {
        SimHost *host = &sim->host[i];
        uint64_t used = (host->ram_used + DRV_PAGE - 1) / DRV_PAGE * DRV_PAGE;

        power_off(host);
        memset(host->ram, 0, MIN(host->ram_dirty, used));
        if (host->ram_dirty > used) {
            /* A stray DMA may have gone far: don't touch all up to there. */
            g_assert_true(
                mmap(host->ram + used, host->ram_dirty - used,
                     PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED,
                     -1, 0) != MAP_FAILED);
        }
    }
    power_on(sim, seed);
}

void sim_free(Sim *sim)
{
    for (unsigned i = 0; i < sim->num_hosts; i++) {
        power_off(&sim->host[i]);
        munmap(sim->host[i].ram, SIM_RAM_BYTES);
    }
    g_free(sim);
}

bool sim_run_card(SimHost *host)
{
    if (host->deadline_ns <= host->sim->now_ns) {
        host->deadline_ns = QHCA_NO_DEADLINE;
    } else if (!host->scheduled) {
        return false;
    }
    host->scheduled = false;
    qhca_run(host->card);
    return true;
}

bool sim_step(Sim *sim)
{
    bool worked = false;

    for (unsigned i = 0; i < sim->num_hosts; i++) {
        worked |= sim_run_card(&sim->host[i]);
        worked |= sim_link_deliver(&sim->host[i], UINT_MAX);
    }
    for (unsigned i = 0; !worked && i < sim->num_hosts; i++) {
        worked = sim_link_release_delayed(&sim->host[i]);
    }
    return worked;
}

void sim_settle(Sim *sim)
{
    for (unsigned steps = 0; sim_step(sim); steps++) {
        if (steps == MAX_STEPS) {
            g_error("the cards never come to rest");
        }
    }
}

int64_t sim_next_deadline(const Sim *sim)
{
    int64_t deadline_ns = QHCA_NO_DEADLINE;

    for (unsigned i = 0; i < sim->num_hosts; i++) {
        deadline_ns = MIN(deadline_ns, sim->host[i].deadline_ns);
    }
    return deadline_ns;
}

void sim_advance(Sim *sim, int64_t ns)
{
    int64_t end_ns = sim->now_ns + ns;

    sim_settle(sim);
    while (sim->now_ns < end_ns) {
        sim->now_ns = MIN(sim_next_deadline(sim), end_ns);
        sim_settle(sim);
    }
}
