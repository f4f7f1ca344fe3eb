/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Regions of no bytes. */
#include "lib/pair.h"
#include "lib/usage.h"

#define INSIDE_A_PAGE 100

static struct ibv_mr *empty_region(const struct pair *pair, void *at,
                                   int access)
{
    struct ibv_mr *mr = ibv_reg_mr(pair->nic.pd, at, 0, access);

    CHECK(mr);
    return mr;
}

static void write_to(const struct pair *pair, const struct ibv_mr *mr,
                     size_t length, enum ibv_wc_status status)
{
    post_rdma(pair->requester.qp, 1, IBV_WR_RDMA_WRITE,
              sge_of(pair->requester.mr, 0, length), target_of(mr, 0));
    EXPECT(pair->requester.cq, 1, status);
}

static void empty_region_grants_no_byte(void)
{
    const int kinds[] = { 0, IBV_ACCESS_ON_DEMAND };
    const size_t offsets[] = { INSIDE_A_PAGE, 0 };

    for (size_t i = 0; i < ARRAY_SIZE(kinds) * ARRAY_SIZE(offsets); i++) {
        struct pair pair = pair_new();
        uint8_t *at = region_at(pair.responder.mr, offsets[i / 2]);
        uint64_t pinned = pinned_bytes();
        struct ibv_mr *mr = empty_region(&pair, at, FULL_ACCESS | kinds[i % 2]);

        CHECK_EQUAL(pinned_bytes(), pinned);
        write_to(&pair, mr, 0, IBV_WC_SUCCESS);
        write_to(&pair, mr, 1, IBV_WC_REM_ACCESS_ERR);
        CHECK_EQUAL(*at, UNTOUCHED);
        MUST(ibv_dereg_mr(mr));
    }
}

static void empty_region_needs_no_memory(void)
{
    struct pair pair = pair_new();

    MUST(ibv_dereg_mr(empty_region(&pair, NULL, FULL_ACCESS)));
}

static void empty_region_can_be_registered_anew(void)
{
    struct pair pair = pair_new();
    uint8_t *at = region_at(pair.responder.mr, INSIDE_A_PAGE);
    struct ibv_mr *mr = empty_region(&pair, at, 0);

    MUST(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
                      FULL_ACCESS));
    MUST(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, at, 8, 0));
    write_to(&pair, mr, 8, IBV_WC_SUCCESS);
    CHECK(!memcmp(at, pair.requester.mr->addr, 8));
}

static const struct test_case cases[] = {
    CASE(empty_region_grants_no_byte),
    CASE(empty_region_needs_no_memory),
    CASE(empty_region_can_be_registered_anew),
};

int main(int argc, char **argv)
{
    return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}
