/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the transports promise, seen through the verbs of one guest. */

#include "lib/pair.h"

static void move_from_odd_addresses(const struct pair *pair,
                                    enum ibv_wr_opcode opcode, size_t length)
{
    const struct end *source = &pair->requester, *sink = &pair->responder;
    struct ibv_sge from = sge_of(source->mr, 3, length);

    memset(sink->mr->addr, UNTOUCHED, END_BYTES);
    if (opcode == IBV_WR_SEND) {
        post_receive(sink->qp, 1, sge_of(sink->mr, 7, END_BYTES - 7));
        post_send(source->qp, 1, from);
        EXPECT_OK(source->cq, 1);
        CHECK_EQUAL(EXPECT_OK(sink->cq, 1).byte_len, length);
    } else if (opcode == IBV_WR_RDMA_WRITE) {
        post_rdma(source->qp, 1, opcode, from, target_of(sink->mr, 7));
        EXPECT_OK(source->cq, 1);
    } else {
        post_rdma(sink->qp, 1, opcode, sge_of(sink->mr, 7, length),
                  target_of(source->mr, 3));
        CHECK_EQUAL(EXPECT_OK(sink->cq, 1).byte_len, length);
    }
    CHECK(all_bytes_are(sink->mr->addr, 7, UNTOUCHED));
    CHECK(!memcmp(region_at(sink->mr, 7), region_at(source->mr, 3), length));
    CHECK(all_bytes_are(region_at(sink->mr, 7 + length), END_BYTES - 7 - length,
                        UNTOUCHED));
}

static void sizes_around_each_mtu(void)
{
    struct path path = default_path;
    struct pair pair = pair_new();

    for (path.mtu = IBV_MTU_256; path.mtu <= IBV_MTU_4096; path.mtu++) {
        size_t mtu = (size_t)128 << path.mtu;
        size_t lengths[] = { 0, mtu - 1, mtu, mtu + 1, 2 * mtu };

        pair_reconnect(&pair, &path);
        for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
            move_from_odd_addresses(&pair, IBV_WR_SEND, lengths[i]);
            move_from_odd_addresses(&pair, IBV_WR_RDMA_WRITE, lengths[i]);
            move_from_odd_addresses(&pair, IBV_WR_RDMA_READ, lengths[i]);
        }
    }
}

/* Returns how long the delivery took, and counts the NAKs on the way. */
static uint64_t deliver_to_late_receive(uint8_t min_rnr_timer, uint64_t *naks)
{
    struct path path = default_path;
    struct pair pair = pair_new();
    uint64_t before = nic_counter(&pair.nic, "rnr_nak");
    uint64_t start, took;

    path.min_rnr_timer = min_rnr_timer;
    pair_reconnect(&pair, &path);
    start = now();
    post_send(pair.requester.qp, 1, sge_of(pair.requester.mr, 0, 64));
    expect_quiet(pair.requester.cq);
    while (nic_counter(&pair.nic, "rnr_nak") == before) {
        CHECK(now() - start < PATIENCE);
    }
    post_receive(pair.responder.qp, 1, sge_of(pair.responder.mr, 0, 64));
    post_receive(pair.responder.qp, 2, sge_of(pair.responder.mr, 64, 64));
    EXPECT_OK(pair.responder.cq, 1);
    took = now() - start;
    EXPECT_OK(pair.requester.cq, 1);
    expect_quiet(pair.responder.cq);
    *naks = nic_counter(&pair.nic, "rnr_nak") - before;
    return took;
}

static void late_receive_is_retried_at_the_rnr_timer(void)
{
    uint64_t slow_naks, fast_naks;

    CHECK(deliver_to_late_receive(0, &slow_naks) >= 655 * MILLISECOND);
    CHECK(deliver_to_late_receive(12, &fast_naks) >= QUIET_TIME);
    CHECK(fast_naks > slow_naks);
}

static void no_rnr_retries(void)
{
    struct path path = default_path;
    struct pair pair = pair_new();

    path.rnr_retry = 0;
    pair_reconnect(&pair, &path);
    post_send(pair.requester.qp, 1, sge_of(pair.requester.mr, 0, 64));
    EXPECT(pair.requester.cq, 1, IBV_WC_RNR_RETRY_EXC_ERR);
}

