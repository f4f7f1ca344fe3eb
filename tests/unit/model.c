/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Each flow is one direction of one connection, with a region at either end.
 * A request in flight has a slot of the local region to itself. Requests meet
 * in the remote region, where the order of posting decides the result.
 */
#include "fault.h"
#include "fixture.h"
#include "model.h"

#define CONNECTIONS 3 /* the last one receives through SRQs */
#define FLOWS (2 * CONNECTIONS)
#define LOG_DEPTH 4
#define DEPTH (1U << LOG_DEPTH)
#define SLOT 3072U
#define SHARED                                                     \
    8192U /* the remote region: this, then a slot for each receive \
           */
#define ATOMIC_CELLS 4

typedef struct Request {
    enum qhca_wqe_opcode opcode;
    bool signaled;
    uint32_t length;
    uint8_t bytes[SLOT]; /* what it sends, or must fetch */
} Request;

typedef struct Flow {
    DrvQp *requester;
    DrvQp *responder;
    DrvSrq *srq;
    uint32_t xrc_srqn;
    DrvMr *local;
    DrvMr *remote;
    uint8_t shared[SHARED];
    Request requests[DEPTH];
    uint64_t posted;
    uint64_t completed;
    uint64_t fetches_until;   /* one past the last READ that was posted */
    uint64_t messages[DEPTH]; /* the requests that consume a receive */
    uint64_t messages_posted;
    uint64_t receives_posted;
    uint64_t receives_completed;
} Flow;

typedef struct Model {
    const ModelOptions *options;
    GRand *rand;
    Flow flows[FLOWS];
    unsigned busy_kernel[SIM_MAX_HOSTS]; /* steps until it serves a fault */
    ModelResult result;
} Model;

static unsigned below(Model *m, unsigned limit)
{
    return g_rand_int_range(m->rand, 0, limit);
}

static void digest(Model *m, const void *data, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        m->result.digest =
            (m->result.digest ^ ((const uint8_t *)data)[i]) * 0x100000001b3;
    }
}

static SimFate choose_fate(SimHost *host, GByteArray *frame)
{
    Model *m = host->hooks.data;

    digest(m, &host->sim->now_ns, sizeof(host->sim->now_ns));
    digest(m, frame->data + frame->len - 4, 4); /* the ICRC stands for it */
    if (below(m, 100) < m->options->loss_percent) {
        return SIM_DROP;
    }
    if (below(m, 100) < m->options->duplicate_percent) {
        return SIM_DUPLICATE;
    }
    return below(m, 100) < m->options->reorder_percent ? SIM_DELAY : SIM_PASS;
}

static bool fetches(enum qhca_wqe_opcode opcode)
{
    return opcode >= QHCA_WQE_READ && opcode <= QHCA_WQE_FETCH_ADD;
}

static void plan_atomic(Model *m, Flow *flow, Request *request, DrvWr *wr)
{
    uint64_t at = 8 * below(m, ATOMIC_CELLS);
    uint64_t value;

    memcpy(&value, flow->shared + at, 8);
    memcpy(request->bytes, &value, 8);
    request->length = 8;
    wr->remote = drv_remote(flow->remote, at);
    wr->remote.swap_add = g_rand_int(m->rand) * UINT64_C(0x100000001);
    if (wr->opcode == QHCA_WQE_COMPARE_SWAP) {
        wr->remote.compare = value + below(m, 2);
        value = wr->remote.compare == value ? wr->remote.swap_add : value;
    } else {
        value += wr->remote.swap_add;
    }
    memcpy(flow->shared + at, &value, 8);
}

static void plan_transfer(Model *m, Flow *flow, Request *request, DrvWr *wr)
{
    uint32_t length = below(m, 3) ? below(m, SLOT + 1) : 256 * below(m, 5);
    uint32_t at = below(m, SHARED - length + 1);
    unsigned pattern = 1 + below(m, 1000000);

    request->length = length;
    if (wr->opcode >= QHCA_WQE_WRITE) {
        wr->remote = drv_remote(flow->remote, at);
    }
    if (wr->opcode == QHCA_WQE_READ) {
        memcpy(request->bytes, flow->shared + at, length);
        return;
    }
    for (uint32_t i = 0; i < length; i++) {
        request->bytes[i] = drv_pattern_byte(pattern, i);
    }
    drv_buf_write(flow->local->buf, wr->id % DEPTH * SLOT, request->bytes,
                  length);
    if (wr->opcode >= QHCA_WQE_WRITE) {
        memcpy(flow->shared + at, request->bytes, length);
    }
    if (wr->opcode != QHCA_WQE_WRITE) {
        flow->messages[flow->messages_posted++ % DEPTH] = wr->id;
        wr->immediate = wr->opcode == QHCA_WQE_SEND ? 0 : wr->id;
    }
    if (length <= QHCA_MAX_INLINE && below(m, 2)) {
        wr->inline_data = request->bytes;
        wr->inline_length = length;
    }
}

