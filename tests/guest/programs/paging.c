/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Connections to on-demand regions live through any number of page faults. */
#include <pthread.h>
#include <sys/mman.h>

#include "lib/pair.h"
#include "lib/peer.h"

#define PAGE (4 * KiB)
#define SGES 30
#define SGE_BYTES 64
#define REGION_BYTES (256 * KiB)
#define ROUNDS 30

/* The time-out of 4 s keeps a stall of the host from failing the test. */
static struct path without_retries(void)
{
    struct path path = default_path;

    path.timeout = 20;
    path.retry_count = 0;
    path.rnr_retry = 0;
    return path;
}

/* Shared memory keeps its bytes when its pages are taken away. */
static struct ibv_mr *on_demand_region_new(struct ibv_pd *pd)
{
    void *pages = mmap(NULL, REGION_BYTES, PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    struct ibv_mr *mr =
        ibv_reg_mr(pd, pages, REGION_BYTES, FULL_ACCESS | IBV_ACCESS_ON_DEMAND);

    CHECK(pages != MAP_FAILED && mr);
    return mr;
}

static void a_page_for_each_sge(void)
{
    struct nic nic = nic_open();
    struct path path = without_retries();
    struct pair pair = pair_on(&nic, (struct qp_shape){ .sges = SGES }, &path);
    struct ibv_mr *mr = on_demand_region_new(nic.pd);
    struct ibv_sge sges[SGES];
    struct ibv_recv_wr receive = { .sg_list = sges, .num_sge = SGES }, *bad;

    for (size_t i = 0; i < SGES; i++) {
        sges[i] = sge_of(mr, i * PAGE, SGE_BYTES);
    }
    MUST(ibv_post_recv(pair.responder.qp, &receive, &bad));
    post_send(pair.requester.qp, 1,
              sge_of(pair.requester.mr, 0, (size_t)SGES * SGE_BYTES));
    EXPECT_OK(pair.requester.cq, 1);
    EXPECT_OK(pair.responder.cq, 0);
    for (size_t i = 0; i < SGES; i++) {
        MUST(memcmp(region_at(mr, i * PAGE),
                    region_at(pair.requester.mr, i * SGE_BYTES), SGE_BYTES));
    }
}

static uint64_t pause_between_pages = MILLISECOND;

static void *take_pages_away(void *region)
{
    for (uint64_t turn = 0;; turn++) {
        size_t page = scramble(turn) % (REGION_BYTES / PAGE);

        MUST(madvise(region_at(region, page * PAGE), PAGE, MADV_DONTNEED));
        sleep_for(pause_between_pages);
    }
}

static struct ibv_mr *vanishing_region_new(struct ibv_pd *pd)
{
    struct ibv_mr *mr = on_demand_region_new(pd);
    pthread_t thread;

    MUST(pthread_create(&thread, NULL, take_pages_away, mr));
    return mr;
}

static void write_and_read_back(struct ibv_qp *qp, struct ibv_mr *own,
                                struct target target)
{
    uint8_t *expected = allocate(REGION_BYTES, 1);
    struct ibv_sge whole = sge_of(own, 0, REGION_BYTES);

