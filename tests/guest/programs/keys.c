/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keys of regions and windows: what they allow, and when they stop. */
#include <sys/mman.h>

#include "lib/pair.h"

#define LENGTH 8

static const struct {
    enum ibv_wr_opcode opcode;
    int remote_right;
} accesses[] = {
    { IBV_WR_RDMA_WRITE, IBV_ACCESS_REMOTE_WRITE },
    { IBV_WR_RDMA_READ, IBV_ACCESS_REMOTE_READ },
    { IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_ACCESS_REMOTE_ATOMIC },
};

/* The pair whose requests fail, and one of the same PD that must not notice. */
static struct pair pair, bystander;

static void set_up(void)
{
    pair = pair_new();
    bystander = pair_on(&pair.nic, (struct qp_shape){}, &default_path);
}

static void check_nothing_moved(void)
{
    CHECK(all_bytes_are(pair.responder.mr->addr, END_BYTES, UNTOUCHED));
    CHECK(!memcmp(pair.requester.mr->addr, bystander.requester.mr->addr,
                  END_BYTES));
    CHECK_EQUAL(qp_state(pair.requester.qp), IBV_QPS_ERR);
    pair_check_works(&bystander);
    pair_reconnect(&pair, &default_path);
}

#define REFUSED(opcode, sge, target, status)                    \
    do {                                                        \
        post_rdma(pair.requester.qp, 1, opcode, sge, target);   \
        CHECK(EXPECT(pair.requester.cq, 1, status).vendor_err); \
        check_nothing_moved();                                  \
    } while (0)

#define WRITE_REFUSED(target)                                                \
    REFUSED(IBV_WR_RDMA_WRITE, sge_of(pair.requester.mr, 0, LENGTH), target, \
            IBV_WC_REM_ACCESS_ERR)

/* The bytes land at the given place, and nowhere else. */
static void check_write_lands(struct target target, uint8_t *place)
{
    post_rdma(pair.requester.qp, 1, IBV_WR_RDMA_WRITE,
              sge_of(pair.requester.mr, 0, LENGTH), target);
    EXPECT_OK(pair.requester.cq, 1);
    CHECK(!memcmp(place, pair.requester.mr->addr, LENGTH));
    memset(place, UNTOUCHED, LENGTH);
    CHECK(all_bytes_are(pair.responder.mr->addr, END_BYTES, UNTOUCHED));
}

/* The first KiB of a region's memory, registered again. */
static struct ibv_mr *alias(const struct ibv_mr *mr, struct ibv_pd *pd,
                            int access)
{
    struct ibv_mr *second = ibv_reg_mr(pd, mr->addr, KiB, access);

    CHECK(second);
    return second;
}

static struct ibv_pd *other_pd(void)
{
    struct ibv_pd *pd = ibv_alloc_pd(pair.nic.context);

    CHECK(pd);
    return pd;
}

#define BAD_LOCAL_SGES 5

static void make_bad_sges(const struct ibv_mr *mr, struct ibv_sge *sges)
{
    struct ibv_mr *small = alias(mr, mr->pd, FULL_ACCESS);

    sges[0] = sge_of(small, 0, LENGTH);
    sges[0].lkey ^= 1;
    sges[1] = sge_of(small, 0, LENGTH);
    sges[1].lkey = 0;
    sges[2] = sge_of(alias(mr, other_pd(), FULL_ACCESS), 0, LENGTH);
    sges[3] = sge_of(small, KiB - LENGTH + 1, LENGTH);
    sges[4] = sge_of(small, -1, LENGTH);
}

static void wrong_local_key(void)
{
    struct ibv_sge sges[BAD_LOCAL_SGES], read_only;
    struct target target;

    set_up();
    make_bad_sges(pair.requester.mr, sges);
    target = target_of(pair.responder.mr, 0);
    for (size_t i = 0; i < ARRAY_SIZE(sges); i++) {
        for (size_t j = 0; j < ARRAY_SIZE(accesses); j++) {
            REFUSED(accesses[j].opcode, sges[i], target, IBV_WC_LOC_PROT_ERR);
        }
    }
    read_only = sge_of(alias(pair.requester.mr, pair.nic.pd, 0), 0, LENGTH);
    REFUSED(IBV_WR_RDMA_READ, read_only, target, IBV_WC_LOC_PROT_ERR);
}

static void wrong_receive_key(void)
{
    struct ibv_sge sges[BAD_LOCAL_SGES + 1];

    set_up();
    make_bad_sges(pair.responder.mr, sges);
    sges[BAD_LOCAL_SGES] =
        sge_of(alias(pair.responder.mr, pair.nic.pd, 0), 0, LENGTH);
    for (size_t i = 0; i < ARRAY_SIZE(sges); i++) {
        post_receive(pair.responder.qp, i, sges[i]);
        post_send(pair.requester.qp, i, sge_of(pair.requester.mr, 0, LENGTH));
        EXPECT(pair.responder.cq, i, IBV_WC_LOC_PROT_ERR);
        EXPECT(pair.requester.cq, i, IBV_WC_REM_OP_ERR);
        check_nothing_moved();
    }
}

