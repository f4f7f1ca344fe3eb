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

static void multicast_attachments(void)
{
    const union ibv_gid group = { .raw = { 0xff, 0x0e, [15] = 1 } };
    struct ibv_device_attr device;
    struct ibv_qp *qp;

    greedy = nic_open();
    MUST(ibv_query_device(greedy.context, &device));
    qp = qp_new(greedy.pd, cq_new(&greedy, 1),
                (struct qp_shape){ .type = IBV_QPT_UD });
    for (int lid = 0; lid < device.max_total_mcast_qp_attach; lid++) {
        MUST(ibv_attach_mcast(qp, &group, lid));
    }
    CHECK_EQUAL(ibv_attach_mcast(qp, &group, UINT16_MAX), ENOMEM);
    MUST(ibv_detach_mcast(qp, &group, 0));
    MUST(ibv_attach_mcast(qp, &group, UINT16_MAX));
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