static void post_request(Model *m, Flow *flow)
{
    static const enum qhca_wqe_opcode opcodes[] = {
        QHCA_WQE_SEND,  QHCA_WQE_SEND_IMM,     QHCA_WQE_WRITE,
        QHCA_WQE_WRITE, QHCA_WQE_WRITE_IMM,    QHCA_WQE_READ,
        QHCA_WQE_READ,  QHCA_WQE_COMPARE_SWAP, QHCA_WQE_FETCH_ADD,
    };
    DrvWr wr = { opcodes[below(m, G_N_ELEMENTS(opcodes))], flow->posted++ };
    Request *request = &flow->requests[wr.id % DEPTH];
    uint64_t slot = wr.id % DEPTH * SLOT;
    struct qhca_sge sges[2];
    uint32_t split;

    (wr.opcode > QHCA_WQE_READ ? plan_atomic : plan_transfer)(m, flow, request,
                                                              &wr);
    split = wr.opcode > QHCA_WQE_READ ? 8 : below(m, request->length + 1);
    sges[0] = drv_sge(flow->local, slot, split);
    sges[1] = drv_sge(flow->local, slot + split, request->length - split);
    wr.sges = sges;
    wr.num_sge = 1 + (split < request->length);
    /* Without a fence, a READ may see what a later request writes. */
    if (wr.opcode == QHCA_WQE_READ) {
        flow->fetches_until = flow->posted;
    } else if (wr.opcode >= QHCA_WQE_WRITE &&
               flow->fetches_until > flow->completed) {
        wr.flags = QHCA_WQE_FENCE;
    }
    wr.unsignaled =
        below(m, 2) && flow->posted % 4 && flow->posted < m->options->requests;
    wr.xrc_srqn = flow->xrc_srqn;
    request->opcode = wr.opcode;
    request->signaled = !wr.unsignaled;
    flow->requester->drv->ops->post(flow->requester, &wr);
}

static void post_receive(Flow *flow)
{
    const DrvOps *ops = flow->responder->drv->ops;
    uint64_t id = flow->receives_posted++;
    struct qhca_sge sge =
        drv_sge(flow->remote, SHARED + id % DEPTH * SLOT, SLOT);

    if (flow->srq) {
        ops->post_srq(flow->srq, id, sge);
    } else {
        ops->post_recv(flow->responder, id, sge);
    }
}

static void check_bytes(const DrvMr *mr, uint64_t at, const uint8_t *wanted,
                        size_t length)
{
    uint8_t got[SHARED];

    drv_buf_read(mr->buf, at, got, length);
    g_assert_cmpmem(got, length, wanted, length);
}

static bool poll_success(Model *m, DrvCq *cq, struct qhca_cqe *cqe)
{
    if (!cq->drv->ops->poll(cq, cqe)) {
        return false;
    }
    DRV_OK(cqe->reason);
    g_assert_cmpuint(cqe->status, ==, QHCA_WC_SUCCESS);
    digest(m, cqe, sizeof(*cqe));
    m->result.completions++;
    return true;
}

static void check_receives(Model *m, Flow *flow)
{
    struct qhca_cqe cqe;

    while (poll_success(m, flow->responder->recv_cq, &cqe)) {
        uint64_t id = flow->messages[cqe.wr_id % DEPTH];
        const Request *request = &flow->requests[id % DEPTH];

        g_assert_cmpuint(cqe.wr_id, ==, flow->receives_completed);
        g_assert_cmpuint(cqe.wr_id, <, flow->messages_posted);
        g_assert_cmpuint(cqe.byte_length, ==, request->length);
        g_assert_cmpuint(GUINT32_FROM_BE(cqe.immediate), ==,
                         request->opcode == QHCA_WQE_SEND ? 0 : id);
        if (request->opcode != QHCA_WQE_WRITE_IMM) {
            check_bytes(flow->remote, SHARED + cqe.wr_id % DEPTH * SLOT,
                        request->bytes, request->length);
        }
        flow->receives_completed++;
    }
}

