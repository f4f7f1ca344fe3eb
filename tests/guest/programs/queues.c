/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Completion queues, shared receive queues, and QPs that fail or go away. */
#include "lib/pair.h"

/* Returns once the completions are in the CQ, without polling them. */
static void complete_writes(const struct pair *pair, struct ibv_qp *qp,
                            uint64_t first_id, int count)
{
    uint64_t goal = nic_counter(&pair->nic, "completions") + count;
    uint64_t deadline = now() + PATIENCE;

    for (int i = 0; i < count; i++) {
        post_rdma(qp, first_id + i, IBV_WR_RDMA_WRITE,
                  sge_of(pair->requester.mr, 0, 8),
                  target_of(pair->responder.mr, 0));
    }
    while (nic_counter(&pair->nic, "completions") < goal) {
        CHECK(now() < deadline);
    }
}

/* A new connected QP that completes into the given CQ. */
static struct ibv_qp *qp_on(const struct pair *pair, struct ibv_cq *cq)
{
    struct ibv_qp *qp = qp_new(pair->nic.pd, cq, (struct qp_shape){});

    qp_connect_locally(
        &pair->nic, qp,
        qp_new(pair->nic.pd, pair->responder.cq, (struct qp_shape){}),
        &default_path);
    return qp;
}

static void cq_resize_keeps_unpolled_entries(void)
{
    struct pair pair = pair_new();
    struct ibv_cq *cq = cq_new(&pair.nic, 8);
    struct ibv_qp *qp = qp_on(&pair, cq);

    complete_writes(&pair, qp, 0, 5);
    MUST(ibv_resize_cq(cq, 100));
    CHECK(cq->cqe >= 100);
    CHECK_EQUAL(ibv_resize_cq(cq, 2), EINVAL);
    complete_writes(&pair, qp, 5, 10);
    MUST(ibv_resize_cq(cq, 15));
    for (int id = 0; id < 15; id++) {
        EXPECT_OK(cq, id);
    }
    expect_quiet(cq);
}

static void cq_resize_under_traffic(void)
{
    struct pair pair = pair_new();

    for (uint64_t id = 0; id < 800; id += 8) {
        for (int i = 0; i < 8; i++) {
            pair_post_message(&pair, id + i);
        }
        MUST(ibv_resize_cq(pair.responder.cq, 8 + (int)(scramble(id) % 60)));
        for (int i = 0; i < 8; i++) {
            EXPECT_OK(pair.responder.cq, id + i);
            EXPECT_OK(pair.requester.cq, id + i);
        }
    }
}

static void cq_overrun_is_an_event(void)
{
    struct pair pair = pair_new();
    struct ibv_cq *cq = cq_new(&pair.nic, 4);
    struct ibv_qp *qp = qp_on(&pair, cq);

    complete_writes(&pair, qp, 0, cq->cqe);
    expect_no_event(&pair.nic);
    post(qp, (struct ibv_send_wr){ .opcode = IBV_WR_RDMA_WRITE });
    CHECK(expect_event(&pair.nic, IBV_EVENT_CQ_ERR).element.cq == cq);
    for (int id = 0; id < cq->cqe; id++) {
        EXPECT_OK(cq, id);
    }
    pair_check_works(&pair);
}

static struct ibv_cq_ex *extended_cq_new(const struct nic *nic, int entries)
{
    struct ibv_cq_init_attr_ex attr = {
        .cqe = entries,
        .wc_flags = IBV_WC_STANDARD_FLAGS | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP,
    };
    struct ibv_cq_ex *cq = ibv_create_cq_ex(nic->context, &attr);

    CHECK(cq);
    return cq;
}