static void refuse_wrong_targets(enum ibv_wr_opcode opcode, int right)
{
    const struct ibv_mr *mr = pair.responder.mr;
    struct ibv_mr *small = alias(mr, mr->pd, FULL_ACCESS);
    struct target targets[] = {
        { (uintptr_t)mr->addr, mr->rkey ^ 1 },
        { (uintptr_t)mr->addr, mr->rkey ^ 0x80000000 },
        target_of(alias(mr, other_pd(), FULL_ACCESS), 0),
        target_of(alias(mr, mr->pd, FULL_ACCESS & ~right), 0),
        target_of(small, KiB),
        target_of(small, -LENGTH),
        { -(uint64_t)LENGTH, mr->rkey },
    };

    for (size_t i = 0; i < ARRAY_SIZE(targets); i++) {
        REFUSED(opcode, sge_of(pair.requester.mr, 0, LENGTH), targets[i],
                IBV_WC_REM_ACCESS_ERR);
    }
}

static void wrong_remote_key(void)
{
    set_up();
    for (size_t i = 0; i < ARRAY_SIZE(accesses); i++) {
        refuse_wrong_targets(accesses[i].opcode, accesses[i].remote_right);
    }
    expect_event(&pair.nic, IBV_EVENT_QP_ACCESS_ERR);
}

static void long_write_past_the_end_moves_nothing(void)
{
    set_up();
    REFUSED(IBV_WR_RDMA_WRITE, sge_of(pair.requester.mr, 0, END_BYTES),
            target_of(pair.responder.mr, 1), IBV_WC_REM_ACCESS_ERR);
}

static void qp_without_the_right(void)
{
    struct path path = default_path;
    struct ibv_wc wc;

    set_up();
    for (size_t i = 0; i < ARRAY_SIZE(accesses); i++) {
        path.access = REMOTE_ACCESS & ~accesses[i].remote_right;
        pair_reconnect(&pair, &path);
        post_rdma(pair.requester.qp, 1, accesses[i].opcode,
                  sge_of(pair.requester.mr, 0, LENGTH),
                  target_of(pair.responder.mr, 0));
        CHECK(completion_within(pair.requester.cq, PATIENCE, &wc));
        CHECK(wc.status == IBV_WC_REM_INV_REQ_ERR ||
              wc.status == IBV_WC_REM_ACCESS_ERR);
        check_nothing_moved();
    }
}

static void old_keys_are_dead(void)
{
    struct ibv_mr *mr;
    struct target old;

    set_up();
    mr = alias(pair.responder.mr, pair.nic.pd, FULL_ACCESS);
    old = target_of(mr, 0);
    check_write_lands(old, mr->addr);
    MUST(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL,
                      region_at(mr, 8 * KiB), KiB, 0));
    WRITE_REFUSED(old);

    old = target_of(mr, 0);
    check_write_lands(old, mr->addr);
    MUST(ibv_dereg_mr(mr));
    WRITE_REFUSED(old);
}

static void region_answers_at_its_iova(void)
{
    const uint64_t iova = 0x123400000005;
    struct ibv_mr *mr;

    set_up();
    mr = ibv_reg_mr_iova(pair.nic.pd, region_at(pair.responder.mr, 5), 8 * KiB,
                         iova, FULL_ACCESS);
    CHECK(mr);
    check_write_lands((struct target){ iova + 4090, mr->rkey },
                      region_at(mr, 4090));
    WRITE_REFUSED(target_of(mr, 0));
}

static void on_demand_region_follows_the_page_table(void)
{
    uint8_t *page = pages_new(4 * KiB);
    struct ibv_mr *mr;

    set_up();
    mr = ibv_reg_mr(pair.nic.pd, page, 4 * KiB,
                    FULL_ACCESS | IBV_ACCESS_ON_DEMAND);
    CHECK(mr);
    check_write_lands(target_of(mr, 0), page);
    MUST(madvise(page, 4 * KiB, MADV_DONTNEED));
    check_write_lands(target_of(mr, 0), page);
    MUST(mprotect(page, 4 * KiB, PROT_READ));
    WRITE_REFUSED(target_of(mr, 0));
    CHECK(all_bytes_are(page, LENGTH, UNTOUCHED));
    MUST(munmap(page, 4 * KiB));
    WRITE_REFUSED(target_of(mr, 0));
}

static struct ibv_mw *window_new(enum ibv_mw_type type)
{
    struct ibv_mw *mw = ibv_alloc_mw(pair.nic.pd, type);

    CHECK(mw);
    return mw;
}