static void check_sends(Model *m, Flow *flow)
{
    struct qhca_cqe cqe;

    while (poll_success(m, flow->requester->send_cq, &cqe)) {
        g_assert_true(cqe.wr_id >= flow->completed && cqe.wr_id < flow->posted);
        for (; flow->completed <= cqe.wr_id; flow->completed++) {
            const Request *request = &flow->requests[flow->completed % DEPTH];

            g_assert_cmpint(request->signaled, ==,
                            flow->completed == cqe.wr_id);
            if (fetches(request->opcode)) {
                check_bytes(flow->local, flow->completed % DEPTH * SLOT,
                            request->bytes, request->length);
            }
        }
        /* A message is delivered before its sender hears so. */
        g_assert_true(flow->receives_completed == flow->messages_posted ||
                      flow->messages[flow->receives_completed % DEPTH] >=
                          flow->completed);
    }
    if (flow->completed == flow->posted) {
        check_bytes(flow->remote, 0, flow->shared, SHARED);
    }
}

/* Returns whether the flow has work left. */
static bool advance_flow(Model *m, Flow *flow)
{
    check_receives(m, flow);
    check_sends(m, flow);
    while (m->options->page_storm &&
           flow->receives_posted - flow->receives_completed < DEPTH) {
        post_receive(flow);
    }
    for (unsigned n = below(m, 4); n && flow->posted < m->options->requests &&
                                   flow->posted - flow->completed < DEPTH;
         n--) {
        post_request(m, flow);
    }
    /* Sparingly, so that senders often have to wait. */
    if (flow->receives_posted - flow->receives_completed < DEPTH &&
        below(m, 4) == 0) {
        post_receive(flow);
    }
    return flow->completed < m->options->requests;
}

static DrvMr *new_region(Model *m, DrvPd *pd, uint64_t length, uint32_t offset)
{
    if (m->options->on_demand) {
        return drv_on_demand_mr_new(pd, length, DRV_ACCESS_ALL);
    }
    return pd->drv->ops->mr_register(pd, drv_buf_new(pd->drv, length, offset),
                                     DRV_ACCESS_ALL);
}

/* One context: the near end of @out, and the far end of @in. */
static void open_context(Model *m, Drv *drv, Flow *out, Flow *in, bool with_srq)
{
    DrvQpInit init = { .log_entries = LOG_DEPTH };
    const DrvOps *ops = drv->ops;
    DrvPd *pd = ops->context_new(drv);

    drv->first_index = -below(m, 64);
    if (m->options->xrc) {
        DrvQpInit target = { QHCA_QP_XRC_TARGET, .xrcd = ops->xrcd_new(drv) };

        init.type = QHCA_QP_XRC_INITIATOR;
        out->requester = ops->qp_new(pd, init);
        in->responder = ops->qp_new(pd, target);
        in->responder->recv_cq = ops->cq_new(pd, LOG_DEPTH);
        in->srq =
            ops->srq_new(pd, LOG_DEPTH, target.xrcd, in->responder->recv_cq);
        in->xrc_srqn = in->srq->number;
    } else {
        init.srq = in->srq =
            with_srq ? ops->srq_new(pd, LOG_DEPTH, 0, NULL) : NULL;
        out->requester = in->responder = ops->qp_new(pd, init);
    }
    out->local = new_region(m, pd, DEPTH * SLOT, below(m, DRV_PAGE));
    in->remote =
        new_region(m, pd, SHARED + DEPTH * SLOT, 8 * below(m, DRV_PAGE / 8));
}

static void connect_flows(Model *m, Sim *sim, Flow pair[2], bool with_srq)
{
    struct qhca_qp_attr attr = drv_default_attr();

    open_context(m, sim->host[0].drv, &pair[0], &pair[1], with_srq);
    open_context(m, sim->host[1].drv, &pair[1], &pair[0], with_srq);
    attr.av.gid_index = below(m, DRV_NUM_GIDS);
    attr.path_mtu = 256 << below(m, 3);
    attr.sq_psn = ROCE_PSN_MASK - below(m, 200);
    attr.rq_psn = below(m, ROCE_PSN_MASK);
    attr.max_rd_atomic = attr.max_dest_rd_atomic = 1 << below(m, 5);
    if (m->options->page_storm) {
        attr.retry_count = m->options->seed % 8;
        attr.rnr_retry = 0;
    }
    drv_connect(pair[0].requester, pair[0].responder, attr);
    if (m->options->xrc) {
        drv_connect(pair[1].requester, pair[1].responder, attr);
    }
}

