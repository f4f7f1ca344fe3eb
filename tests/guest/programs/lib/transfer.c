/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Setting a transfer up, and what its two sides share. */
#include "transfer.h"

#include <poll.h>
#include <sched.h>

#define POOL_OFFSETS 65521
#define CONTROL_DEPTH (4 * MAX_ROUNDS_IN_FLIGHT)

static const struct operation operations[] = {
    { "write", IBV_WR_RDMA_WRITE, IBV_QP_EX_WITH_RDMA_WRITE,
      .landing = IN_TARGET_SLOT },
    { "write-imm", IBV_WR_RDMA_WRITE_WITH_IMM,
      IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM, IN_TARGET_SLOT, .immediate = true },
    { "send", IBV_WR_SEND, IBV_QP_EX_WITH_SEND, .landing = IN_RECEIVE_BUFFER },
    { "send-imm", IBV_WR_SEND_WITH_IMM, IBV_QP_EX_WITH_SEND_WITH_IMM,
      IN_RECEIVE_BUFFER, .immediate = true },
    { "read", IBV_WR_RDMA_READ, IBV_QP_EX_WITH_RDMA_READ,
      .landing = IN_INITIATOR_SLOT },
    { "fetch-add", IBV_WR_ATOMIC_FETCH_AND_ADD,
      IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD, IN_COUNTER, .one_word = true },
    { "compare-swap", IBV_WR_ATOMIC_CMP_AND_SWP,
      IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP, IN_COUNTER, .one_word = true },
    { "atomic-write", IBV_WR_ATOMIC_WRITE, IBV_QP_EX_WITH_ATOMIC_WRITE,
      IN_TARGET_SLOT, .one_word = true },
    /* A WRITE, then a FLUSH of its range. */
    { "flush", IBV_WR_FLUSH, IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_FLUSH,
      .landing = IN_TARGET_SLOT },
};

const struct operation *operation_named(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(operations); i++) {
        if (!strcmp(operations[i].name, name)) {
            return &operations[i];
        }
    }
    fail("no operation is named '%s'", name);
}

struct message transfer_message(const struct transfer *transfer, uint64_t n)
{
    const struct transfer_options *options = &transfer->options;
    uint64_t span = options->max_size - options->min_size;
    struct message message = { 0, options->min_size };
    uint64_t random;

    if (options->unchecked && !span) {
        return message;
    }
    random = scramble((options->seed << 32) + (uint32_t)n);
    message.pool_offset = (random >> 8 & 0xffff) % POOL_OFFSETS;
    if (span) {
        /* Each order of magnitude is about as likely as the next. */
        span >>= (random & 0xff) % (64 - __builtin_clzll(span));
        message.length += (random >> 24) % (span + 1);
    }
    return message;
}

size_t transfer_slot(const struct transfer *transfer, uint64_t n)
{
    if (transfer->options.unchecked) {
        return 0;
    }
    return n %
           ((uint64_t)transfer->rounds_in_flight * transfer->round_messages) *
           transfer->slot_bytes;
}

bool transfer_takes_receives(const struct transfer *transfer)
{
    const struct operation *operation = transfer->options.operation;

    return operation->immediate || operation->landing == IN_RECEIVE_BUFFER;
}

bool transfer_needs_credits(const struct transfer *transfer)
{
    return transfer_takes_receives(transfer) ||
           (transfer->options.operation->landing == IN_TARGET_SLOT &&
            !transfer->options.unchecked);
}

uint64_t transfer_counter(const struct transfer *transfer, uint64_t steps)
{
    return steps * (scramble(transfer->options.seed) | 1);
}

bool transfer_matches(const struct transfer *transfer, uint64_t n,
                      const uint8_t *bytes)
{
    struct message message = transfer_message(transfer, n);

    return transfer->options.unchecked ||
           !memcmp(bytes, region_at(transfer->pool, message.pool_offset),
                   message.length);
}

void transfer_check(const struct transfer *transfer, uint64_t n,
                    const uint8_t *bytes)
{
    struct message message;
    const uint8_t *expected;
    uint32_t at = 0;

    if (transfer_matches(transfer, n, bytes)) {
        return;
    }
    message = transfer_message(transfer, n);
    expected = region_at(transfer->pool, message.pool_offset);
    while (at + 1 < message.length && bytes[at] == expected[at]) {
        at++;
    }
    fail("wrong data: byte %u of %u in message %" PRIu64
         " is 0x%02x, not 0x%02x",
         at, message.length, n, bytes[at], expected[at]);
}