static void qp_destroyed_in_a_polling_batch(void)
{
    struct pair pair = pair_new();
    struct ibv_cq_ex *cq = extended_cq_new(&pair.nic, 16);
    struct ibv_qp *doomed = qp_on(&pair, ibv_cq_ex_to_cq(cq));
    struct ibv_qp *survivor = qp_on(&pair, ibv_cq_ex_to_cq(cq));
    struct ibv_poll_cq_attr attr = {};
    uint32_t doomed_qpn = doomed->qp_num;

    for (int i = 0; i < 3; i++) {
        complete_writes(&pair, doomed, 100 + i, 1);
        complete_writes(&pair, survivor, i, 1);
    }
    MUST(ibv_start_poll(cq, &attr));
    MUST(ibv_destroy_qp(doomed));
    CHECK_EQUAL(cq->wr_id, 100);
    CHECK_EQUAL(ibv_wc_read_qp_num(cq), doomed_qpn);
    CHECK_EQUAL(ibv_wc_read_opcode(cq), IBV_WC_RDMA_WRITE);
    for (int i = 0; i < 3; i++) {
        MUST(ibv_next_poll(cq));
        CHECK_EQUAL(cq->wr_id, i);
        CHECK_EQUAL(ibv_wc_read_qp_num(cq), survivor->qp_num);
    }
    CHECK_EQUAL(ibv_next_poll(cq), ENOENT);
    ibv_end_poll(cq);
}

static void destroyed_qps_give_their_cq_room_back(void)
{
    struct pair pair = pair_new();
    struct ibv_cq *cq = cq_new(&pair.nic, 4);

    complete_writes(&pair, qp_on(&pair, cq), 7, 1);
    for (int i = 0; i < 4; i++) {
        struct ibv_qp *qp = qp_on(&pair, cq);

        complete_writes(&pair, qp, 0, cq->cqe - 1);
        MUST(ibv_destroy_qp(qp));
    }
    expect_no_event(&pair.nic);
    EXPECT_OK(cq, 7);
    expect_quiet(cq);
}

static uint64_t card_clock(const struct nic *nic)
{
    struct ibv_values_ex values = { .comp_mask = IBV_VALUES_MASK_RAW_CLOCK };

    MUST(ibv_query_rt_values_ex(nic->context, &values));
    return values.raw_clock.tv_sec * SECOND + values.raw_clock.tv_nsec;
}

static void timestamps_are_of_the_card_clock(void)
{
    struct pair pair = pair_new();
    struct ibv_cq_ex *cq = extended_cq_new(&pair.nic, 4);
    struct ibv_qp *qp = qp_on(&pair, ibv_cq_ex_to_cq(cq));
    struct ibv_poll_cq_attr attr = {};
    struct ibv_device_attr_ex device;
    uint64_t before = card_clock(&pair.nic);

    MUST(ibv_query_device_ex(pair.nic.context, NULL, &device));
    CHECK_EQUAL(device.hca_core_clock, 1000000); /* kHz */
    complete_writes(&pair, qp, 0, 1);
    MUST(ibv_start_poll(cq, &attr));
    CHECK(before < ibv_wc_read_completion_ts(cq));
    CHECK(ibv_wc_read_completion_ts(cq) < card_clock(&pair.nic));
    ibv_end_poll(cq);
}

static void work_on_a_failed_qp_is_flushed(void)
{
    struct pair pair = pair_new();
    const struct end *end = &pair.responder;
    struct ibv_sge sge = sge_of(end->mr, 0, 64);

    post_receive(end->qp, 1, sge);
    post_receive(end->qp, 2, sge);
    qp_move(end->qp, IBV_QPS_ERR);
    EXPECT(end->cq, 1, IBV_WC_WR_FLUSH_ERR);
    EXPECT(end->cq, 2, IBV_WC_WR_FLUSH_ERR);
    for (int id = 3; id < 100; id += 2) {
        post_receive(end->qp, id, sge);
        EXPECT(end->cq, id, IBV_WC_WR_FLUSH_ERR);
        post_send(end->qp, id + 1, sge);
        EXPECT(end->cq, id + 1, IBV_WC_WR_FLUSH_ERR);
    }
}

static void reset_forgets_all_work(void)
{
    struct pair pair = pair_new();

    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < 16; i++) {
            post_receive(pair.responder.qp, i, sge_of(pair.responder.mr, 0, 8));
        }
        complete_writes(&pair, pair.requester.qp, 0, 16);
        pair_reconnect(&pair, &default_path);
        pair_check_works(&pair);
    }
}

