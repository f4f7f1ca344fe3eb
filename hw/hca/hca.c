/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Creation, reset, and the calls that the host makes. */
#include "face/native/command.h"
#include "fault/points.h"
#include "transport/scheduler.h"
#include "port/port.h"

/* What one qhca_run() may do. */
#define RUN_TIMERS 256
#define RUN_STEPS 64
#define RUN_ETH_FRAMES 32
#define RUN_RESET_BUDGET 2048 /* see qhca_tables_clear() */

static void clear_function(QhcaCard *card)
{
    qhca_cmdq_reset(card);
    card->resetting = !qhca_tables_clear(card, RUN_RESET_BUDGET);
    for (unsigned i = 0; i < QHCA_NUM_EQS; i++) {
        QhcaEq *eq = &card->eqs[i];

        while (eq->waiting.head) {
            qhca_event_cancel(card, eq->waiting.head->data);
        }
        qhca_pages_free(card, NULL, &eq->ring.pages);
        memset(eq, 0, sizeof(*eq));
    }
    card->eqs_behind = 0;
    card->enabled = false;
    card->fatal = false;
    card->features = 0;
}

void qhca_finish_reset(QhcaCard *card)
{
    if (card->resetting) {
        card->resetting = !qhca_tables_clear(card, INT64_MAX);
    }
}

static void draw_seed(QhcaCard *card)
{
    uint8_t seed[QHCA_SEED_BYTES];

    card->ops->get_seed(card->host, seed);
    qhca_random_seed(&card->random, seed);
}

QhcaCard *qhca_new(const QhcaConfig *config, const QhcaHostOps *ops, void *host,
                   GError **error)
{
    QhcaCard *card = g_new0(QhcaCard, 1);

    if (!qhca_config_check(config, error) ||
        !qhca_random_open(&card->random, error)) {
        g_free(card);
        return NULL;
    }
    card->config = *config;
    card->ops = ops;
    card->host = host;
    card->timers.heap = g_ptr_array_new();
    card->timers.host_deadline_ns = QHCA_NO_DEADLINE;
    draw_seed(card);
    qhca_tables_init(card);
    qhca_faults_new(card);
    qhca_port_new(card);
    return card;
}

void qhca_free(QhcaCard *card)
{
    if (!card) {
        return;
    }
    clear_function(card);
    qhca_finish_reset(card);
    qhca_port_free(card);
    qhca_faults_free(card);
    qhca_tables_free(card);
    g_queue_clear_full(&card->dead_page_tables, (GDestroyNotify)g_tree_unref);
    qhca_random_close(&card->random);
    g_ptr_array_unref(card->timers.heap);
    g_free(card->refusals.ring);
    g_free(card);
}

void qhca_reset(QhcaCard *card)
{
    clear_function(card);
    draw_seed(card);
    qhca_port_reset(card);

    /* The host may have cancelled both with the reset. */
    card->run_scheduled = false;
    card->timers.host_deadline_ns = QHCA_NO_DEADLINE;
    card->ops->set_timer(card->host, QHCA_NO_DEADLINE);
    qhca_reschedule(card);
}

void qhca_fail(QhcaCard *card, const char *cause)
{
    if (card->fatal) {
        return;
    }
    card->fatal = true;
    qhca_refuse(card, QHCA_REASON_CARD_FATAL, "fatal error: %s", cause);
    if (!card->paused) {
        qhca_interrupt(card, QHCA_ASYNC_EQ);
    }
}

static bool has_work(const QhcaCard *card)
{
    if (!qhca_is_running(card)) {
        return card->resetting && !card->paused;
    }
    return qhca_scheduler_has_work(card) || qhca_port_has_work(card) ||
           qhca_cmdq_has_work(card) || card->eqs_behind;
}

void qhca_reschedule(QhcaCard *card)
{
    if (qhca_is_running(card)) {
        qhca_timers_sync(card);
    }
    if (!card->run_scheduled && has_work(card)) {
        card->run_scheduled = true;
        card->ops->schedule(card->host);
    }
}

void qhca_run(QhcaCard *card)
{
    bool rdma_first = card->scheduler.rdma_first;

    card->run_scheduled = false;
    if (card->resetting) {
        card->resetting = !qhca_tables_clear(card, RUN_RESET_BUDGET);
    }
    if (qhca_is_running(card)) {
        qhca_eqs_catch_up(card);
        qhca_cmdq_run(card);
        qhca_timers_run(card, RUN_TIMERS);
    }
    /* Either can fill the link alone, so each opening has another first. */
    if (qhca_port_can_send(card)) {
        card->scheduler.rdma_first = !rdma_first;
    }
    if (rdma_first) {
        qhca_scheduler_run(card, RUN_STEPS);
    }
    if (qhca_is_running(card)) {
        qhca_port_run(card, RUN_ETH_FRAMES);
    }
    if (!rdma_first) {
        qhca_scheduler_run(card, RUN_STEPS);
    }
    qhca_reschedule(card);
}

void qhca_receive(QhcaCard *card, const uint8_t *frame, size_t length)
{
    if (!qhca_is_running(card)) {
        qhca_refuse_quietly(card, QHCA_REASON_CARD_FATAL, 0);
        return;
    }
    qhca_port_receive(card, frame, length);
    qhca_reschedule(card);
}

void qhca_link_writable(QhcaCard *card)
{
    qhca_port_writable(card);
    qhca_reschedule(card);
}

void qhca_set_link(QhcaCard *card, bool up)
{
    qhca_port_set_link(card, up);
    qhca_reschedule(card);
}

void qhca_set_batching(QhcaCard *card, bool batching)
{
    card->batching = batching;
}

void qhca_set_paused(QhcaCard *card, bool paused)
{
    if (card->paused == paused) {
        return;
    }
    card->paused = paused;
    if (paused) {
        return;
    }
    card->run_scheduled = false;
    card->timers.host_deadline_ns = QHCA_NO_DEADLINE;
    if (card->fatal) {
        qhca_interrupt(card, QHCA_ASYNC_EQ);
    }
    for (unsigned i = 0; i < QHCA_NUM_EQS; i++) {
        qhca_eq_deliver(card, i);
    }
    qhca_reschedule(card);
}
