/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The provider's posting paths: refusals, rollback, locks and system calls. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "lib/pair.h"

#define DEPTH 16
#define INLINE_BYTES 64

static const struct qp_shape writer = {
    .depth = DEPTH,
    .inline_bytes = INLINE_BYTES,
    .send_ops = IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_READ,
};

static struct pair writer_pair(void)
{
    struct nic nic = nic_open();

    return pair_on(&nic, writer, &default_path);
}

/* Adds a write of byte number id to the same place at the responder. */
static struct ibv_qp_ex *add_write(const struct pair *pair, uint64_t id)
{
    struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(pair->requester.qp);
    struct target target = target_of(pair->responder.mr, id);
    struct ibv_sge sge = sge_of(pair->requester.mr, id, 1);

    qp->wr_id = id;
    qp->wr_flags = IBV_SEND_SIGNALED;
    ibv_wr_rdma_write(qp, target.rkey, target.addr);
    ibv_wr_set_sge(qp, sge.lkey, sge.addr, sge.length);
    return qp;
}

static void failed_batch_posts_nothing(void)
{
    struct pair pair = writer_pair();
    struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(pair.requester.qp);

    ibv_wr_start(qp);
    ibv_wr_abort(add_write(&pair, 0));

    ibv_wr_start(qp);
    for (int id = 0; id <= DEPTH; id++) {
        add_write(&pair, id);
    }
    CHECK_EQUAL(ibv_wr_complete(qp), ENOMEM);

    ibv_wr_start(qp);
    ibv_wr_rdma_write(add_write(&pair, 0), 0, 0);
    ibv_wr_set_inline_data(qp, pair.requester.mr->addr, INLINE_BYTES + 1);
    add_write(&pair, 1);
    CHECK_EQUAL(ibv_wr_complete(qp), EINVAL);

    ibv_wr_start(qp);
    ibv_wr_rdma_read(qp, 0, 0);
    ibv_wr_set_inline_data(qp, pair.requester.mr->addr, 1);
    CHECK_EQUAL(ibv_wr_complete(qp), EINVAL);

    ibv_wr_start(qp);
    ibv_wr_set_sge(qp, 0, 0, 0);
    CHECK_EQUAL(ibv_wr_complete(qp), EINVAL);

    pair_check_works(&pair);
    expect_quiet(pair.requester.cq);
    CHECK(all_bytes_are(pair.responder.mr->addr, END_BYTES, UNTOUCHED));
}

static void list_is_posted_up_to_the_bad_request(void)
{
    struct ibv_sge sges[31] = {};
    struct ibv_send_wr bad[] = {
        { .opcode = IBV_WR_TSO },
        { .opcode = (enum ibv_wr_opcode)1000 },
        { .opcode = IBV_WR_SEND, .sg_list = sges, .num_sge = 31 },
        { .opcode = IBV_WR_SEND, .sg_list = sges, .num_sge = -1 },
    };
    struct pair pair = pair_new();

    for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
        struct ibv_send_wr *bad_wr = NULL;
        struct ibv_send_wr good = { i, &bad[i], .opcode = IBV_WR_RDMA_WRITE,
                                    .send_flags = IBV_SEND_SIGNALED };

        CHECK_EQUAL(ibv_post_send(pair.requester.qp, &good, &bad_wr), EINVAL);
        CHECK(bad_wr == &bad[i]);
        EXPECT_OK(pair.requester.cq, i);
    }
    pair_check_works(&pair);
}

static void transport_refuses_foreign_operations(void)
{
    struct ibv_send_wr read = { .opcode = IBV_WR_RDMA_READ }, *bad_wr;
    struct qp_shape shape = { .type = IBV_QPT_UC };
    struct nic nic = nic_open();
    struct pair pair = pair_on(&nic, shape, &default_path);

    CHECK_EQUAL(ibv_post_send(pair.requester.qp, &read, &bad_wr), EINVAL);
    pair_check_works(&pair);
    shape.send_ops = IBV_QP_EX_WITH_RDMA_READ;
    CHECK(!qp_try_new(nic.pd, pair.requester.cq, shape));
    CHECK_EQUAL(errno, EOPNOTSUPP);
}

static void a_completion_frees_unsignalled_slots(void)
{
    struct ibv_send_wr wr = { .opcode = IBV_WR_RDMA_WRITE }, *bad_wr;
    struct pair pair = writer_pair();

    for (int round = 0; round < 3; round++) {
        for (int i = 1; i < DEPTH; i++) {
            MUST(ibv_post_send(pair.requester.qp, &wr, &bad_wr));
        }
        post(pair.requester.qp, wr);
        CHECK_EQUAL(ibv_post_send(pair.requester.qp, &wr, &bad_wr), ENOMEM);
        EXPECT_OK(pair.requester.cq, 0);
    }
}

static void inline_data_is_copied_when_posted(void)
{
    struct pair pair = writer_pair();
    uint8_t bytes[INLINE_BYTES];
    struct ibv_sge unregistered = { (uintptr_t)bytes, sizeof(bytes), 0 };

    memset(bytes, 1, sizeof(bytes));
    post(pair.requester.qp, (struct ibv_send_wr){
                                .opcode = IBV_WR_SEND,
                                .sg_list = &unregistered,
                                .send_flags = IBV_SEND_INLINE,
                            });
    explicit_bzero(bytes, sizeof(bytes));
    post_receive(pair.responder.qp, 1, sge_of(pair.responder.mr, 0, KiB));
    CHECK_EQUAL(EXPECT_OK(pair.responder.cq, 1).byte_len, sizeof(bytes));
    CHECK(all_bytes_are(pair.responder.mr->addr, sizeof(bytes), 1));
}

