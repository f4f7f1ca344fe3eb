/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The engine behind a face that has nothing in common with the native one: no
 * registers, no commands and no guest memory. The test calls the verbs itself.
 */
#include "control/control.h"
#include "fault.h"
#include "fixture.h"
#include "inspect/inspect.h"
#include "verbs/memory.h"
#include "verbs/object.h"
#include "verbs/port.h"
#include "verbs/qp.h"
#include "verbs/queues.h"

#define DATA_BYTES 32
#define BUFFER_BYTES 128
/* As where a WQE takes several blocks of its ring. */
#define UNITS_OF_A_SEND 2

typedef struct Toy {
    QhcaCard card;
    QhcaQp *qp;
    QhcaDm *dm;
    QhcaAv av;
    QhcaSge buffer;

    /* What stands for its rings. */
    const char *message;
    unsigned sends;
    unsigned receives;
    QhcaCompletion next;
    QhcaCompletion completions[4];
} Toy;

static Toy *toy_of(const QhcaCard *card)
{
    return QHCA_CONTAINER_OF(card, Toy, card);
}

static void do_nothing(QhcaCard *card)
{
}

static bool never(const QhcaCard *card)
{
    return false;
}

static void send_no_frames(QhcaCard *card, unsigned budget)
{
}

static QhcaRing *open_ring(QhcaCard *card, QhcaRingUse use,
                           const void *description, const QhcaRing *replaced,
                           QhcaReason *reason)
{
    QhcaRing ring = { .use = use,
                      .entries = G_N_ELEMENTS(toy_of(card)->completions),
                      .entry_bytes = DATA_BYTES,
                      .data_bytes = DATA_BYTES };

    return g_memdup2(&ring, sizeof(ring));
}

static void close_ring(QhcaCard *card, QhcaRing *ring)
{
    g_free(ring);
}

static QhcaReason read_producer(QhcaCard *card, QhcaWorkQueue *work)
{
    const Toy *toy = toy_of(card);

    work->posted = work->ring->use.kind == QHCA_RING_SQ ?
                       (toy->sends - work->fetched) * UNITS_OF_A_SEND :
                       toy->receives - work->fetched;
    return QHCA_OK;
}

static QhcaReason decode_send(Toy *toy, QhcaSendWqe *wqe)
{
    QhcaCard *card = &toy->card;
    size_t length = strlen(toy->message);
    QhcaReason reason = qhca_wqe_set_opcode(card, toy->qp, wqe, QHCA_WQE_SEND);

    if (!reason) {
        reason = qhca_wqe_set_flags(card, toy->qp, wqe,
                                    QHCA_WQE_SIGNALED | QHCA_WQE_INLINE |
                                        QHCA_WQE_INLINE_AV);
    }
    if (!reason) {
        reason = qhca_path_bind(card, &toy->av, &toy->qp->attr.path);
    }
    if (!reason) {
        reason = qhca_wqe_check_inline(card, toy->qp, wqe, length, 0);
    }
    if (reason) {
        return reason;
    }
    memcpy(wqe->sges, toy->message, length);
    wqe->datagram.dest_qpn = toy->qp->object.number;
    wqe->datagram.qkey = DRV_QKEY;
    return qhca_wqe_set_length(card, toy->qp, wqe, length);
}

static QhcaReason fetch_send(QhcaCard *card, QhcaQp *qp, QhcaSendWqe *wqe)
{
    qp->sq.work.posted -= UNITS_OF_A_SEND;
    wqe->wr_id = 'S';
    wqe->reason = decode_send(toy_of(card), wqe);
    return QHCA_OK;
}

static QhcaReason fetch_receive(QhcaCard *card, QhcaWorkQueue *work,
                                QhcaRecvWqe *wqe)
{
    work->posted--;
    wqe->wr_id = 'R';
    wqe->length = BUFFER_BYTES;
    wqe->num_sge = 1;
    wqe->sges[0] = toy_of(card)->buffer;
    return QHCA_OK;
}

/* The CQ of this face is in the card, so its entries have no bytes. */
static void encode_completion(QhcaCard *card, const QhcaCompletion *completion,
                              uint8_t *entry)
{
    toy_of(card)->next = *completion;
}

static void stamp_entry(const QhcaRing *ring, uint32_t index, uint8_t *entry)
{
}

static QhcaReason write_entry(QhcaCard *card, const QhcaRing *ring,
                              uint32_t index, uint8_t *entry)
{
    toy_of(card)->completions[index] = toy_of(card)->next;
    return QHCA_OK;
}

static const QhcaCommandName toy_commands[] = { { 0x900, "WIND_UP" }, { 0 } };

static const QhcaFace toy_face = {
    .card_size = sizeof(Toy),
    .num_eqs = 1,
    .num_vectors = 40,
    .commands = toy_commands,
    .context_noun = "user",
    .context_column = "user",
    .context_limit = QHCA_LIMIT(max_pds),
    .reset = do_nothing,
    .has_work = never,
    .run_commands = do_nothing,
    .send_frames = send_no_frames,
    .open_ring = open_ring,
    .close_ring = close_ring,
    .read_producer = read_producer,
    .fetch_send = fetch_send,
    .fetch_receive = fetch_receive,
    .encode_completion = encode_completion,
    .stamp_entry = stamp_entry,
    .write_entry = write_entry,
};

static uint32_t number_of(const void *object)
{
    g_assert_nonnull(object);
    return ((const QhcaObject *)object)->number;
}

