/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A context that takes all that it can, on a card with context-memory-mib=1,
 * max-uars=8, max-mcast-groups=4 and max-mcast-qps=2.
 */
#include <sys/mman.h>

#include "lib/pair.h"

/* Each object takes over 128 bytes of the card, and no table is this small. */
#define TOO_MANY (MiB / 128)

static struct nic greedy;
static struct ibv_cq *cq;
static struct ibv_xrcd *xrcd;

static void take_all(void *(*make)(void))
{
    size_t made = 0;
    struct pair other;

    greedy = nic_open();
    cq = cq_new(&greedy, 1);
    xrcd = xrcd_open(&greedy, -1);
    while (make()) {
        CHECK(++made < TOO_MANY);
    }
    CHECK(made && errno == ENOMEM);
    other = pair_new();
    pair_check_works(&other);
}

static void *make_qp(void)
{
    return qp_try_new(greedy.pd, cq, (struct qp_shape){});
}

static void *make_xrc_target(void)
{
    return xrc_target_try_new(xrcd);
}

static void *make_mr(void)
{
    static uint8_t byte;

    return ibv_reg_mr(greedy.pd, &byte, 1, 0);
}

static void qps(void)
{
    take_all(make_qp);
}

static void xrc_targets(void)
{
    take_all(make_xrc_target);
}

static void regions(void)
{
    take_all(make_mr);
}

/* It never has more than two contexts open, as under a cgroup's limit. */
static void uars_of_closed_contexts(void)
{
    const uint64_t most = 8 / 2;
    struct nic maker;
    uint64_t uars;

    greedy = nic_open();
    uars = nic_counter(&greedy, "active_uars");
    for (;;) {
        int name = memfd_create("domain", 0);

        maker = nic_open();
        if (!xrcd_try_open(&maker, name)) {
            break;
        }
        xrcd = xrcd_open(&greedy, name);
        MUST(ibv_close_device(maker.context));
        CHECK(nic_counter(&greedy, "active_uars") - uars < most);
    }
    CHECK_EQUAL(errno, ENOMEM);
    MUST(ibv_close_xrcd(xrcd));
    xrcd_open(&maker, -1);
}

static union ibv_gid group(uint8_t number)
{
    return (union ibv_gid){ .raw = { 0xff, 0x0e, [15] = number } };
}

/* With one LID after another; how many were taken. */
static int attach_all(struct ibv_qp *qp, uint8_t number)
{
    union ibv_gid gid = group(number);
    int lid = 0, error = 0;

    while (lid < 100 && !(error = ibv_attach_mcast(qp, &gid, lid))) {
        lid++;
    }
    CHECK(!error || error == ENOMEM);
    return lid;
}

static void multicast_attachments(void)
{
    const struct qp_shape ud = { .type = IBV_QPT_UD };
    const union ibv_gid full = group(9), joined = group(1);
    struct ibv_qp *first, *second, *third;

    greedy = nic_open();
    cq = cq_new(&greedy, 1);
    first = qp_new(greedy.pd, cq, ud);
    second = qp_new(greedy.pd, cq, ud);
    third = qp_new(greedy.pd, cq, ud);

    /* The card refuses a group's third member. */
    MUST(ibv_attach_mcast(second, &full, 0));
    MUST(ibv_attach_mcast(third, &full, 0));
    CHECK_EQUAL(ibv_attach_mcast(first, &full, 0), ENOMEM);

    /* A QP may have 4 attachments, and all together 8. */
    CHECK_EQUAL(attach_all(first, 1), 4);
    CHECK_EQUAL(attach_all(second, 2), 2);
    /* Refusals must not add up to the QP's own limit. */
    for (int i = 0; i < 4; i++) {
        CHECK_EQUAL(attach_all(third, 3), 0);
    }
    MUST(ibv_detach_mcast(first, &joined, 0));
    CHECK_EQUAL(attach_all(third, 4), 1);
}

static const struct test_case cases[] = {
    CASE(qps),
    CASE(xrc_targets),
    CASE(regions),
    CASE(uars_of_closed_contexts),
    CASE(multicast_attachments),
};

int main(int argc, char **argv)
{
    return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}