static struct pair pair_with_srq(const struct nic *nic, struct ibv_srq **srq,
                                 int posted)
{
    struct ibv_srq_init_attr attr = { .attr = { 8, 1, 0 } };
    struct pair pair;

    *srq = *srq ? *srq : ibv_create_srq(nic->pd, &attr);
    CHECK(*srq);
    pair = pair_on(nic, (struct qp_shape){ .srq = *srq }, &default_path);
    for (int id = 0; id < posted; id++) {
        post_receive(pair.responder.qp, id, sge_of(pair.responder.mr, 0, 64));
    }
    return pair;
}

static void consume(const struct pair *pair, uint64_t first_id, int count)
{
    for (uint64_t id = first_id; id < first_id + count; id++) {
        post_send(pair->requester.qp, id, sge_of(pair->requester.mr, 0, 64));
        EXPECT_OK(pair->requester.cq, id);
        EXPECT_OK(pair->responder.cq, id);
    }
}

static void failed_qp_leaves_the_srq_to_others(void)
{
    struct nic nic = nic_open();
    struct ibv_srq *srq = NULL;
    struct pair staying = pair_with_srq(&nic, &srq, 8);
    struct pair leaving = pair_with_srq(&nic, &srq, 0);

    qp_move(leaving.responder.qp, IBV_QPS_ERR);
    CHECK(expect_event(&nic, IBV_EVENT_QP_LAST_WQE_REACHED).element.qp ==
          leaving.responder.qp);
    expect_no_event(&nic);
    expect_quiet(leaving.responder.cq);
    consume(&staying, 0, 8);
}

static void srq_limit_fires_once(void)
{
    struct ibv_srq_attr attr = { .srq_limit = 4 };
    struct nic nic = nic_open();
    struct ibv_srq *srq = NULL;
    struct pair pair = pair_with_srq(&nic, &srq, 8);

    MUST(ibv_modify_srq(srq, &attr, IBV_SRQ_LIMIT));
    consume(&pair, 0, 4);
    expect_no_event(&nic);
    consume(&pair, 4, 2);
    CHECK(expect_event(&nic, IBV_EVENT_SRQ_LIMIT_REACHED).element.srq == srq);
    expect_no_event(&nic);
    MUST(ibv_query_srq(srq, &attr));
    CHECK_EQUAL(attr.srq_limit, 0);
}

static void srq_resize_keeps_posted_receives(void)
{
    struct nic nic = nic_open();
    struct ibv_srq *srq = NULL;
    struct pair pair = pair_with_srq(&nic, &srq, 8);
    struct ibv_recv_wr extra = {}, *bad_wr;
    struct ibv_srq_attr attr = { .max_wr = 4 };

    CHECK_EQUAL(ibv_post_srq_recv(srq, &extra, &bad_wr), ENOMEM);
    consume(&pair, 0, 2);
    CHECK_EQUAL(ibv_modify_srq(srq, &attr, IBV_SRQ_MAX_WR), EINVAL);
    attr.max_wr = 32;
    MUST(ibv_modify_srq(srq, &attr, IBV_SRQ_MAX_WR));
    for (int id = 8; id < 34; id++) {
        post_receive(pair.responder.qp, id, sge_of(pair.responder.mr, 0, 64));
    }
    CHECK_EQUAL(ibv_post_srq_recv(srq, &extra, &bad_wr), ENOMEM);
    consume(&pair, 2, 30);
    attr.max_wr = 2;
    MUST(ibv_modify_srq(srq, &attr, IBV_SRQ_MAX_WR));
    consume(&pair, 32, 2);
}

static const struct test_case cases[] = {
    CASE(cq_resize_keeps_unpolled_entries),
    CASE(cq_resize_under_traffic),
    CASE(cq_overrun_is_an_event),
    CASE(qp_destroyed_in_a_polling_batch),
    CASE(destroyed_qps_give_their_cq_room_back),
    CASE(timestamps_are_of_the_card_clock),
    CASE(work_on_a_failed_qp_is_flushed),
    CASE(reset_forgets_all_work),
    CASE(failed_qp_leaves_the_srq_to_others),
    CASE(srq_limit_fires_once),
    CASE(srq_resize_keeps_posted_receives),
};

int main(int argc, char **argv)
{
    return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}