/* May take the page that was just served, and be away for several time-outs. */
static void spoil_fault(Model *m, const DrvMr *mr,
                        const struct qhca_event *event, unsigned *busy)
{
    if (below(m, 3)) {
        DRV_OK(drv_unmap_pages(mr, event->fault_iova, 1));
    }
    if (below(m, 16) == 0) {
        *busy = below(m, 100 * FLOWS);
    }
}

/* Plays the kernel: may take a page of @mr away, and may serve any faults. */
static void page(Model *m, const DrvMr *mr)
{
    Drv *drv = mr->buf->drv;
    unsigned *busy = &m->busy_kernel[drv->station - 1];
    struct qhca_event event;

    if (below(m, 16) == 0) {
        DRV_OK(drv_unmap_pages(mr, mr->iova + below(m, mr->buf->length), 1));
    }
    *busy -= *busy > 0;
    while (!*busy && below(m, 4) == 0 &&
           drv_poll_event(drv, QHCA_ASYNC_EQ, &event)) {
        for (const Flow *flow = m->flows; flow < m->flows + FLOWS; flow++) {
            mr = flow->local->buf->drv == drv ? flow->local : flow->remote;
            if (mr->key == event.fault_key) {
                drv_serve_fault(mr, &event);
                m->result.page_faults++;
                if (m->options->page_storm) {
                    spoil_fault(m, mr, &event, busy);
                }
            }
        }
    }
}

/* Each card may run, and each link deliver a little. */
static void step(Model *m, Sim *sim)
{
    bool busy = false;

    for (unsigned i = 0; i < sim->num_hosts; i++) {
        SimHost *host = &sim->host[i];

        if (below(m, 4)) {
            sim_run_card(host);
        }
        sim_link_deliver(host, below(m, 24));
        if (below(m, 8) == 0) {
            sim_link_release_delayed(host);
        }
    }
    for (unsigned i = 0; i < sim->num_hosts; i++) {
        busy |= sim->host[i].scheduled || sim->host[i].tx.frames.length;
    }
    sim->now_ns += busy ? DRV_MS / 10 : ACK_TIMEOUT_NS / 8;
}

ModelResult model_run(const ModelOptions *options)
{
    QhcaConfig config = fixture_config();
    g_autoptr(Sim) sim = sim_new_mixed(&config, options->faces, options->seed);
    g_autoptr(GRand) rand = g_rand_new_with_seed(options->seed);
    g_autofree Model *m = g_new0(Model, 1);
    uint64_t steps = 0;

    m->options = options;
    m->rand = rand;
    sim_start(sim);
    for (unsigned i = 0; i < FLOWS; i += 2) {
        connect_flows(m, sim, &m->flows[i], i + 2 == FLOWS);
    }
    for (unsigned i = 0; i < sim->num_hosts; i++) {
        sim->host[i].hooks.frame = choose_fate;
        sim->host[i].hooks.data = m;
        sim->host[i].tx.capacity = 1 + below(m, 64);
        if (options->mark_percent) {
            g_autofree char *spec =
                g_strdup_printf("mark,probability=%u%%", options->mark_percent);

            g_assert_true(qhca_fault_add(sim->host[i].card, spec, NULL));
        }
    }
    for (bool unfinished = true; unfinished; steps++) {
        g_assert_cmpuint(steps, <, 1000 * (uint64_t)options->requests);
        step(m, sim);
        if (options->between_steps) {
            options->between_steps(sim, options->data);
        }
        unfinished = false;
        for (unsigned i = 0; i < FLOWS; i++) {
            Flow *flow = &m->flows[i];

            unfinished |= advance_flow(m, flow);
            if (options->on_demand) {
                page(m, flow->local);
                page(m, flow->remote);
            }
        }
    }
    /* Stragglers on the link must change nothing. */
    sim_advance(sim, 10 * DRV_SECOND);
    for (unsigned i = 0; i < FLOWS; i++) {
        advance_flow(m, &m->flows[i]);
        g_assert_cmpuint(m->flows[i].receives_completed, ==,
                         m->flows[i].messages_posted);
    }
    g_assert_cmpint(sim_next_deadline(sim), ==, QHCA_NO_DEADLINE);
    for (unsigned i = 0; i < sim->num_hosts; i++) {
        const SimHost *host = &sim->host[i];

        m->result.losses += SIM_REFUSALS(host, PACKET_SEQ_ERR) +
                            SIM_REFUSALS(host, IMPLIED_NAK_SEQ_ERR) +
                            SIM_REFUSALS(host, LOCAL_ACK_TIMEOUT_ERR);
        m->result.retransmitted += SIM_COUNTER(host, RETRANSMITTED_PACKETS);
    }
    return m->result;
}
