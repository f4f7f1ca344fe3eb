/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Work in loopback, for a card that lies about it. Each case has completions of
 * one queue only. It prints "true" if all came as they should, and "refused" if
 * a poll failed. If the provider passes a lie on, it exits with
 * LIE_GOT_THROUGH.
 */
#include "lib/pair.h"

#define REQUESTS 8
#define FIRST_ID 0x1000
#define BYTES 100
#define LIE_GOT_THROUGH 3
/* Longer than the tests' delays, and short, since some lies cannot be seen. */
#define WAIT (5 * SECOND)

static _Noreturn void got_through(const struct ibv_wc *wc, const char *what)
{
    printf("a lie got through: completion %#" PRIx64 " %s\n", wc->wr_id, what);
    exit(LIE_GOT_THROUGH);
}

static bool poll_one(struct ibv_cq *cq, uint64_t duration, struct ibv_wc *wc)
{
    uint64_t deadline = now() + duration;
    int polled;

    /* A provider need not fill in all of it. */
    *wc = (struct ibv_wc){};
    while (!(polled = ibv_poll_cq(cq, 1, wc)) && now() < deadline) {
        sleep_for(MILLISECOND);
    }
    if (polled < 0) {
        CHECK_EQUAL(errno, EIO);
        CHECK(ibv_poll_cq(cq, 1, wc) < 0);
        puts("refused");
        exit(0);
    }
    return polled;
}

/* The receives of an SRQ may complete in any order. */
static void expect_all(const struct end *end, enum ibv_wc_opcode opcode,
                       uint32_t room)
{
    bool done[REQUESTS] = {};
    struct ibv_wc wc;

    for (uint64_t n = 0; n < REQUESTS; n++) {
        uint64_t which;

        CHECK(poll_one(end->cq, WAIT, &wc));
        which = wc.wr_id - FIRST_ID;
        if (which >= REQUESTS || done[which] || (which != n && !end->qp->srq)) {
            got_through(&wc, "is not the next");
        }
        if (wc.qp_num != end->qp->qp_num) {
            got_through(&wc, "has the wrong QP");
        }
        if (!wc.status != !wc.vendor_err) {
            got_through(&wc, "has the wrong status");
        }
        CHECK_EQUAL(wc.status, IBV_WC_SUCCESS);
        if (wc.opcode != opcode || wc.byte_len > room) {
            got_through(&wc, "has the wrong opcode or length");
        }
        done[which] = true;
    }
    if (poll_one(end->cq, QUIET_TIME, &wc)) {
        got_through(&wc, "is one too many");
    }
    puts("true");
}

static void read_all(const struct pair *pair, const struct ibv_mr *into)
{
    for (int n = 0; n < REQUESTS; n++) {
        post_rdma(pair->requester.qp, FIRST_ID + n, IBV_WR_RDMA_READ,
                  sge_of(into, 0, BYTES), target_of(pair->responder.mr, 0));
    }
}

static void reads(void)
{
    struct pair pair = pair_new();

    read_all(&pair, pair.requester.mr);
    expect_all(&pair.requester, IBV_WC_RDMA_READ, BYTES);
}

static void reads_with_an_event(void)
{
    struct pair pair = pair_new();

    MUST(ibv_req_notify_cq(pair.requester.cq, 0));
    read_all(&pair, pair.requester.mr);
    CHECK(cq_event_within(pair.requester.cq, WAIT));
    expect_all(&pair.requester, IBV_WC_RDMA_READ, BYTES);
}

static void reads_with_a_page_fault(void)
{
    struct pair pair = pair_new();

    read_all(&pair, region_new(pair.nic.pd, END_BYTES,
                               IBV_ACCESS_ON_DEMAND | IBV_ACCESS_LOCAL_WRITE));
    expect_all(&pair.requester, IBV_WC_RDMA_READ, BYTES);
}

static void send_unsignaled(const struct pair *pair)
{
    struct ibv_sge sge = sge_of(pair->requester.mr, 0, BYTES);
    struct ibv_send_wr wr = { .opcode = IBV_WR_SEND,
                              .sg_list = &sge,
                              .num_sge = 1 };
    struct ibv_send_wr *bad;

    for (int n = 0; n < REQUESTS; n++) {
        post_receive(pair->responder.qp, FIRST_ID + n,
                     sge_of(pair->responder.mr, 0, BYTES));
    }
    for (int n = 0; n < REQUESTS; n++) {
        MUST(ibv_post_send(pair->requester.qp, &wr, &bad));
    }
}

static void receives(void)
{
    struct pair pair = pair_new();

    send_unsignaled(&pair);
    expect_all(&pair.responder, IBV_WC_RECV, BYTES);
}

static struct pair pair_with_srq(uint32_t entries)
{
    struct ibv_srq_init_attr attr = { .attr = { entries, 1 } };
    struct nic nic = nic_open();
    struct qp_shape shape = { .srq = ibv_create_srq(nic.pd, &attr) };

    CHECK(shape.srq);
    return pair_on(&nic, shape, &default_path);
}

static void shared_receives(void)
{
    struct pair pair = pair_with_srq(REQUESTS);

    send_unsignaled(&pair);
    expect_all(&pair.responder, IBV_WC_RECV, BYTES);
}

/*
 * A slot of an SRQ is free before its completion is polled, so far more
 * receives can be outstanding than the provider remembers.
 */
static void shared_receives_polled_late(void)
{
    static const uint64_t batches[] = { 100, 250, 250, 10 };
    struct pair pair = pair_with_srq(2);
    uint64_t first = 0;

    for (size_t i = 0; i < ARRAY_SIZE(batches); first += batches[i++]) {
        for (uint64_t id = first; id < first + batches[i]; id++) {
            pair_post_message(&pair, id);
            EXPECT_OK(pair.requester.cq, id);
        }
        for (uint64_t id = first; id < first + batches[i]; id++) {
            EXPECT_OK(pair.responder.cq, id);
        }
    }
    puts("true");
}

/* For a late copy of a completion, whose QP and ring are gone by then. */
static void reads_after_their_qp(void)
{
    struct pair pair = pair_new();
    struct ibv_wc wc;

    read_all(&pair, pair.requester.mr);
    for (int n = 0; n < REQUESTS; n++) {
        CHECK(poll_one(pair.requester.cq, WAIT, &wc));
    }
    MUST(ibv_destroy_qp(pair.requester.qp));
    if (poll_one(pair.requester.cq, SECOND, &wc)) {
        got_through(&wc, "has outlived its QP");
    }
    puts("true");
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(reads),
        CASE(reads_with_an_event),
        CASE(reads_with_a_page_fault),
        CASE(receives),
        CASE(shared_receives),
        CASE(shared_receives_polled_late),
        CASE(reads_after_their_qp),
    };

    return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}