static void destroyed_peer_exhausts_the_retries(void)
{
    struct path path = default_path;
    struct pair pair = pair_new();
    uint64_t start;

    path.retry_count = 2;
    pair_reconnect(&pair, &path);
    MUST(ibv_destroy_qp(pair.responder.qp));
    start = now();
    for (int id = 1; id <= 3; id++) {
        post_send(pair.requester.qp, id, sge_of(pair.requester.mr, 0, 64));
    }
    EXPECT(pair.requester.cq, 1, IBV_WC_RETRY_EXC_ERR);
    CHECK(now() - start >= 3 * (67 * MILLISECOND));
    EXPECT(pair.requester.cq, 2, IBV_WC_WR_FLUSH_ERR);
    EXPECT(pair.requester.cq, 3, IBV_WC_WR_FLUSH_ERR);
    CHECK_EQUAL(qp_state(pair.requester.qp), IBV_QPS_ERR);
}

static void receive_too_small(void)
{
    struct pair pair = pair_new();

    post_receive(pair.responder.qp, 1, sge_of(pair.responder.mr, 0, 63));
    post_send(pair.requester.qp, 2, sge_of(pair.requester.mr, 0, 64));
    EXPECT(pair.responder.cq, 1, IBV_WC_LOC_LEN_ERR);
    EXPECT(pair.requester.cq, 2, IBV_WC_REM_INV_REQ_ERR);
    CHECK(all_bytes_are(region_at(pair.responder.mr, 63), 64, UNTOUCHED));
}

static void fence_waits_for_a_read(void)
{
    struct pair pair = pair_new();
    struct ibv_sge half = sge_of(pair.requester.mr, 0, END_BYTES / 2);
    struct target back = target_of(pair.responder.mr, END_BYTES / 2);
    struct ibv_send_wr write = {
        .wr_id = 2,
        .opcode = IBV_WR_RDMA_WRITE,
        .sg_list = &half,
        .num_sge = 1,
        .send_flags = IBV_SEND_FENCE | IBV_SEND_SIGNALED,
        .wr.rdma = { back.addr, back.rkey },
    };
    struct ibv_send_wr read = {
        .wr_id = 1,
        .next = &write,
        .opcode = IBV_WR_RDMA_READ,
        .sg_list = &half,
        .wr.rdma = { back.addr - half.length, back.rkey },
    };

    post(pair.requester.qp, read);
    EXPECT_OK(pair.requester.cq, 1);
    EXPECT_OK(pair.requester.cq, 2);
    CHECK(all_bytes_are(pair.responder.mr->addr, END_BYTES, UNTOUCHED));
}

static void only_solicited_messages_wake(void)
{
    struct pair pair = pair_new();

    MUST(ibv_req_notify_cq(pair.responder.cq, 1));
    pair_check_works(&pair);
    CHECK(!cq_event_within(pair.responder.cq, QUIET_TIME));

    post_receive(pair.responder.qp, 1, sge_of(pair.responder.mr, 0, 64));
    post(pair.requester.qp,
         (struct ibv_send_wr){ .opcode = IBV_WR_SEND,
                               .send_flags = IBV_SEND_SOLICITED });
    CHECK(cq_event_within(pair.responder.cq, PATIENCE));
    EXPECT_OK(pair.responder.cq, 1);
}

static void drained_queue_holds_new_work(void)
{
    struct ibv_qp_attr attr = { .qp_state = IBV_QPS_SQD,
                                .en_sqd_async_notify = 1 };
    struct pair pair = pair_new();

    MUST(ibv_modify_qp(pair.requester.qp, &attr,
                       IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY));
    expect_event(&pair.nic, IBV_EVENT_SQ_DRAINED);
    pair_post_message(&pair, 1);
    expect_quiet(pair.responder.cq);
    qp_move(pair.requester.qp, IBV_QPS_RTS);
    EXPECT_OK(pair.responder.cq, 1);
}

