/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * When the card runs, and what it asks of its host. There is one thread. Each
 * turn of its loop takes what has arrived, runs the card, and only then passes
 * on the frames and interrupts of the whole turn.
 */
#include <sys/random.h>

#include "fault_list.h"
#include "server.h"

static void qhca_host_interrupt(void *host, unsigned vector)
{
    QhcaServer *s = host;

    g_assert(vector < s->layout.msix.vectors);
    if (qhca_pci_has_msix_enabled(s)) {
        s->client.pending_vectors |= UINT64_C(1) << vector;
    }
}

static void qhca_host_schedule(void *host)
{
    QhcaServer *s = host;

    s->scheduled = true;
}

static int64_t qhca_host_now_ns(void *host)
{
    return qhca_clock_ns();
}

static void qhca_host_set_timer(void *host, int64_t deadline_ns)
{
    QhcaServer *s = host;

    s->deadline_ns = deadline_ns;
}

static void qhca_host_get_seed(void *host, uint8_t seed[QHCA_SEED_BYTES])
{
    QhcaServer *s = host;

    qhca_seed_next(&s->seed, &s->config, seed);
}

static bool qhca_host_capturing(void *host)
{
    const QhcaServer *s = host;

    return s->net.pcap;
}

static void qhca_host_capture(void *host, const uint8_t *frame, size_t length)
{
    QhcaServer *s = host;

    qhca_pcap_add(&s->net, frame, length);
}

static const QhcaHostOps qhca_host_ops = {
    .dma_read = qhca_host_dma_read,
    .dma_write = qhca_host_dma_write,
    .interrupt = qhca_host_interrupt,
    .send_frame = qhca_net_send,
    .schedule = qhca_host_schedule,
    .now_ns = qhca_host_now_ns,
    .set_timer = qhca_host_set_timer,
    .get_seed = qhca_host_get_seed,
    .tracing = qhca_trace_is_enabled,
    .trace = qhca_trace,
    .capturing = qhca_host_capturing,
    .capture = qhca_host_capture,
    .dma_obstacle = qhca_host_dma_obstacle,
    .posts_writes = true,
};

void qhca_host_init(QhcaServer *s)
{
    g_autoptr(GError) error = NULL;

    if (!s->seed.given &&
        getrandom(s->seed.entropy, QHCA_SEED_BYTES, 0) != QHCA_SEED_BYTES) {
        qhca_die("cannot get random numbers: %s", g_strerror(errno));
    }
    s->deadline_ns = QHCA_NO_DEADLINE;
    s->card = qhca_new(&s->config, &qhca_host_ops, s, &error);
    for (unsigned i = 0; !error && i < s->first_faults->len; i++) {
        qhca_fault_list_add(s->card, s->first_faults->pdata[i], &error);
    }
    if (error) {
        qhca_die("%s", error->message);
    }
    qhca_pci_layout(&s->config, &s->layout);
    qhca_pci_reset(s);
}

void qhca_host_reset(QhcaServer *s)
{
    qhca_pci_reset(s);
    s->client.pending_vectors = 0;
    qhca_reset(s->card);
}

static void qhca_host_run_card(QhcaServer *s)
{
    if (s->deadline_ns <= qhca_clock_ns()) {
        s->deadline_ns = QHCA_NO_DEADLINE;
        s->scheduled = true;
    }
    if (s->scheduled) {
        s->scheduled = false;
        qhca_run(s->card);
    }
}

void qhca_host_serve(QhcaServer *s)
{
    QhcaNetdev *netdev = s->net.netdev;
    QhcaWait wait = { 0 };

    while (!s->quit) {
        qhca_net_flush(s);
        qhca_client_interrupt(s);
        if (s->traced) {
            fflush(s->trace_file);
        }

        qhca_wait_clear(&wait);
        qhca_wait_until(&wait, s->scheduled ? 0 : s->deadline_ns);
        qhca_client_prepare(s, &wait);
        netdev->prepare(netdev, &wait);
        qhca_control_prepare(&s->control, &wait);
        qhca_wait(&wait);

        /* Doorbells first: a frame may need a receive that they announce. */
        qhca_client_dispatch(s, &wait);
        netdev->dispatch(netdev, &wait);
        qhca_control_dispatch(s, &wait);
        qhca_host_run_card(s);
    }
    g_array_unref(wait.fds);
}
