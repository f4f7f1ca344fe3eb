/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Making, resetting and freeing a card. */
#include "control/control.h"
#include "fault/held.h"
#include "fault/match.h"
#include "queue/connection.h"
#include "queue/mcast.h"
#include "verbs/object.h"

#define RUN_RESET_BUDGET 2048 /* see qhca_objects_clear() */

static void clear_objects(QhcaCard *card, int64_t budget)
{
    const QhcaFace *face = card->face;

    if (card->resetting &&
        (!face->clear_objects || face->clear_objects(card, &budget)) &&
        qhca_objects_clear(card, budget)) {
        if (face->end_reset) {
            face->end_reset(card);
        }
        card->resetting = false;
    }
}

void qhca_continue_reset(QhcaCard *card)
{
    clear_objects(card, RUN_RESET_BUDGET);
}

void qhca_finish_reset(QhcaCard *card)
{
    clear_objects(card, INT64_MAX);
}

static void clear_function(QhcaCard *card)
{
    /* First, or destroying their objects would write them. */
    qhca_held_discard(card, &card->faults->held);
    card->face->reset(card);
    card->resetting = true;
    qhca_continue_reset(card);
    qhca_eqs_reset(card);
    card->enabled = false;
    card->fatal = false;
    card->features = 0;
}

static void draw_seed(QhcaCard *card)
{
    uint8_t seed[QHCA_SEED_BYTES];

    card->ops->get_seed(card->host, seed);
    qhca_random_seed(&card->random, seed);
}

QhcaCard *qhca_card_new(const QhcaFace *face, const QhcaConfig *config,
                        const QhcaHostOps *ops, void *host, GError **error)
{
    QhcaCard *card = g_malloc0(face->card_size);

    if (!qhca_config_check(config, error) ||
        !qhca_random_open(&card->random, error)) {
        g_free(card);
        return NULL;
    }
    card->config = *config;
    card->face = face;
    card->ops = ops;
    card->host = host;
    card->timers.heap = g_ptr_array_new();
    card->timers.host_deadline_ns = QHCA_NO_DEADLINE;
    draw_seed(card);
    card->eqs = g_new0(QhcaEq, face->num_eqs);
    qhca_tables_init(card);
    card->connections = qhca_connections_new();
    card->groups = qhca_groups_new();
    card->dm_blocks = qhca_dm_blocks_new();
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
    g_tree_unref(card->connections);
    g_tree_unref(card->groups);
    g_tree_unref(card->dm_blocks);
    g_free(card->eqs);
    g_queue_clear_full(&card->dead_page_tables, (GDestroyNotify)g_tree_unref);
    qhca_random_close(&card->random);
    g_ptr_array_unref(card->timers.heap);
    g_free(card->refusals.entries);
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