static void failed_datagram_stops_only_sending(void)
{
    struct nic nic = nic_open();
    struct pair pair =
        pair_on(&nic, (struct qp_shape){ .type = IBV_QPT_UD }, &default_path);
    const struct end *failed = &pair.requester, *other = &pair.responder;
    struct ibv_ah *ah = ah_new(&nic, nic.gid);

    post_datagram(failed->qp, 1, sge_of(failed->mr, 0, 4097), ah,
                  other->qp->qp_num);
    EXPECT(failed->cq, 1, IBV_WC_LOC_LEN_ERR);
    CHECK_EQUAL(qp_state(failed->qp), IBV_QPS_SQE);

    post_receive(failed->qp, 2, sge_of(failed->mr, 0, KiB));
    post_datagram(other->qp, 3, sge_of(other->mr, 0, 8), ah,
                  failed->qp->qp_num);
    EXPECT_OK(failed->cq, 2);

    qp_move(failed->qp, IBV_QPS_RTS);
    post_datagram(failed->qp, 4, sge_of(failed->mr, 0, 8), ah,
                  other->qp->qp_num);
    EXPECT_OK(failed->cq, 4);
}

static void send_through_xrc(const struct end *sender, const struct nic *nic,
                             struct ibv_xrcd *xrcd)
{
    struct ibv_mr *mr = region_new(nic->pd, KiB, FULL_ACCESS);
    struct ibv_sge to = sge_of(mr, 0, KiB), from = sge_of(sender->mr, 0, KiB);
    struct ibv_recv_wr receive = { 1, NULL, &to, 1 }, *bad_wr;
    struct ibv_send_wr send = { 2, .opcode = IBV_WR_SEND, .sg_list = &from };
    struct ibv_srq_init_attr_ex attr = {
        .attr = { 4, 1, 0 },
        .comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
                     IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
        .srq_type = IBV_SRQT_XRC,
        .pd = nic->pd,
        .xrcd = xrcd,
        .cq = cq_new(nic, 4),
    };
    struct ibv_srq *srq = ibv_create_srq_ex(nic->context, &attr);

    CHECK(srq);
    MUST(ibv_get_srq_num(srq, &send.qp_type.xrc.remote_srqn));
    MUST(ibv_post_srq_recv(srq, &receive, &bad_wr));
    post(sender->qp, send);
    EXPECT_OK(sender->cq, 2);
    CHECK_EQUAL(EXPECT_OK(attr.cq, 1).byte_len, KiB);
    CHECK(all_bytes_are(mr->addr, KiB, UNTOUCHED));
    MUST(ibv_destroy_srq(srq));
}

static void xrc_target_is_shared_between_contexts(void)
{
    struct nic first = nic_open(), second = nic_open();
    FILE *name = tmpfile();
    struct ibv_xrcd *first_xrcd = xrcd_open(&first, fileno(name));
    struct ibv_xrcd *second_xrcd = xrcd_open(&second, fileno(name));
    struct ibv_qp *target = xrc_target_try_new(first_xrcd);
    struct end sender =
        end_new(&first, (struct qp_shape){ .type = IBV_QPT_XRC_SEND });

    CHECK(target);
    qp_connect_locally(&first, sender.qp, target, &default_path);
    xrc_target_open(second_xrcd, target->qp_num);
    send_through_xrc(&sender, &first, first_xrcd);
    send_through_xrc(&sender, &second, second_xrcd);

    /* The second context's handle keeps the QP alive. */
    MUST(ibv_destroy_qp(target));
    send_through_xrc(&sender, &second, second_xrcd);
    fclose(name);
}

static const struct test_case cases[] = {
    CASE(sizes_around_each_mtu),
    CASE(late_receive_is_retried_at_the_rnr_timer),
    CASE(no_rnr_retries),
    CASE(destroyed_peer_exhausts_the_retries),
    CASE(receive_too_small),
    CASE(fence_waits_for_a_read),
    CASE(only_solicited_messages_wake),
    CASE(drained_queue_holds_new_work),
    CASE(failed_datagram_stops_only_sending),
    CASE(xrc_target_is_shared_between_contexts),
};

int main(int argc, char **argv)
{
    return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}
