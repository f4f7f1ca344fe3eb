/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The stream as a whole. */
#include "control/control.h"
#include "fault.h"
#include "state/codec.h"

/* For what takes no card memory: the port, the faults and the log. */
#define UNCHARGED_BYTES (UINT64_C(16) << 20)

static void code_header(QhcaCodec *c)
{
    const char *expected = c->card->face->state_magic;
    char magic[QHCA_STATE_MAGIC_BYTES];

    qhca_codec_enter(c, "header", 0);
    memcpy(magic, expected, sizeof(magic));
    qhca_codec_bytes(c, magic, sizeof(magic));
    qhca_codec_require(c,
                       memcmp(magic, QHCA_STATE_MAGIC_PREFIX,
                              strlen(QHCA_STATE_MAGIC_PREFIX)) == 0,
                       "this is not the state of a qhca card");
    if (qhca_codec_builds(c) && memcmp(magic, expected, sizeof(magic)) != 0) {
        g_set_error(&c->error, QHCA_ERROR, QHCA_ERROR_INVALID,
                    "the state was saved by a card with another face");
    }
    c->version = QHCA_STATE_VERSION;
    qhca_codec_u32(c, &c->version);
    if (qhca_codec_builds(c) &&
        (!c->version || c->version > QHCA_STATE_VERSION)) {
        g_set_error(
            &c->error, QHCA_ERROR, QHCA_ERROR_INVALID,
            "the state has version %u, but this card reads only up to %u",
            c->version, QHCA_STATE_VERSION);
    }
    qhca_codec_properties(c);
}

static void code_function(QhcaCodec *c)
{
    QhcaCard *card = c->card;

    qhca_codec_enter(c, "function", 0);
    qhca_codec_bytes(c, card->random.seed, sizeof(card->random.seed));
    if (c->loading) {
        qhca_random_seed(&card->random, card->random.seed);
    }
    qhca_codec_bool(c, &card->enabled);
    qhca_codec_bool(c, &card->fatal);
    qhca_codec_u64(c, &card->features);
    qhca_codec_require(c, !(card->features & ~card->config.features),
                       "a feature is enabled that the card lacks");
    card->face->code_function(c);
    for (unsigned i = 0; i < card->face->num_eqs; i++) {
        qhca_codec_enter(c, "EQ", i);
        qhca_codec_eq(c, &card->eqs[i]);
        /* Not in the stream: a face whose guests choose it saves it itself. */
        if (c->loading) {
            card->eqs[i].vector = i;
        }
    }
}

static void code_card(QhcaCodec *c)
{
    qhca_codec_faults(c);
    code_function(c);
    qhca_codec_macsec(c);
    qhca_codec_port(c);
    qhca_codec_tables(c);
    qhca_codec_groups(c);
    if (c->card->face->code_objects && qhca_codec_ok(c)) {
        c->card->face->code_objects(c);
    }
    qhca_codec_changeable_pages(c);
    if (c->version >= 3) {
        qhca_codec_held_entries(c);
    }
    qhca_codec_history(c);
}

size_t qhca_state_max_length(const QhcaCard *card)
{
    /* Hosts count in 32 signed bits. */
    return MIN(((uint64_t)card->config.memory_mib << 20) + UNCHARGED_BYTES,
               INT32_MAX);
}

typedef struct Secret {
    size_t length;
    uint8_t bytes[];
} Secret;

static void wipe(void *data)
{
    Secret *secret = data;

    explicit_bzero(secret->bytes, secret->length);
    g_free(secret);
}

/* It measures first, since a growing buffer would leave copies of the keys. */
GBytes *qhca_state_save(QhcaCard *card, GError **error)
{
    g_autoptr(GHashTable) ranks = g_hash_table_new(NULL, NULL);
    QhcaCodec c = { .card = card, .now_ns = qhca_now_ns(card), .ranks = ranks };
    Secret *secret;

    qhca_finish_reset(card);
    qhca_codec_rank_all(&c);
    code_header(&c);
    code_card(&c);
    secret = c.position <= qhca_state_max_length(card) ?
                 g_try_malloc(sizeof(*secret) + c.position) :
                 NULL;
    if (!secret) {
        g_set_error(
            error, QHCA_ERROR, QHCA_ERROR_INVALID,
            "the card's state of %zu bytes is too large to save: %s",
            c.position,
            c.position > qhca_state_max_length(card) ?
                "a stream is at most memory-mib plus 16 MiB, and below 2 GiB" :
                "the host is out of memory");
        return NULL;
    }
    secret->length = c.position;
    c.output = secret->bytes;
    c.position = 0;
    code_header(&c);
    code_card(&c);
    return g_bytes_new_with_free_func(secret->bytes, secret->length, wipe,
                                      secret);
}

static void forget_all(QhcaCard *card)
{
    qhca_reset(card);
    qhca_finish_reset(card);
    qhca_fault_clear(card);
}

bool qhca_state_load(QhcaCard *card, const void *stream, size_t length,
                     QhcaLoadMode mode, GError **error)
{
    QhcaCodec c = {
        .card = card,
        .loading = true,
        .mode = mode,
        .now_ns = qhca_now_ns(card),
        .input = stream,
        .length = length,
    };

    g_assert(card->paused);
    code_header(&c);
    qhca_codec_at_most(&c, "the stream's length", length,
                       qhca_state_max_length(card));
    if (qhca_codec_ok(&c)) {
        forget_all(card);
        /* The loader asks the rules of commands, whose sentences name one. */
        card->command.name = "the stream";
        qhca_codec_begin_places(&c);
        code_card(&c);
        qhca_codec_require(&c, c.position == length,
                           "the stream goes on past its end");
        qhca_codec_end_places(&c);
        if (qhca_codec_ok(&c)) {
            qhca_codec_announce_changes(&c);
        } else {
            forget_all(card);
        }
    }
    if (c.error) {
        g_propagate_error(error, c.error);
    }
    return qhca_codec_ok(&c);
}
