/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Programs for a card that is being made to fail. */
#include <fcntl.h>
#include <sys/wait.h>

#include "lib/frames.h"
#include "lib/peer.h"
#include "lib/raw.h"

#define REGION_BYTES (64 * KiB)

static void *made(void *object, const char *what)
{
    if (!object) {
        fail("cannot make the %s: %m", what);
    }
    return object;
}

static void make_xrc(const struct nic *nic, struct ibv_cq *cq)
{
    struct ibv_xrcd *xrcd = xrcd_open(nic, -1);
    struct ibv_srq_init_attr_ex srq = {
        .attr = { .max_wr = 4, .max_sge = 1 },
        .comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
                     IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
        .srq_type = IBV_SRQT_XRC,
        .pd = nic->pd,
        .xrcd = xrcd,
        .cq = cq,
    };

    made(ibv_create_srq_ex(nic->context, &srq), "XRC SRQ");
    made(xrc_target_try_new(xrcd), "XRC QP");
}

static void make_device_memory(const struct nic *nic)
{
    struct ibv_alloc_dm_attr attr = { .length = 64 };
    struct ibv_dm *dm = made(ibv_alloc_dm(nic->context, &attr), "DM");

    made(ibv_reg_dm_mr(nic->pd, dm, 0, attr.length, IBV_ACCESS_ZERO_BASED),
         "DM's MR");
}

static void make_memory(const struct nic *nic)
{
    struct ibv_mr *mr = region_new(nic->pd, REGION_BYTES, FULL_ACCESS);
    struct ibv_device_attr_ex device;

    MUST(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL,
                      pages_new(REGION_BYTES), REGION_BYTES, 0));
    MUST(ibv_query_device_ex(nic->context, NULL, &device));
    if (device.max_dm_size) {
        make_device_memory(nic);
    }
    if (device.odp_caps.general_caps & IBV_ODP_SUPPORT) {
        region_new(nic->pd, REGION_BYTES, IBV_ACCESS_ON_DEMAND);
    }
    if (nic_has_windows(nic)) {
        made(ibv_alloc_mw(nic->pd, IBV_MW_TYPE_2), "MW");
    }
}

static void make_raw_ethernet(const struct nic *nic)
{
    struct ibv_wq *wq;
    struct ibv_rwq_ind_table_init_attr entries = { .ind_tbl = &wq };
    struct ibv_rwq_ind_table *table;
    struct ibv_device_attr_ex device;
    uint8_t key[HASH_KEY_BYTES] = {};

    MUST(ibv_query_device_ex(nic->context, NULL, &device));
    if (!device.max_wq_type_rq) {
        return;
    }
    raw_qp_new(nic);
    wq = work_queue_new(nic).wq;
    table = made(ibv_create_rwq_ind_table(nic->context, &entries), "RQ table");
    flow_new(
        made(rss_qp_try_new(nic, table, IBV_RX_HASH_SRC_IPV4, key), "RSS QP"),
        RULE(.udp_port = 7));
}

/*
 * One of each kind that the device has. It leaves them to the kernel, also when
 * one fails.
 */
static void objects(void)
{
    const union ibv_gid group = { .raw = { 0xff, 0x0e, [15] = 1 } };
    struct ibv_srq_init_attr shared = { .attr = { .max_wr = 4, .max_sge = 1 } };
    struct nic nic = nic_open();
    struct ibv_cq *cq = cq_new(&nic, 16);
    struct ibv_srq *srq = made(ibv_create_srq(nic.pd, &shared), "SRQ");
    struct ibv_qp *rc = qp_new(nic.pd, cq, (struct qp_shape){ .srq = srq });
    struct ibv_qp *ud =
        qp_new(nic.pd, cq, (struct qp_shape){ .type = IBV_QPT_UD });

    qp_connect_locally(&nic, rc, ud, &default_path);
    MUST(ibv_attach_mcast(ud, &group, 0));
    MUST(ibv_resize_cq(cq, 256));
    ah_new(&nic, nic.gid);
    make_memory(&nic);
    make_xrc(&nic, cq);
    make_raw_ethernet(&nic);
}

static void hold_objects(void)
{
    objects();
    puts("ready");
    fflush(stdout);
    pause();
}

static void await_fatal(void)
{
    struct nic nic = nic_open();

    qp_new(nic.pd, cq_new(&nic, 16), (struct qp_shape){ 0 });
    region_new(nic.pd, REGION_BYTES, FULL_ACCESS);
    puts("ready");
    fflush(stdout);
    expect_event(&nic, IBV_EVENT_DEVICE_FATAL);
}

/* For a card whose next completion is to overrun its CQ. */
static void await_overrun(void)
{
    struct pair pair = pair_new();

    post_rdma(pair.requester.qp, 1, IBV_WR_RDMA_WRITE,
              sge_of(pair.requester.mr, 0, 8), target_of(pair.responder.mr, 0));
    CHECK(expect_event(&pair.nic, IBV_EVENT_CQ_ERR).element.cq ==
          pair.requester.cq);
}

/* Call before the parent touches the page: a child would inherit that one. */
static void expect_late_child_lives(const volatile uint64_t *clock)
{
    pid_t child = fork();
    int late_childs_status;

    if (!child) {
        _exit(*clock != 0);
    }
    CHECK_EQUAL(waitpid(child, &late_childs_status, 0), child);
    CHECK_EQUAL(late_childs_status, 0);
}

/* After a reset the page may be another context's, so a child loses it too. */
static void lose_doorbell_page(void)
{
    struct nic nic = nic_open();
    const volatile uint64_t *clock =
        (const void *)(uar_of(&nic).page + QHCA_UAR_CLOCK);
    struct peer peer = peer_fork();
    char path[PATH_MAX];

    CHECK(*clock);
    snprintf(path, sizeof(path), "%s/device/reset",
             nic.context->device->ibdev_path);
    peer_sync(&peer);
    if (peer.leads) {
        CHECK_EQUAL(write(open(path, O_WRONLY), "1", 1), 1);
        expect_late_child_lives(clock);
    }
    peer_sync(&peer);
    CHECK_EQUAL(*clock, 0);
    peer_finish(&peer);
}

/* Rings in vain, as its child does, for as long as it lives. */
static void keep_ringing(void)
{
    struct nic nic = nic_open();
    struct uar uar = uar_of(&nic);
    struct peer peer = peer_fork();

    for (;;) {
        uar_store(&uar, (struct doorbell){ 0, 1 }, 0);
        peer_sync(&peer);
        sleep_for(10 * MILLISECOND);
    }
}

/* RoCE has no LIDs, but Linux counts an attachment for each. */
static void join_under_many_lids(void)
{
    const union ibv_gid group = { .raw = { 0xff, 0x0e, [15] = 1 } };
    struct nic nic = nic_open();
    struct ibv_qp *ud = qp_new(nic.pd, cq_new(&nic, 1),
                               (struct qp_shape){ .type = IBV_QPT_UD });
    int lid = 0;

    while (lid <= UINT16_MAX && !ibv_attach_mcast(ud, &group, lid)) {
        lid++;
    }
    CHECK(lid > 0 && lid <= UINT16_MAX);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(objects),
        CASE(hold_objects),
        CASE(await_fatal),
        CASE(await_overrun),
        CASE(lose_doorbell_page),
        CASE(keep_ringing),
        CASE(join_under_many_lids),
    };

    return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}