void transfer_tell(const struct transfer *transfer, uint32_t word)
{
    post(transfer->control, (struct ibv_send_wr){
                                .wr_id = CONTROL_ID,
                                .opcode = IBV_WR_SEND_WITH_IMM,
                                .imm_data = htobe32(word),
                            });
}

static void expect_control_word(const struct transfer *transfer)
{
    post_receive(transfer->control, CONTROL_ID, sge_of(transfer->slots, 0, 1));
}

bool transfer_hear(const struct transfer *transfer, const struct ibv_wc *wc,
                   uint32_t *word)
{
    if (wc->opcode != IBV_WC_RECV) {
        return false;
    }
    *word = be32toh(wc->imm_data);
    expect_control_word(transfer);
    return true;
}

static void sleep_until_event(struct ibv_cq *cq)
{
    struct pollfd readable = { cq->channel->fd, POLLIN, 0 };
    void *unused;

    if (poll(&readable, 1, PATIENCE / MILLISECOND) == 1) {
        MUST(ibv_get_cq_event(cq->channel, &cq, &unused));
        ibv_ack_cq_events(cq, 1);
    }
}

int transfer_poll_once(const struct transfer *transfer, struct ibv_wc *wc)
{
    int count = ibv_poll_cq(transfer->cq, POLL_BATCH, wc);

    CHECK(count >= 0);
    for (int i = 0; i < count; i++) {
        if (wc[i].status != IBV_WC_SUCCESS) {
            fail("QP 0x%x: %s (reason %u)", wc[i].qp_num,
                 ibv_wc_status_str(wc[i].status), wc[i].vendor_err);
        }
    }
    return count;
}

int transfer_poll(const struct transfer *transfer, struct ibv_wc *wc)
{
    struct ibv_cq *cq = transfer->cq;
    uint64_t deadline = 0, next_look = 0;
    unsigned int misses = 0;
    int count;

    while (!(count = transfer_poll_once(transfer, wc))) {
        misses++;
        if (cq->channel && misses % 2) {
            MUST(ibv_req_notify_cq(cq, 0));
        } else if (cq->channel || misses % 64 == 0) {
            uint64_t time = now();

            if (!deadline) {
                deadline = time + transfer->options.patience;
                next_look = time + SECOND;
            }
            if (time > deadline) {
                fail("stalled: nothing completes");
            }
            if (time > next_look) {
                CHECK(!mlx5_is_gone(cq->context));
                next_look = time + SECOND;
            }
            cq->channel ? sleep_until_event(cq) : (void)sched_yield();
        }
    }
    return count;
}

static void make_memory(struct transfer *transfer, const struct nic *nic)
{
    const struct transfer_options *options = &transfer->options;
    size_t slots =
        (size_t)transfer->rounds_in_flight * transfer->round_messages;
    int access = FULL_ACCESS;

    if (options->operation->opcode == IBV_WR_FLUSH) {
        access |= IBV_ACCESS_FLUSH_GLOBAL;
        transfer->options.path.access |= IBV_ACCESS_FLUSH_GLOBAL;
    }
    transfer->slot_bytes = roundup((size_t)options->max_size + GRH_BYTES, 8);
    transfer->slots = region_new(
        nic->pd, (options->unchecked ? 1 : slots) * transfer->slot_bytes,
        access);
    transfer->counters =
        region_new(nic->pd, options->qps * sizeof(uint64_t), FULL_ACCESS);
    transfer->pool = region_new(
        nic->pd, (size_t)options->max_size + POOL_OFFSETS, FULL_ACCESS);
    fill_seeded(transfer->pool->addr, transfer->pool->length, options->seed);
}

