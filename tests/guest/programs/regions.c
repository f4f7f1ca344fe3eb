/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The pages behind a key, as the driver pins, replaces and releases them. */
#include <sys/mman.h>

#include "lib/pair.h"
#include "lib/usage.h"

#define PAGE (4 * KiB)
#define LENGTH 8
#define WRITABLE (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)
#define BINDABLE (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND)

static struct pair pair;

static bool write_is_taken(struct target target)
{
    struct ibv_wc wc;

    post_rdma(pair.requester.qp, 1, IBV_WR_RDMA_WRITE,
              sge_of(pair.requester.mr, 0, LENGTH), target);
    CHECK(completion_within(pair.requester.cq, PATIENCE, &wc));
    if (wc.status == IBV_WC_SUCCESS) {
        return true;
    }
    CHECK_EQUAL(wc.status, IBV_WC_REM_ACCESS_ERR);
    pair_reconnect(&pair, &default_path);
    return false;
}

static bool write_lands(struct target target, void *place)
{
    memset(place, 0, LENGTH);
    return write_is_taken(target) &&
           !memcmp(place, pair.requester.mr->addr, LENGTH);
}

static int change_rights(struct ibv_mr *mr, int access)
{
    return ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, access);
}

static int change_pages(struct ibv_mr *mr)
{
    return ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL,
                        pages_new(mr->length), mr->length, 0);
}

static void read_only_file_cannot_be_written(void)
{
    void *file = read_only_file_new(PAGE);
    struct ibv_mr *mr;

    pair = pair_new();
    CHECK(!ibv_reg_mr(pair.nic.pd, file, PAGE, WRITABLE));
    mr = ibv_reg_mr(pair.nic.pd, file, PAGE, IBV_ACCESS_REMOTE_READ);
    CHECK(mr);
    CHECK_EQUAL(change_rights(mr, WRITABLE), IBV_REREG_MR_ERR_CMD);
    CHECK(!write_is_taken(target_of(mr, 0)));
    CHECK(all_bytes_are(file, PAGE, 0));
}

static void withdrawn_right_is_gone(void)
{
    struct ibv_mr *mr;
    struct target target;

    pair = pair_new();
    mr = region_new(pair.nic.pd, PAGE, WRITABLE);
    target = target_of(mr, 0);
    CHECK(write_lands(target, mr->addr));
    MUST(change_rights(mr, IBV_ACCESS_LOCAL_WRITE));
    CHECK(!write_is_taken(target));
}

static void region_leaves_its_old_pd(void)
{
    struct ibv_mr *mr;

    pair = pair_new();
    mr = region_new(pair.nic.pd, PAGE, WRITABLE);
    CHECK(write_lands(target_of(mr, 0), mr->addr));
    MUST(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_PD,
                      ibv_alloc_pd(pair.nic.context), NULL, 0, 0));
    CHECK(!write_is_taken(target_of(mr, 0)));
}

static struct target bind_window(struct ibv_mw **mw, struct ibv_mr *mr)
{
    struct ibv_mw_bind_info info = { mr, (uintptr_t)mr->addr, LENGTH,
                                     IBV_ACCESS_REMOTE_WRITE };
    struct target target = { .addr = info.addr };

    *mw = ibv_alloc_mw(pair.nic.pd, IBV_MW_TYPE_1);
    CHECK(*mw);
    target.rkey = post_bind(pair.responder.qp, 1, *mw, info);
    EXPECT_OK(pair.responder.cq, 1);
    return target;
}

static void check_window_holds_its_region(int kind)
{
    struct target window;
    struct ibv_mw *mw;
    struct ibv_mr *mr;
    uint64_t regions;
    void *page;

    pair = pair_new();
    mr = region_new(pair.nic.pd, PAGE, BINDABLE | kind);
    page = mr->addr;
    window = bind_window(&mw, mr);
    regions = nic_counter(&pair.nic, "active_mrs");
    CHECK_EQUAL(change_pages(mr), IBV_REREG_MR_ERR_CMD);
    CHECK_EQUAL(change_rights(mr, BINDABLE | (kind ^ IBV_ACCESS_ON_DEMAND)),
                IBV_REREG_MR_ERR_CMD);
    CHECK_EQUAL(nic_counter(&pair.nic, "active_mrs"), regions);
    CHECK_EQUAL(ibv_dereg_mr(mr), EBUSY);
    CHECK(write_lands(window, page));

    MUST(ibv_dealloc_mw(mw));
    CHECK(!write_is_taken(window));
    MUST(ibv_dereg_mr(mr));
}

