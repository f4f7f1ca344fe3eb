/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The side of a transfer that the messages go to. */
#include "transfer.h"

#include <sched.h>

/* The control QP may overtake messages. After this long they count as lost. */
#define OVERTAKING_TIME (500 * MILLISECOND)

struct target_side {
    const struct transfer *transfer;
    /* In rounds. */
    uint64_t announced, credited, newest_heard;
    uint64_t announced_at[MAX_ROUNDS_IN_FLIGHT];
    uint32_t arrived[MAX_ROUNDS_IN_FLIGHT];
    uint64_t received;
    uint64_t *received_by_qp;
    bool ended;
};

/* With an SRQ, a buffer does not tell which QP it will go to. */
static uint32_t qp_index(const struct transfer *transfer,
                         const struct ibv_wc *wc)
{
    uint32_t index = wc->wr_id % transfer->options.qps;

    while (transfer->qps[index]->qp_num != wc->qp_num) {
        index = (index + 1) % transfer->options.qps;
        CHECK(index != wc->wr_id % transfer->options.qps);
    }
    return index;
}

static void post_buffer(const struct transfer *transfer, uint64_t buffer)
{
    post_receive(transfer->qps[buffer % transfer->options.qps], buffer,
                 sge_of(transfer->slots, transfer_slot(transfer, buffer),
                        transfer->slot_bytes));
}

void transfer_post_receives(const struct transfer *transfer)
{
    uint32_t buffers = transfer->rounds_in_flight * transfer->round_messages;

    for (uint32_t i = 0; i < buffers; i++) {
        post_buffer(transfer, i);
    }
}

static void take_message(struct target_side *self, const struct ibv_wc *wc)
{
    const struct transfer *transfer = self->transfer;
    const struct transfer_options *options = &transfer->options;
    uint32_t header = options->transport == IBV_QPT_UD ? GRH_BYTES : 0;
    uint32_t qp = qp_index(transfer, wc);
    uint64_t n = self->received_by_qp[qp]++ * options->qps + qp;
    uint64_t round;
    size_t slot;

    CHECK_EQUAL(!!(wc->wc_flags & IBV_WC_WITH_IMM),
                options->operation->immediate);
    if (options->lossy) {
        n = be32toh(wc->imm_data);
    } else if (options->operation->immediate) {
        CHECK_EQUAL(be32toh(wc->imm_data), (uint32_t)n);
    }
    slot = transfer_slot(
        transfer,
        options->operation->landing == IN_TARGET_SLOT ? n : wc->wr_id);

    CHECK_EQUAL(wc->byte_len, header + transfer_message(transfer, n).length);
    /* Otherwise it was given up for lost, and its slot is another's by now. */
    round = n / transfer->round_messages;
    if (round >= self->credited) {
        transfer_check(transfer, n, region_at(transfer->slots, slot + header));
        self->arrived[round % MAX_ROUNDS_IN_FLIGHT]++;
        self->newest_heard = MAX(self->newest_heard, round);
        self->received++;
    }
    post_buffer(transfer, wc->wr_id);
}

static void check_written_round(const struct transfer *transfer, uint64_t round)
{
    uint64_t first = round * transfer->round_messages;

    for (uint64_t n = first; n < first + transfer->round_messages; n++) {
        uint8_t *slot = region_at(transfer->slots, transfer_slot(transfer, n));

        /* On UC, a completion does not say that the bytes have landed. */
        if (transfer->options.transport == IBV_QPT_UC) {
            uint64_t deadline = now() + transfer->options.patience;

            while (!transfer_matches(transfer, n, slot) && now() < deadline) {
                sched_yield();
            }
        }
        transfer_check(transfer, n, slot);
    }
}

static bool is_rest_of_round_lost(const struct target_side *self)
{
    const struct transfer_options *options = &self->transfer->options;
    uint64_t since = self->announced_at[self->credited % MAX_ROUNDS_IN_FLIGHT];

    return options->lossy &&
           ((options->qps == 1 && self->newest_heard > self->credited) ||
            now() - since > OVERTAKING_TIME);
}

static void give_credits(struct target_side *self)
{
    const struct transfer *transfer = self->transfer;

    for (; self->credited < self->announced; self->credited++) {
        uint32_t *arrived =
            &self->arrived[self->credited % MAX_ROUNDS_IN_FLIGHT];

        if (!transfer_takes_receives(transfer)) {
            check_written_round(transfer, self->credited);
        } else if (*arrived < transfer->round_messages &&
                   !is_rest_of_round_lost(self)) {
            return;
        }
        *arrived = 0;
        transfer_tell(transfer, CONTROL_ROUND);
    }
}

static void take_completions(struct target_side *self)
{
    struct ibv_wc wc[POLL_BATCH];
    bool watches_clock =
        self->transfer->options.lossy && self->credited < self->announced;
    int count = watches_clock ? transfer_poll_once(self->transfer, wc) :
                                transfer_poll(self->transfer, wc);
    uint32_t word;

    if (!count) {
        sched_yield();
    }
    for (int i = 0; i < count; i++) {
        if (wc[i].wr_id != CONTROL_ID) {
            take_message(self, &wc[i]);
        } else if (transfer_hear(self->transfer, &wc[i], &word)) {
            self->ended = word == CONTROL_END;
            self->announced_at[self->announced % MAX_ROUNDS_IN_FLIGHT] = now();
            self->announced += !self->ended;
        }
    }
}

uint64_t transfer_serve(const struct transfer *transfer)
{
    struct target_side self = {
        .transfer = transfer,
        .received_by_qp = allocate(transfer->options.qps, sizeof(uint64_t)),
    };

    while (!self.ended) {
        take_completions(&self);
        give_credits(&self);
    }
    free(self.received_by_qp);
    return self.received;
}