static void make_queues(struct transfer *transfer, const struct nic *nic)
{
    const struct transfer_options *options = &transfer->options;
    uint32_t depth = transfer->rounds_in_flight * options->batch;
    uint32_t total = depth * options->qps;
    struct ibv_comp_channel *channel = NULL;
    struct qp_shape shape = {
        .type = options->transport,
        .depth = options->operation->opcode == IBV_WR_FLUSH ? 2 * depth : depth,
        .sges = options->sges,
        .inline_bytes = options->inline_data ? options->max_size : 0,
        .send_ops = options->wr_api ? options->operation->send_ops : 0,
    };

    if (options->events) {
        channel = ibv_create_comp_channel(nic->context);
        CHECK(channel);
    }
    transfer->cq = ibv_create_cq(nic->context, (int)total + 2 * CONTROL_DEPTH,
                                 NULL, channel, 0);
    CHECK(transfer->cq);
    if (options->srq) {
        struct ibv_srq_init_attr attr = { .attr = { total, 1, 0 } };

        shape.srq = ibv_create_srq(nic->pd, &attr);
        CHECK(shape.srq);
    }

    transfer->control = qp_new(nic->pd, transfer->cq,
                               (struct qp_shape){ .depth = CONTROL_DEPTH });
    transfer->qps = allocate(options->qps, sizeof(void *));
    transfer->peer_qpns = allocate(options->qps, sizeof(uint32_t));
    for (uint32_t i = 0; i < options->qps; i++) {
        transfer->qps[i] = qp_new(nic->pd, transfer->cq, shape);
        transfer->peer_qpns[i] = transfer->qps[i]->qp_num;
    }
}

static void connect_queues(struct transfer *transfer, const struct nic *nic,
                           const struct peer *peer)
{
    const struct transfer_options *options = &transfer->options;

    transfer->remote.gid = nic->gid;
    transfer->remote.pool = target_of(transfer->pool, 0);
    transfer->remote.slots = target_of(transfer->slots, 0);
    transfer->remote.counters = target_of(transfer->counters, 0);
    peer_swap(peer, &transfer->remote, sizeof(transfer->remote));
    peer_swap(peer, transfer->peer_qpns, options->qps * sizeof(uint32_t));

    peer_connect(peer, nic, transfer->control, &options->path);
    for (int i = 0; i < CONTROL_DEPTH; i++) {
        expect_control_word(transfer);
    }
    for (uint32_t i = 0; i < options->qps; i++) {
        struct qp_address address = { transfer->remote.gid,
                                      transfer->peer_qpns[i] };

        qp_connect(nic, transfer->qps[i], address, &options->path);
    }
    if (options->transport == IBV_QPT_UD) {
        transfer->ah = ah_new(nic, transfer->remote.gid);
    }
}

static void check_counters(const struct transfer *transfer, uint64_t messages)
{
    const struct transfer_options *options = &transfer->options;
    const uint64_t *counters = transfer->counters->addr;
    uint64_t steps =
        options->operation->landing == IN_COUNTER ? messages / options->qps : 0;

    for (uint32_t i = 0; i < options->qps; i++) {
        CHECK_EQUAL(counters[i], transfer_counter(transfer, steps));
    }
}

struct transfer_result transfer_run(const struct nic *nic,
                                    const struct peer *peer,
                                    const struct transfer_options *options)
{
    struct transfer_result result = {};
    struct transfer transfer = {
        .options = *options,
        .rounds_in_flight = options->one_at_a_time ? 1 : MAX_ROUNDS_IN_FLIGHT,
        .round_messages = options->qps * options->batch,
    };

    make_memory(&transfer, nic);
    make_queues(&transfer, nic);
    connect_queues(&transfer, nic, peer);
    if (!peer->leads && transfer_takes_receives(&transfer)) {
        transfer_post_receives(&transfer);
    }
    peer_sync(peer);
    if (options->on_connected) {
        options->on_connected(&transfer);
    }

    if (peer->leads) {
        transfer_initiate(&transfer, &result);
        peer_send(peer, &result, sizeof(result));
        peer_receive(peer, &result.received, sizeof(result.received));
    } else {
        /* If it has nothing to check meanwhile, the target sleeps. */
        uint64_t received =
            transfer_needs_credits(&transfer) ? transfer_serve(&transfer) : 0;

        peer_receive(peer, &result, sizeof(result));
        check_counters(&transfer, result.messages);
        peer_send(peer, &received, sizeof(received));
    }
    free(transfer.peer_qpns);
    free((void *)transfer.qps);
    return result;
}
