/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a forked child can do with its parent's QPs, CQs and SRQs. */
#include <sys/mman.h>
#include <sys/wait.h>

#include "lib/pair.h"

#define ARENA_BYTES MiB

#define REFUSED(call, result)      \
    do {                           \
        errno = 0;                 \
        CHECK_EQUAL(call, result); \
        CHECK_EQUAL(errno, EPERM); \
    } while (0)

static const struct qp_shape shape = { .send_ops = IBV_QP_EX_WITH_SEND };
static struct pair pair;
static struct ibv_srq *srq;
static struct ibv_cq_ex *extended_cq;

/* Holds the parent's rings. It is shared, so a child's stores would count. */
static uint8_t *arena;
static size_t arena_used;

static void *arena_take(struct ibv_pd *pd, void *context, size_t size,
                        size_t alignment, uint64_t type)
{
    arena_used += size;
    CHECK(arena_used <= ARENA_BYTES);
    return arena + arena_used - size;
}

static void arena_keep(struct ibv_pd *pd, void *context, void *ring,
                       uint64_t type)
{
}

static void make_queues(struct nic *nic)
{
    struct ibv_parent_domain_init_attr domain = {
        .pd = nic->pd,
        .comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS,
        .alloc = arena_take,
        .free = arena_keep,
    };
    struct ibv_srq_init_attr shared = { .attr = { .max_wr = 4, .max_sge = 1 } };
    struct ibv_cq_init_attr_ex cq = {
        .cqe = 16,
        .comp_mask = IBV_CQ_INIT_ATTR_MASK_PD,
    };

    arena = mmap(NULL, ARENA_BYTES, PROT_READ | PROT_WRITE,
                 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(arena != MAP_FAILED);
    cq.parent_domain = nic->pd = ibv_alloc_parent_domain(nic->context, &domain);
    CHECK(nic->pd);
    srq = ibv_create_srq(nic->pd, &shared);
    extended_cq = ibv_create_cq_ex(nic->context, &cq);
    CHECK(srq && extended_cq);
    pair = pair_on(nic, shape, &default_path);
}

static void in_child(void (*action)(void))
{
    pid_t child = fork();
    int status;

    if (!child) {
        alarm(PATIENCE / SECOND);
        action();
        _exit(0);
    }
    CHECK_EQUAL(waitpid(child, &status, 0), child);
    CHECK_EQUAL(status, 0);
}

static void check_child_spares_the_rings(void (*action)(void))
{
    uint8_t *before = memcpy(allocate(arena_used, 1), arena, arena_used);

    in_child(action);
    CHECK(!memcmp(before, arena, arena_used));
    free(before);
}

/* The parent's rings and traffic are none the worse for the child's action. */
static void try_in_child(void (*action)(void))
{
    struct nic nic = nic_open();

    make_queues(&nic);
    check_child_spares_the_rings(action);
    pair_check_works(&pair);
}

static void post_everywhere(void)
{
    struct ibv_send_wr send = { .opcode = IBV_WR_SEND }, *bad_send = NULL;
    struct ibv_recv_wr receive = {}, *bad_receive = NULL, *bad_shared = NULL;
    struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(pair.requester.qp);

    REFUSED(ibv_post_send(pair.requester.qp, &send, &bad_send), EPERM);
    REFUSED(ibv_post_recv(pair.responder.qp, &receive, &bad_receive), EPERM);
    REFUSED(ibv_post_srq_recv(srq, &receive, &bad_shared), EPERM);
    CHECK(bad_send == &send && bad_receive == &receive &&
          bad_shared == &receive);
    ibv_wr_start(qp);
    ibv_wr_send(qp);
    REFUSED(ibv_wr_complete(qp), EPERM);
}

static void child_cannot_post(void)
{
    try_in_child(post_everywhere);
}

static void poll_and_arm(void)
{
    struct ibv_cq *cq = ibv_cq_ex_to_cq(extended_cq);
    struct ibv_wc wc;

    REFUSED(ibv_poll_cq(cq, 1, &wc), -EPERM);
    REFUSED(ibv_start_poll(extended_cq, &(struct ibv_poll_cq_attr){}), EPERM);
    REFUSED(ibv_next_poll(extended_cq), EPERM);
    REFUSED(ibv_req_notify_cq(cq, 0), EPERM);
}

static void child_cannot_poll(void)
{
    try_in_child(poll_and_arm);
}

static void replace_rings(void)
{
    struct ibv_qp_attr reset = { .qp_state = IBV_QPS_RESET };
    struct ibv_srq_attr larger = { .max_wr = 64 };

    REFUSED(ibv_resize_cq(pair.requester.cq, 512), EPERM);
    REFUSED(ibv_modify_srq(srq, &larger, IBV_SRQ_MAX_WR), EPERM);
    REFUSED(ibv_modify_qp(pair.requester.qp, &reset, IBV_QP_STATE), EPERM);
    CHECK_EQUAL(qp_state(pair.requester.qp), IBV_QPS_RTS);
}

static void child_cannot_resize_or_reset(void)
{
    try_in_child(replace_rings);
}

static bool can_make_qp(struct ibv_cq *sends, struct ibv_cq *receives,
                        struct ibv_srq *shared)
{
    struct ibv_qp_init_attr attr = {
        .send_cq = sends,
        .recv_cq = receives,
        .srq = shared,
        .qp_type = IBV_QPT_RC,
    };

    return ibv_create_qp(pair.nic.pd, &attr);
}

static void join_queues(void)
{
    struct ibv_cq *own = cq_new(&pair.nic, 1), *parents = pair.requester.cq;
    struct ibv_srq_init_attr_ex xrc = {
        .attr = { .max_wr = 1, .max_sge = 1 },
        .comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
                     IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
        .srq_type = IBV_SRQT_XRC,
        .pd = pair.nic.pd,
        .xrcd = xrcd_open(&pair.nic, -1),
        .cq = parents,
    };

    REFUSED(can_make_qp(parents, own, NULL), false);
    REFUSED(can_make_qp(own, parents, NULL), false);
    REFUSED(can_make_qp(own, own, srq), false);
    REFUSED(ibv_create_srq_ex(pair.nic.context, &xrc) != NULL, false);
    CHECK(can_make_qp(own, own, NULL));
}

static void child_cannot_add_to_the_parents_queues(void)
{
    try_in_child(join_queues);
}

static struct ibv_qp *doomed;

/* It has put one completion in extended_cq. */
static void make_failed_qp(const struct nic *nic)
{
    doomed = qp_new(nic->pd, ibv_cq_ex_to_cq(extended_cq), shape);
    qp_connect(nic, doomed, (struct qp_address){ nic->gid, doomed->qp_num },
               &default_path);
    post_receive(doomed, 1, sge_of(pair.responder.mr, 0, 1));
    qp_move(doomed, IBV_QPS_ERR);
}

static void destroy_qp(void)
{
    MUST(ibv_destroy_qp(doomed));
}

static void destroying_a_qp_leaves_the_parents_cq_alone(void)
{
    struct nic nic = nic_open();
    struct ibv_cq *cq;

    make_queues(&nic);
    cq = ibv_cq_ex_to_cq(extended_cq);
    make_failed_qp(&nic);
    post_receive(doomed, 2, sge_of(pair.responder.mr, 0, 1));
    EXPECT(cq, 1, IBV_WC_WR_FLUSH_ERR);
    sleep_for(QUIET_TIME);

    check_child_spares_the_rings(destroy_qp);
    EXPECT(cq, 2, IBV_WC_WR_FLUSH_ERR);
}

static void use_own_queues_then_fork(void)
{
    struct nic nic = nic_open();

    pair = pair_on(&nic, shape, &default_path);
    pair_check_works(&pair);
    in_child(post_everywhere);
    pair_check_works(&pair);
}

static void grandchild_cannot_use_the_childs(void)
{
    try_in_child(use_own_queues_then_fork);
}

static void start_batches(void)
{
    post_everywhere();
    poll_and_arm();
}

/* The child's copy of a lock that is held at the fork stays held for ever. */
static void held_lock_does_not_hang_the_child(void)
{
    struct nic nic = nic_open();
    struct ibv_qp_ex *qp;

    make_queues(&nic);
    make_failed_qp(&nic);
    for (uint64_t end = now() + PATIENCE;
         ibv_start_poll(extended_cq, &(struct ibv_poll_cq_attr){});) {
        CHECK(now() < end);
        sleep_for(MILLISECOND);
    }
    qp = ibv_qp_to_qp_ex(pair.requester.qp);
    ibv_wr_start(qp);
    check_child_spares_the_rings(start_batches);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(child_cannot_post),
        CASE(child_cannot_poll),
        CASE(child_cannot_resize_or_reset),
        CASE(child_cannot_add_to_the_parents_queues),
        CASE(destroying_a_qp_leaves_the_parents_cq_alone),
        CASE(grandchild_cannot_use_the_childs),
        CASE(held_lock_does_not_hang_the_child),
    };

    return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}
