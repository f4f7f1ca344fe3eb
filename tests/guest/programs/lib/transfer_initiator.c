/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The side of a transfer that posts the messages. */
#include "transfer.h"

#define MAX_LATENCY_SAMPLES (1U << 20)

struct initiator {
    const struct transfer *transfer;
    struct transfer_result *result;
    /* In rounds. */
    uint64_t posted, completed, credited;
    uint32_t batches_left[MAX_ROUNDS_IN_FLIGHT];
    uint64_t posted_at;
    uint64_t *latencies;
    struct ibv_send_wr wrs[MAX_BATCH];
    struct ibv_sge sges[MAX_BATCH][MAX_SGES];
};

static void split(struct ibv_send_wr *wr, struct ibv_sge whole, uint32_t pieces)
{
    pieces = MIN(pieces, whole.length);
    wr->num_sge = (int)pieces;
    for (uint32_t i = 0; i < pieces; i++) {
        uint32_t length = whole.length / (pieces - i);

        wr->sg_list[i] = (struct ibv_sge){ whole.addr, length, whole.lkey };
        whole.addr += length;
        whole.length -= length;
    }
}

static void describe_atomic(const struct transfer *transfer, uint64_t n,
                            struct ibv_send_wr *wr)
{
    uint32_t qps = transfer->options.qps;

    wr->wr.atomic.remote_addr =
        transfer->remote.counters.addr + n % qps * sizeof(uint64_t);
    wr->wr.atomic.rkey = transfer->remote.counters.rkey;
    if (wr->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
        wr->wr.atomic.compare_add = transfer_counter(transfer, 1);
    } else {
        wr->wr.atomic.compare_add = transfer_counter(transfer, n / qps);
        wr->wr.atomic.swap = transfer_counter(transfer, n / qps + 1);
    }
}

/* Returns the message's length. */
static uint32_t describe(const struct transfer *transfer, uint64_t n,
                         struct ibv_send_wr *wr)
{
    const struct transfer_options *options = &transfer->options;
    struct message message = transfer_message(transfer, n);
    size_t slot = transfer_slot(transfer, n);
    struct ibv_sge local =
        sge_of(transfer->pool, message.pool_offset, message.length);

    wr->imm_data = htobe32(n);
    switch (options->operation->landing) {
    case IN_RECEIVE_BUFFER:
        wr->wr.ud.ah = transfer->ah;
        wr->wr.ud.remote_qpn = transfer->peer_qpns[n % options->qps];
        wr->wr.ud.remote_qkey = QKEY;
        break;
    case IN_TARGET_SLOT:
        wr->wr.rdma.remote_addr = transfer->remote.slots.addr + slot;
        wr->wr.rdma.rkey = transfer->remote.slots.rkey;
        break;
    case IN_INITIATOR_SLOT:
        wr->wr.rdma.remote_addr =
            transfer->remote.pool.addr + message.pool_offset;
        wr->wr.rdma.rkey = transfer->remote.pool.rkey;
        local = sge_of(transfer->slots, slot, message.length);
        break;
    case IN_COUNTER:
        describe_atomic(transfer, n, wr);
        local = sge_of(transfer->slots, slot, message.length);
        break;
    }
    split(wr, local, options->sges);
    return message.length;
}

static void *sge_bytes(const struct ibv_sge *sge)
{
    return (void *)(uintptr_t)sge->addr;
}

static void build_data(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
    struct ibv_data_buf pieces[MAX_SGES];

    if (!(wr->send_flags & IBV_SEND_INLINE)) {
        ibv_wr_set_sge_list(qp, wr->num_sge, wr->sg_list);
        return;
    }
    for (int i = 0; i < wr->num_sge; i++) {
        pieces[i].addr = sge_bytes(&wr->sg_list[i]);
        pieces[i].length = wr->sg_list[i].length;
    }
    ibv_wr_set_inline_data_list(qp, wr->num_sge, pieces);
}