static void window_holds_a_pinned_region(void)
{
    check_window_holds_its_region(0);
}

static void window_holds_an_on_demand_region(void)
{
    check_window_holds_its_region(IBV_ACCESS_ON_DEMAND);
}

static void replaced_pages_are_unpinned(void)
{
    struct nic nic = nic_open();
    struct ibv_cq *cq = cq_new(&nic, 16);
    struct ibv_mr *mr = region_new(nic.pd, PAGE, WRITABLE);
    uint64_t pinned = pinned_bytes();

    MUST(change_pages(mr));
    CHECK(pinned_bytes() == pinned);
    MUST(ibv_resize_cq(cq, 4096));
    CHECK(pinned_bytes() > pinned);
    MUST(ibv_resize_cq(cq, 16));
    CHECK(pinned_bytes() <= pinned);
}

/* Its first byte would be the page's, which lies outside it. */
static void zero_based_on_demand_region_starts_a_page(void)
{
    const int access = WRITABLE | IBV_ACCESS_ON_DEMAND | IBV_ACCESS_ZERO_BASED;
    uint8_t *page = pages_new(PAGE);
    struct ibv_mr *mr;

    pair = pair_new();
    CHECK(!ibv_reg_mr(pair.nic.pd, page + LENGTH, KiB, access));
    mr = ibv_reg_mr(pair.nic.pd, page, KiB, access);
    CHECK(mr && write_lands((struct target){ 0, mr->rkey }, page));
}

static int prefetch(struct ibv_pd *pd, struct ibv_sge sge)
{
    return ibv_advise_mr(pd, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE,
                         IBV_ADVISE_MR_FLAG_FLUSH, &sge, 1);
}

static bool is_resident(void *page)
{
    unsigned char resident;

    MUST(mincore(page, PAGE, &resident));
    return resident & 1;
}

static void prefetch_needs_the_key_and_its_pd(void)
{
    struct nic owner = nic_open(), neighbour = nic_open();
    struct ibv_mr *mr =
        region_new(owner.pd, KiB, WRITABLE | IBV_ACCESS_ON_DEMAND);
    struct ibv_mr *read_only = region_new(owner.pd, KiB, IBV_ACCESS_ON_DEMAND);
    struct ibv_sge whole = sge_of(mr, 0, KiB), wrong_tag = whole;

    wrong_tag.lkey ^= 1;
    CHECK_EQUAL(prefetch(neighbour.pd, whole),
                nic_is_mlx5(&owner) ? EPERM : ENOENT);
    CHECK_EQUAL(prefetch(owner.pd, wrong_tag), ENOENT);
    /* The mlx5 driver checks the range in whole pages. */
    CHECK_EQUAL(
        prefetch(owner.pd, sge_of(mr, nic_is_mlx5(&owner) ? PAGE : 1, KiB)),
        EFAULT);
    CHECK_EQUAL(prefetch(owner.pd, sge_of(read_only, 0, KiB)), EPERM);
    CHECK(!is_resident(mr->addr) && !is_resident(read_only->addr));
    MUST(prefetch(owner.pd, whole));
    CHECK(is_resident(mr->addr));
}

/* The driver's table for each 4 MiB of an implicit region takes 16 KiB. */
static void bad_addresses_cost_the_kernel_nothing(void)
{
    const size_t tries = 1024, step = 4 * MiB, allowed = 4 * MiB;
    uint8_t *hole =
        mmap(NULL, tries * step, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct ibv_mr *all;
    uint64_t before;

    pair = pair_new();
    all = ibv_reg_mr(pair.nic.pd, NULL, SIZE_MAX,
                     WRITABLE | IBV_ACCESS_ON_DEMAND);
    CHECK(all && hole != MAP_FAILED);
    before = kernel_bytes();
    for (size_t i = 0; i < tries; i++) {
        CHECK(!write_is_taken(target_of(all, (uintptr_t)hole + i * step)));
    }
    CHECK(kernel_bytes() < before + allowed);
}

static const struct test_case cases[] = {
    CASE(read_only_file_cannot_be_written),
    CASE(withdrawn_right_is_gone),
    CASE(region_leaves_its_old_pd),
    CASE(window_holds_a_pinned_region),
    CASE(window_holds_an_on_demand_region),
    CASE(replaced_pages_are_unpinned),
    CASE(zero_based_on_demand_region_starts_a_page),
    CASE(prefetch_needs_the_key_and_its_pd),
    CASE(bad_addresses_cost_the_kernel_nothing),
};

int main(int argc, char **argv)
{
    return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}