static void start_port(Toy *toy)
{
    QhcaGidInit gid = { .gid = { 0xfd, [15] = 1 }, .mac = { 2, [5] = 1 } };

    DRV_OK(qhca_port_configure(&toy->card, gid.mac, 1500, QHCA_PORT_ENABLED));
    DRV_OK(qhca_port_set_gid(&toy->card, 0, &gid));
    toy->av.type = QHCA_AV_ROCE;
    memcpy(toy->av.dgid, gid.gid, sizeof(gid.gid));
    memcpy(toy->av.dmac, gid.mac, sizeof(gid.mac));
}

/* A user's UD QP, whose CQ and device memory are another context's. */
static void make_objects(Toy *toy)
{
    QhcaCard *card = &toy->card;
    QhcaReason reason = QHCA_OK;
    uint32_t shared = number_of(qhca_context_create(card, true, &reason));
    uint32_t user = number_of(qhca_context_create(card, false, &reason));
    uint32_t pd = number_of(qhca_pd_create(card, user, &reason));
    QhcaCqInit cq = { .context = shared };
    QhcaQpInit qp = { .type = QHCA_QP_UD, .context = user, .pd = pd };
    QhcaMrInit mr = { .kind = QHCA_MR_DEVICE,
                      .pd = pd,
                      .access = QHCA_ACCESS_LOCAL_WRITE,
                      .length = BUFFER_BYTES };
    QhcaMpt *region;

    DRV_OK(qhca_eq_create(card, &(QhcaEqInit){ 0 }));
    qp.send_cq = qp.recv_cq = number_of(qhca_cq_create(card, &cq, &reason));
    toy->qp = qhca_qp_create(card, &qp, &reason);
    DRV_OK(reason);
    toy->dm = qhca_dm_create(card, shared, BUFFER_BYTES, QHCA_MIN_PAGE_SHIFT,
                             &reason);
    mr.dm = number_of(toy->dm);
    region = qhca_mr_create(card, &mr, NULL, &reason);
    DRV_OK(reason);
    toy->buffer = (QhcaSge){ 0, BUFFER_BYTES, qhca_mpt_key(region) };
}

static void move_qp(Toy *toy, enum qhca_qp_state state, uint32_t mask)
{
    QhcaQpValues values = { .state = state, .attr.qkey = DRV_QKEY };

    DRV_OK(qhca_qp_modify(&toy->card, toy->qp, QHCA_QP_ATTR_STATE | mask,
                          &values));
}

typedef struct Stage {
    Sim *sim;
    Toy *toy;
} Stage;

static void set_up(Stage *s, const void *unused)
{
    SimHost *host;

    s->sim = sim_new(1, NULL, 1);
    host = &s->sim->host[0];
    s->toy = toy_of(
        qhca_card_new(&toy_face, &host->config, &sim_host_ops, host, NULL));
    s->toy->card.features = host->config.features;
    start_port(s->toy);
    make_objects(s->toy);
    move_qp(s->toy, QHCA_QPS_INIT, QHCA_QP_ATTR_QKEY);
    move_qp(s->toy, QHCA_QPS_RTR, 0);
    move_qp(s->toy, QHCA_QPS_RTS, QHCA_QP_ATTR_SQ_PSN);
}

static void tear_down(Stage *s, const void *unused)
{
    qhca_free(&s->toy->card);
    sim_free(s->sim);
}

static void send_to_itself(Toy *toy, const char *message)
{
    toy->message = message;
    toy->receives++;
    toy->sends++;
    qhca_qp_send_doorbell(&toy->card, toy->qp);
}

static void test_message(Stage *s, const void *unused)
{
    const QhcaCompletion *sent = &s->toy->completions[0];
    const QhcaCompletion *received = &s->toy->completions[1];
    uint64_t dmas = s->sim->host[0].dma_count;

    send_to_itself(s->toy, "hello");
    g_assert_cmpuint(sent->wr_id, ==, 'S');
    g_assert_cmpuint(sent->status, ==, QHCA_WC_SUCCESS);
    g_assert_cmpuint(received->wr_id, ==, 'R');
    g_assert_cmpuint(received->status, ==, QHCA_WC_SUCCESS);
    g_assert_cmpuint(received->length, ==, QHCA_GRH_BYTES + strlen("hello"));
    g_assert_cmpstr((char *)s->toy->dm->bytes + QHCA_GRH_BYTES, ==, "hello");
    g_assert_cmpuint(s->sim->host[0].dma_count, ==, dmas);
}

/* The engine sized the WQE, so the face need not know how much it holds. */
static void test_data_must_fit(Stage *s, const void *unused)
{
    g_autofree char *message = g_strnfill(DATA_BYTES + 1, 'x');

    send_to_itself(s->toy, message);
    g_assert_cmpuint(s->toy->completions[0].status, ==, QHCA_WC_LOC_QP_OP_ERR);
    g_assert_cmpuint(s->toy->completions[0].reason, ==,
                     QHCA_REASON_WQE_MALFORMED);
}

static void test_words_are_the_faces(Stage *s, const void *unused)
{
    QhcaCard *card = &s->toy->card;
    g_autofree char *pds = NULL;
    unsigned table = 0;

    g_assert_true(qhca_fault_add(card, "fail-command,command=wind-up", NULL));
    g_assert_false(qhca_fault_add(card, "fail-command,command=enable", NULL));
    g_assert_true(qhca_fault_add(card, "lose-interrupt,vector=39", NULL));
    g_assert_false(qhca_fault_add(card, "lose-interrupt,vector=40", NULL));
    while (!g_str_equal(qhca_inspect_name(table), "pd")) {
        table++;
    }
    pds = qhca_inspect(card, table, 0);
    g_assert_nonnull(strstr(pds, "\"user\":1"));
}

#define ADD(path, name) \
    g_test_add("/face/" path, Stage, NULL, set_up, test_##name, tear_down)

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD("message", message);
    ADD("data-must-fit", data_must_fit);
    ADD("words-are-the-faces", words_are_the_faces);
    return g_test_run();
}
