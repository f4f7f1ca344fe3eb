/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The connection to QEMU, or to another vfio-user client. */
#include "server.h"

/* A guest that keeps writing doorbells must leave time for the network. */
#define MESSAGES_PER_TURN 128
#define MAX_COMPLAINTS 20

static void qhca_client_log(vfu_ctx_t *context, int level, const char *text)
{
    QhcaServer *s = vfu_get_private(context);

    if (s->client.complaints < MAX_COMPLAINTS) {
        s->client.complaints++;
        qhca_report("libvfio-user: %s%s", text,
                    s->client.complaints == MAX_COMPLAINTS ?
                        " (the last such message for this client)" :
                        "");
    }
}

static void qhca_client_set_logging(QhcaClient *client, bool on)
{
    vfu_setup_log(client->context, on ? qhca_client_log : NULL, LOG_ERR);
}

/* libvfio-user calls this for a reset, and also when the client has gone. */
static int qhca_client_reset(vfu_ctx_t *context, vfu_reset_type_t type)
{
    qhca_host_reset(vfu_get_private(context));
    return 0;
}

void qhca_client_listen(QhcaServer *s, const char *path)
{
    vfu_ctx_t *context;

    qhca_socket_remove_stale(path);
    context = vfu_create_ctx(VFU_TRANS_SOCK, path, LIBVFIO_USER_FLAG_ATTACH_NB,
                             s, VFU_DEV_TYPE_PCI);
    if (!context) {
        qhca_die("cannot listen at %s: %s", path, g_strerror(errno));
    }
    qhca_unlink_at_exit(path);
    s->client.context = context;
    qhca_client_set_logging(&s->client, true);
    if (!qhca_pci_setup_regions(s) || !qhca_dma_setup(s) ||
        vfu_setup_device_nr_irqs(context, VFU_DEV_MSIX_IRQ,
                                 s->layout.msix.vectors) ||
        vfu_setup_device_reset_cb(context, qhca_client_reset) ||
        vfu_realize_ctx(context)) {
        qhca_die("cannot set the device up: %s", g_strerror(errno));
    }
}

void qhca_client_prepare(QhcaServer *s, QhcaWait *wait)
{
    s->client.slot =
        qhca_wait_for_fd(wait, vfu_get_poll_fd(s->client.context), POLLIN);
}

static void qhca_client_attach(QhcaClient *client)
{
    client->complaints = 0;
    client->attached = !vfu_attach_ctx(client->context);
    if (client->attached) {
        qhca_closer_start(&client->closer, vfu_get_poll_fd(client->context));
    } else if (errno != EAGAIN) {
        qhca_report("turned away a client that does not speak vfio-user");
    }
}

static void qhca_client_detached(QhcaServer *s)
{
    qhca_closer_stop(&s->client.closer);
    s->client.attached = false;
    s->quit = !s->client.persist;
    qhca_report("QEMU has disconnected; %s",
                s->quit ? "exiting" : "the card is reset, and waits for it");
}

void qhca_client_dispatch(QhcaServer *s, const QhcaWait *wait)
{
    QhcaClient *client = &s->client;
    int served = 1;

    if (!qhca_wait_events(wait, client->slot)) {
        return;
    }
    if (!client->attached) {
        qhca_client_attach(client);
        return;
    }
    for (unsigned i = 0; i < MESSAGES_PER_TURN && served > 0; i++) {
        served = vfu_run_ctx(client->context);
    }
    if (served >= 0) {
        return;
    }
    if (errno == ENOTCONN) {
        qhca_client_detached(s);
    } else {
        /* The library lets go of a client only at the end of its input. */
        qhca_report("dropping the client: %s", g_strerror(errno));
        shutdown(vfu_get_poll_fd(client->context), SHUT_RDWR);
    }
}

/*
 * Raises the pending interrupts. QEMU gives us no eventfd for a vector until
 * the guest first unmasks it; until then, the vector stays pending.
 */
void qhca_client_interrupt(QhcaServer *s)
{
    QhcaClient *client = &s->client;

    if (!client->pending_vectors || !qhca_pci_is_bus_master(s)) {
        return;
    }
    qhca_client_set_logging(client, false);
    for (unsigned vector = 0; vector < s->layout.msix.vectors; vector++) {
        uint64_t bit = UINT64_C(1) << vector;

        if ((client->pending_vectors & bit) &&
            !vfu_irq_trigger(client->context, vector)) {
            client->pending_vectors &= ~bit;
        }
    }
    qhca_client_set_logging(client, true);
}