static void one_doorbell_for_a_batch_and_none_for_receives(void)
{
    struct pair pair = writer_pair();
    struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(pair.requester.qp);
    uint64_t before = nic_counter(&pair.nic, "doorbells");

    ibv_wr_start(qp);
    for (int id = 0; id < DEPTH; id++) {
        add_write(&pair, id);
        post_receive(pair.responder.qp, id, sge_of(pair.responder.mr, 0, 1));
    }
    MUST(ibv_wr_complete(qp));
    for (int id = 0; id < DEPTH; id++) {
        EXPECT_OK(pair.requester.cq, id);
    }
    CHECK_EQUAL(nic_counter(&pair.nic, "doorbells") - before, 1);
}

static void allow_no_system_call_but_exit(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    struct sock_fprog filter = { ARRAY_SIZE(rules), rules };

    MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
}

static void spin_for_success(struct ibv_cq *cq)
{
    struct ibv_wc wc;

    while (!ibv_poll_cq(cq, 1, &wc)) {
    }
    CHECK_EQUAL(wc.status, IBV_WC_SUCCESS);
}

static void data_path_makes_no_system_call(void)
{
    struct pair pair = writer_pair();

    allow_no_system_call_but_exit();
    for (int id = 0; id < 100; id++) {
        MUST(ibv_req_notify_cq(pair.responder.cq, 1));
        pair_post_message(&pair, id);
        ibv_wr_start(ibv_qp_to_qp_ex(pair.requester.qp));
        MUST(ibv_wr_complete(add_write(&pair, id)));
        spin_for_success(pair.responder.cq);
        spin_for_success(pair.requester.cq);
        spin_for_success(pair.requester.cq);
    }
    _exit(0);
}

#define THREADS 4
#define ADDS_PER_THREAD 500

static void *add_and_poll(void *argument)
{
    const struct pair *pair = argument;
    struct ibv_wc wc;

    for (int i = 0; i < ADDS_PER_THREAD; i++) {
        post_rdma(pair->requester.qp, i, IBV_WR_ATOMIC_FETCH_AND_ADD,
                  sge_of(pair->requester.mr, 0, 8),
                  target_of(pair->responder.mr, 0));
        CHECK(completion_within(pair->requester.cq, PATIENCE, &wc));
        CHECK_EQUAL(wc.status, IBV_WC_SUCCESS);
    }
    return NULL;
}

static void threads_share_a_qp_and_a_cq(void)
{
    struct pair pair = pair_new();
    uint64_t *counter = pair.responder.mr->addr;
    pthread_t threads[THREADS];

    *counter = 0;
    for (int i = 0; i < THREADS; i++) {
        MUST(pthread_create(&threads[i], NULL, add_and_poll, &pair));
    }
    for (int i = 0; i < THREADS; i++) {
        MUST(pthread_join(threads[i], NULL));
    }
    CHECK_EQUAL(*counter, THREADS * ADDS_PER_THREAD);
    expect_quiet(pair.requester.cq);
}

static void thread_domain_takes_no_lock(void)
{
    struct ibv_td_init_attr td_attr = {};
    struct nic nic = nic_open();
    struct ibv_parent_domain_init_attr attr = {
        .pd = nic.pd,
        .td = ibv_alloc_td(nic.context, &td_attr),
    };
    struct ibv_qp_ex *qp;
    struct pair pair;

    CHECK(attr.td);
    nic.pd = ibv_alloc_parent_domain(nic.context, &attr);
    CHECK(nic.pd);
    pair = pair_on(&nic, writer, &default_path);
    qp = ibv_qp_to_qp_ex(pair.requester.qp);

    /* With a lock, the second start would never return. */
    alarm(PATIENCE / SECOND);
    ibv_wr_start(qp);
    ibv_wr_start(qp);
    MUST(ibv_wr_complete(add_write(&pair, 1)));
    EXPECT_OK(pair.requester.cq, 1);

    CHECK_EQUAL(ibv_dealloc_td(attr.td), EBUSY);
    CHECK_EQUAL(ibv_dealloc_pd(nic.pd), EBUSY);
    MUST(ibv_destroy_qp(pair.requester.qp));
    MUST(ibv_destroy_qp(pair.responder.qp));
    MUST(ibv_dereg_mr(pair.requester.mr));
    MUST(ibv_dereg_mr(pair.responder.mr));
    CHECK_EQUAL(ibv_dealloc_pd(attr.pd), EBUSY);
    MUST(ibv_dealloc_pd(nic.pd));
    MUST(ibv_dealloc_td(attr.td));
    MUST(ibv_dealloc_pd(attr.pd));
}

static const struct test_case cases[] = {
    CASE(failed_batch_posts_nothing),
    CASE(list_is_posted_up_to_the_bad_request),
    CASE(transport_refuses_foreign_operations),
    CASE(a_completion_frees_unsignalled_slots),
    CASE(inline_data_is_copied_when_posted),
    CASE(one_doorbell_for_a_batch_and_none_for_receives),
    CASE(data_path_makes_no_system_call),
    CASE(threads_share_a_qp_and_a_cq),
    CASE(thread_domain_takes_no_lock),
};

int main(int argc, char **argv)
{
    return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}