    for (uint64_t round = 0; round < ROUNDS; round++) {
        fill_seeded(expected, REGION_BYTES, round);
        memcpy(own->addr, expected, REGION_BYTES);
        post_rdma(qp, round, IBV_WR_RDMA_WRITE, whole, target);
        EXPECT_OK(qp->send_cq, round);
        memset(own->addr, 0, REGION_BYTES);
        post_rdma(qp, round, IBV_WR_RDMA_READ, whole, target);
        EXPECT_OK(qp->send_cq, round);
        MUST(memcmp(own->addr, expected, REGION_BYTES));
    }
    free(expected);
}

/* Guest 1 makes the requests. */
static void run_between_guests(struct path path, bool requester_pages)
{
    struct peer peer = peer_meet(1, 0, PEER_DEFAULT_PORT);
    struct nic nic = nic_open();
    struct ibv_qp *qp = qp_new(nic.pd, cq_new(&nic, 4), (struct qp_shape){ 0 });
    bool pages = !peer.leads || requester_pages;
    struct ibv_mr *mr = pages ? vanishing_region_new(nic.pd) :
                                region_new(nic.pd, REGION_BYTES, FULL_ACCESS);
    struct target target = target_of(mr, 0);

    peer_connect(&peer, &nic, qp, &path);
    peer_swap(&peer, &target, sizeof(target));
    if (peer.leads) {
        write_and_read_back(qp, mr, target);
    }
    peer_sync(&peer);
    peer_finish(&peer);
}

static void pages_vanish_at_both_ends(void)
{
    run_between_guests(without_retries(), true);
}

/* For a requester of another make, which charges retries for page faults. */
static void pages_vanish_at_the_responder(void)
{
    struct path path = default_path;

    path.rnr_retry = 0;
    run_between_guests(path, false);
}

/*
 * mlx5_ib takes eight pages from the card for each that vanishes. This keeps
 * them there as long as above, which is about one time-out of Soft-RoCE.
 */
static void blocks_vanish_at_the_responder(void)
{
    pause_between_pages *= 8;
    pages_vanish_at_the_responder();
}

static void map_anew(uint8_t *place, size_t length)
{
    CHECK(mmap(place, length, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == place);
}

/* The buffer crosses a multiple of 1 GiB, where mlx5_ib starts another key. */
static void implicit_region_follows_the_address_space(void)
{
    const size_t gib = (size_t)1024 * MiB;
    struct pair pair = pair_new();
    struct ibv_mr *all = ibv_reg_mr(pair.nic.pd, NULL, SIZE_MAX,
                                    FULL_ACCESS | IBV_ACCESS_ON_DEMAND);
    uint8_t *hole =
        mmap(NULL, 3 * gib, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint8_t *place = hole + 2 * gib - (uintptr_t)hole % gib - END_BYTES / 2;
    struct ibv_sge whole = sge_of(pair.requester.mr, 0, END_BYTES);

    CHECK(all && hole != MAP_FAILED);
    for (uint64_t round = 0; round < 3; round++) {
        map_anew(place, END_BYTES);
        fill_seeded(pair.requester.mr->addr, END_BYTES, round);
        post_rdma(pair.requester.qp, round, IBV_WR_RDMA_WRITE, whole,
                  target_of(all, (uintptr_t)place));
        EXPECT_OK(pair.requester.cq, round);
        MUST(memcmp(place, pair.requester.mr->addr, END_BYTES));
    }
    MUST(munmap(place + END_BYTES - PAGE, PAGE));
    post_rdma(pair.requester.qp, 1, IBV_WR_RDMA_WRITE, whole,
              target_of(all, (uintptr_t)place));
    EXPECT(pair.requester.cq, 1, IBV_WC_REM_ACCESS_ERR);
    MUST(ibv_dereg_mr(all));
}

/* Its test looks at the card's count of faults. */
static void write_after_a_prefetch(void)
{
    struct pair pair = pair_new();
    struct ibv_mr *mr = on_demand_region_new(pair.nic.pd);
    struct ibv_sge range = sge_of(mr, 0, END_BYTES);

    MUST(ibv_advise_mr(pair.nic.pd, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE,
                       IBV_ADVISE_MR_FLAG_FLUSH, &range, 1));
    post_rdma(pair.requester.qp, 1, IBV_WR_RDMA_WRITE,
              sge_of(pair.requester.mr, 0, END_BYTES), target_of(mr, 0));
    EXPECT_OK(pair.requester.cq, 1);
    MUST(memcmp(mr->addr, pair.requester.mr->addr, END_BYTES));
}

static const struct test_case cases[] = {
    CASE(a_page_for_each_sge),
    CASE(pages_vanish_at_both_ends),
    CASE(pages_vanish_at_the_responder),
    CASE(blocks_vanish_at_the_responder),
    CASE(implicit_region_follows_the_address_space),
    CASE(write_after_a_prefetch),
};

int main(int argc, char **argv)
{
    return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}