static void build_write_and_flush(struct ibv_qp_ex *qp,
                                  const struct ibv_send_wr *wr)
{
    size_t length = 0;

    for (int i = 0; i < wr->num_sge; i++) {
        length += wr->sg_list[i].length;
    }
    qp->wr_flags = wr->send_flags & IBV_SEND_INLINE;
    ibv_wr_rdma_write(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
    build_data(qp, wr);
    qp->wr_flags = wr->send_flags & IBV_SEND_SIGNALED;
    ibv_wr_flush(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr, length,
                 IBV_FLUSH_GLOBAL, IBV_FLUSH_RANGE);
}

static void build(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
    uint64_t addr = wr->wr.rdma.remote_addr;
    uint32_t rkey = wr->wr.rdma.rkey;

    qp->wr_id = wr->wr_id;
    qp->wr_flags = wr->send_flags;
    switch (wr->opcode) {
    case IBV_WR_SEND:
        ibv_wr_send(qp);
        break;
    case IBV_WR_SEND_WITH_IMM:
        ibv_wr_send_imm(qp, wr->imm_data);
        break;
    case IBV_WR_RDMA_WRITE:
        ibv_wr_rdma_write(qp, rkey, addr);
        break;
    case IBV_WR_RDMA_WRITE_WITH_IMM:
        ibv_wr_rdma_write_imm(qp, rkey, addr, wr->imm_data);
        break;
    case IBV_WR_RDMA_READ:
        ibv_wr_rdma_read(qp, rkey, addr);
        break;
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
        ibv_wr_atomic_fetch_add(qp, wr->wr.atomic.rkey, addr,
                                wr->wr.atomic.compare_add);
        break;
    case IBV_WR_ATOMIC_CMP_AND_SWP:
        ibv_wr_atomic_cmp_swp(qp, wr->wr.atomic.rkey, addr,
                              wr->wr.atomic.compare_add, wr->wr.atomic.swap);
        break;
    case IBV_WR_ATOMIC_WRITE:
        ibv_wr_atomic_write(qp, rkey, addr, sge_bytes(wr->sg_list));
        return;
    default:
        build_write_and_flush(qp, wr);
        return;
    }
    if (qp->qp_base.qp_type == IBV_QPT_UD) {
        ibv_wr_set_ud_addr(qp, wr->wr.ud.ah, wr->wr.ud.remote_qpn, QKEY);
    }
    build_data(qp, wr);
}

static void post_batch(struct ibv_qp *qp, struct ibv_send_wr *wr, bool wr_api)
{
    struct ibv_qp_ex *qp_ex;
    struct ibv_send_wr *bad_wr;

    if (!wr_api) {
        MUST(ibv_post_send(qp, wr, &bad_wr));
        return;
    }
    qp_ex = ibv_qp_to_qp_ex(qp);
    ibv_wr_start(qp_ex);
    for (; wr; wr = wr->next) {
        build(qp_ex, wr);
    }
    MUST(ibv_wr_complete(qp_ex));
}

static void post_round(struct initiator *self)
{
    const struct transfer *transfer = self->transfer;
    const struct transfer_options *options = &transfer->options;
    uint64_t first = self->posted * transfer->round_messages;

    /* Only the last request of a batch is signalled. */
    self->wrs[options->batch - 1].wr_id = self->posted;
    for (uint32_t qp = 0; qp < options->qps; qp++) {
        for (uint64_t i = 0; i < options->batch; i++) {
            self->result->bytes += describe(
                transfer, first + i * options->qps + qp, &self->wrs[i]);
        }
        if (self->latencies) {
            self->posted_at = now();
        }
        post_batch(transfer->qps[qp], self->wrs, options->wr_api);
    }
    self->batches_left[self->posted++ % MAX_ROUNDS_IN_FLIGHT] = options->qps;
}

static void check_round(const struct transfer *transfer, uint64_t round)
{
    enum landing landing = transfer->options.operation->landing;
    uint64_t first = round * transfer->round_messages;

    for (uint64_t n = first; n < first + transfer->round_messages; n++) {
        void *slot = region_at(transfer->slots, transfer_slot(transfer, n));

        if (landing == IN_INITIATOR_SLOT) {
            transfer_check(transfer, n, slot);
        } else if (landing == IN_COUNTER) {
            CHECK_EQUAL(*(uint64_t *)slot,
                        transfer_counter(transfer, n / transfer->options.qps));
        }
    }
}

static void finish_round(struct initiator *self)
{
    const struct transfer *transfer = self->transfer;

    if (self->latencies) {
        self->latencies[self->completed % MAX_LATENCY_SAMPLES] =
            now() - self->posted_at;
    }
    if (!transfer->options.unchecked) {
        check_round(transfer, self->completed);
    }
    self->completed++;
    if (transfer_needs_credits(transfer)) {
        transfer_tell(transfer, CONTROL_ROUND);
    } else {
        self->credited++;
    }
}

static void take_completions(struct initiator *self)
{
    struct ibv_wc wc[POLL_BATCH];
    int count = transfer_poll(self->transfer, wc);
    uint32_t word;

    for (int i = 0; i < count; i++) {
        if (wc[i].wr_id != CONTROL_ID) {
            CHECK(wc[i].wr_id >= self->completed && wc[i].wr_id < self->posted);
            CHECK(self->batches_left[wc[i].wr_id % MAX_ROUNDS_IN_FLIGHT]--);
        } else if (transfer_hear(self->transfer, &wc[i], &word)) {
            self->credited++;
        }
    }
    while (self->completed < self->posted &&
           !self->batches_left[self->completed % MAX_ROUNDS_IN_FLIGHT]) {
        finish_round(self);
    }
}

static bool wants_more(const struct initiator *self, uint64_t start)
{
    const struct transfer *transfer = self->transfer;

    if (transfer->options.duration) {
        return now() - start < transfer->options.duration;
    }
    return self->posted * transfer->round_messages < transfer->options.count;
}

static int compare_times(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;

    return (first > second) - (first < second);
}

static void chain_requests(struct initiator *self)
{
    const struct transfer_options *options = &self->transfer->options;

    for (uint32_t i = 0; i < options->batch; i++) {
        bool last = i + 1 == options->batch;

        self->wrs[i] = (struct ibv_send_wr){
            .next = last ? NULL : &self->wrs[i + 1],
            .sg_list = self->sges[i],
            .opcode = options->operation->opcode,
            .send_flags = (last ? IBV_SEND_SIGNALED : 0) |
                          (options->inline_data ? IBV_SEND_INLINE : 0),
        };
    }
}

void transfer_initiate(const struct transfer *transfer,
                       struct transfer_result *result)
{
    struct initiator *self = allocate(1, sizeof(*self));
    uint64_t start = now();

    self->transfer = transfer;
    self->result = result;
    if (transfer->options.one_at_a_time) {
        self->latencies = allocate(MAX_LATENCY_SAMPLES, sizeof(uint64_t));
    }
    chain_requests(self);

    do {
        post_round(self);
        while (self->posted - self->credited == transfer->rounds_in_flight) {
            take_completions(self);
        }
    } while (wants_more(self, start));
    while (self->credited < self->posted) {
        take_completions(self);
    }
    result->elapsed = now() - start;
    result->messages = self->posted * transfer->round_messages;

    if (transfer_needs_credits(transfer)) {
        transfer_tell(transfer, CONTROL_END);
    }
    if (self->latencies) {
        size_t samples = MIN(self->posted, MAX_LATENCY_SAMPLES);

        qsort(self->latencies, samples, sizeof(uint64_t), compare_times);
        result->median_latency = self->latencies[samples / 2];
    }
    free(self->latencies);
    free(self);
}