static struct ibv_mw_bind_info writable(struct ibv_mr *mr, size_t offset,
                                        size_t length)
{
    return (struct ibv_mw_bind_info){ mr, (uintptr_t)mr->addr + offset, length,
                                      IBV_ACCESS_REMOTE_WRITE };
}

static struct target bind_through(const struct end *end, struct ibv_mw *mw,
                                  struct ibv_mw_bind_info info)
{
    struct target target = { info.addr, post_bind(end->qp, 1, mw, info) };

    EXPECT_OK(end->cq, 1);
    return target;
}

static void refuse_bind(enum ibv_mw_type type, struct ibv_mw_bind_info info)
{
    struct ibv_mw *mw = window_new(type);
    struct ibv_send_wr *bad_wr, wr = {
        .wr_id = 1,
        .opcode = IBV_WR_BIND_MW,
        .bind_mw = { mw, ibv_inc_rkey(mw->rkey), info },
    };
    int error = ibv_post_send(pair.responder.qp, &wr, &bad_wr);

    if (info.mr) {
        MUST(error);
        EXPECT(pair.responder.cq, 1, IBV_WC_MW_BIND_ERR);
    } else {
        CHECK_EQUAL(error, EINVAL);
    }
    pair_reconnect(&pair, &default_path);
    WRITE_REFUSED(((struct target){ info.addr, wr.bind_mw.rkey }));
}

static void wrong_binds(void)
{
    const int bindable = FULL_ACCESS | IBV_ACCESS_MW_BIND;
    struct ibv_mr *mr;

    set_up();
    mr = pair.responder.mr;
    for (int type = IBV_MW_TYPE_1; type <= IBV_MW_TYPE_2; type++) {
        struct ibv_mw_bind_info no_region = writable(mr, 0, KiB);

        no_region.mr = NULL;
        refuse_bind(type, no_region);
        refuse_bind(type, writable(alias(mr, other_pd(), bindable), 0, KiB));
        refuse_bind(type, writable(mr, 1, END_BYTES));
        refuse_bind(type, writable(mr, 1, SIZE_MAX));
        refuse_bind(type, writable(alias(mr, mr->pd, FULL_ACCESS), 0, KiB));
        refuse_bind(type,
                    writable(alias(mr, mr->pd, IBV_ACCESS_MW_BIND), 0, KiB));
    }
}

static void bound_window_pins_its_region(void)
{
    struct ibv_send_wr invalidate = { 2, .opcode = IBV_WR_LOCAL_INV };
    struct target target;
    struct ibv_mr *mr;

    set_up();
    mr = alias(pair.responder.mr, pair.nic.pd,
               IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
    target = bind_through(&pair.responder, window_new(IBV_MW_TYPE_2),
                          writable(mr, 64, 64));
    CHECK_EQUAL(ibv_dereg_mr(mr), EBUSY);
    check_write_lands(target, region_at(mr, 64));

    invalidate.invalidate_rkey = target.rkey;
    post(pair.responder.qp, invalidate);
    EXPECT_OK(pair.responder.cq, 2);
    WRITE_REFUSED(target);
    MUST(ibv_dereg_mr(mr));
}

static void window_grants_only_its_range_and_rights(void)
{
    struct target old, target;
    struct ibv_mw *mw;

    set_up();
    mw = window_new(IBV_MW_TYPE_1);
    old = bind_through(&bystander.responder, mw,
                       writable(pair.responder.mr, 0, 128));
    target = bind_through(&bystander.responder, mw,
                          writable(pair.responder.mr, 64, 64));
    check_write_lands(target, region_at(pair.responder.mr, 64));
    WRITE_REFUSED(((struct target){ target.addr, old.rkey }));
    WRITE_REFUSED(((struct target){ target.addr - 1, target.rkey }));
    WRITE_REFUSED(((struct target){ target.addr + 57, target.rkey }));
    REFUSED(IBV_WR_RDMA_READ, sge_of(pair.requester.mr, 0, LENGTH), target,
            IBV_WC_REM_ACCESS_ERR);
}

static void type_2_window_answers_only_through_its_qp(void)
{
    struct target target;

    set_up();
    target = bind_through(&bystander.responder, window_new(IBV_MW_TYPE_2),
                          writable(pair.responder.mr, 0, 64));
    WRITE_REFUSED(target);
}

static const struct test_case cases[] = {
    CASE(wrong_local_key),
    CASE(wrong_receive_key),
    CASE(wrong_remote_key),
    CASE(long_write_past_the_end_moves_nothing),
    CASE(qp_without_the_right),
    CASE(old_keys_are_dead),
    CASE(region_answers_at_its_iova),
    CASE(on_demand_region_follows_the_page_table),
    CASE(wrong_binds),
    CASE(bound_window_pins_its_region),
    CASE(window_grants_only_its_range_and_rights),
    CASE(type_2_window_answers_only_through_its_qp),
};

int main(int argc, char **argv)
{
    return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}
