/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Polling a CQ that ignores overruns. */
#include "lib/pair.h"

#define ENTRIES 8
#define DEPTH 1024

static struct nic nic;
static struct ibv_cq_ex *extended;
static struct ibv_cq *cq;
static struct ibv_mr *mr;

static void set_up(void)
{
    struct ibv_cq_init_attr_ex attr = {
        .cqe = ENTRIES,
        .wc_flags = IBV_WC_EX_WITH_BYTE_LEN,
        .comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS,
        .flags = IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN,
    };

    nic = nic_open();
    extended = ibv_create_cq_ex(nic.context, &attr);
    CHECK(extended);
    cq = ibv_cq_ex_to_cq(extended);
    CHECK_EQUAL(cq->cqe, ENTRIES);
    mr = region_new(nic.pd, 64 * KiB, FULL_ACCESS);
}

/* It is connected to itself. */
static struct ibv_qp *reader_new(void)
{
    struct ibv_qp *qp = qp_new(nic.pd, cq, (struct qp_shape){ .depth = DEPTH });

    qp_connect(&nic, qp, (struct qp_address){ nic.gid, qp->qp_num },
               &default_path);
    return qp;
}

static uint32_t length_of(uint64_t id)
{
    return 1 + id % 1000;
}

static void post_read(struct ibv_qp *qp, uint64_t id)
{
    post_rdma(qp, id, IBV_WR_RDMA_READ, sge_of(mr, 0, length_of(id)),
              target_of(mr, 32 * KiB));
}

/* Returns when the card has written their completions, without polling. */
static void complete(struct ibv_qp *qp, uint64_t first, uint64_t last)
{
    volatile uint8_t *mark = region_at(mr, 16 * KiB);
    uint8_t value = 1;
    struct ibv_sge sge = sge_of(mr, 8 * KiB, 1);
    struct ibv_send_wr *bad, fenced = {
        .opcode = IBV_WR_RDMA_WRITE,
        .send_flags = IBV_SEND_FENCE,
        .sg_list = &sge,
        .num_sge = 1,
        .wr.rdma = { (uintptr_t)mark, mr->rkey },
    };

    *mark = 0;
    *region_at(mr, 8 * KiB) = value;
    for (uint64_t id = first; id <= last; id++) {
        post_read(qp, id);
    }
    MUST(ibv_post_send(qp, &fenced, &bad));
    for (uint64_t end = now() + PATIENCE; *mark != value;) {
        CHECK(now() < end);
        sleep_for(MILLISECOND);
    }
    /* A command waits for whatever the card is in the middle of. */
    CHECK_EQUAL(qp_state(qp), IBV_QPS_RTS);
}

static void expect_ids(uint64_t first, uint64_t last)
{
    for (uint64_t id = first; id <= last; id++) {
        CHECK_EQUAL(EXPECT_OK(cq, id).byte_len, length_of(id));
    }
}

static void newest_entries_survive(void)
{
    static const uint64_t counts[] = { 1, 7, 8, 9, 15, 16, 17, 100, 3 };
    struct ibv_qp *qp;

    set_up();
    qp = reader_new();
    for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
        complete(qp, 1, counts[i]);
        expect_ids(MAX(counts[i], ENTRIES) - ENTRIES + 1, counts[i]);
        expect_quiet(cq);
    }
    expect_no_event(&nic);
}

static bool poll_either_way(bool batch, struct ibv_wc *wc)
{
    if (!batch) {
        return ibv_poll_cq(cq, 1, wc) == 1;
    }
    if (ibv_start_poll(extended, &(struct ibv_poll_cq_attr){})) {
        return false;
    }
    wc->wr_id = extended->wr_id;
    wc->status = extended->status;
    wc->byte_len = ibv_wc_read_byte_len(extended);
    ibv_end_poll(extended);
    return true;
}

/* The last entry also frees the send queue's slots of those that were lost. */
static void polling_races_with_overwriting(void)
{
    uint64_t posted = 0, seen = 0, polled = 0;
    struct ibv_qp *qp;
    struct ibv_wc wc;

    set_up();
    qp = reader_new();
    for (int round = 0; round < 20; round++) {
        for (int i = 0; i < DEPTH; i++) {
            post_read(qp, ++posted);
        }
        for (uint64_t end = now() + PATIENCE; seen != posted;) {
            CHECK(now() < end);
            if (poll_either_way(round % 2, &wc)) {
                CHECK(wc.wr_id > seen && wc.status == IBV_WC_SUCCESS);
                CHECK_EQUAL(wc.byte_len, length_of(wc.wr_id));
                seen = wc.wr_id;
                polled++;
            }
        }
    }
    CHECK(polled < posted);
}

static void destroying_a_qp_takes_its_entries_only(void)
{
    struct ibv_qp *stays, *goes, *goes_later;

    set_up();
    stays = reader_new();
    goes = reader_new();
    goes_later = reader_new();
    complete(goes, 1, 20);
    complete(stays, 21, 22);
    complete(goes_later, 23, 24);
    complete(goes, 25, 26);
    MUST(ibv_destroy_qp(goes));
    MUST(ibv_destroy_qp(goes_later));
    complete(stays, 23, 28);
    expect_ids(21, 28);
    expect_quiet(cq);
}

static void resizing_keeps_what_survived(void)
{
    struct ibv_qp *qp;

    set_up();
    qp = reader_new();
    complete(qp, 1, 20);
    CHECK_EQUAL(ibv_resize_cq(cq, 4), EINVAL);
    MUST(ibv_resize_cq(cq, 32));
    complete(qp, 21, 40);
    expect_ids(13, 38);
    MUST(ibv_resize_cq(cq, 2));
    expect_ids(39, 40);
    complete(qp, 41, 50);
    expect_ids(49, 50);
    expect_quiet(cq);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(newest_entries_survive),
        CASE(polling_races_with_overwriting),
        CASE(destroying_a_qp_takes_its_entries_only),
        CASE(resizing_keeps_what_survived),
    };

    return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}
