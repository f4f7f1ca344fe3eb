/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Starts a process that holds one of every object and has transfers in flight,
 * and kills it with SIGKILL, again and again.
 *
 * Usage: qhca-sudden-death COUNT | --stay
 *
 * With --stay, the one process prints "busy" and runs until the device leaves.
 */
#include <arpa/inet.h>
#include <signal.h>
#include <sys/wait.h>

#include "lib/pair.h"
#include "lib/peer.h"

static void hold_other_objects(const struct pair *pair)
{
    const struct nic *nic = &pair->nic;
    struct ibv_alloc_dm_attr dm_attr = { .length = 4 * KiB };
    struct ibv_dm *dm = ibv_alloc_dm(nic->context, &dm_attr);
    struct ibv_mw *mw = ibv_alloc_mw(nic->pd, IBV_MW_TYPE_2);
    struct ibv_mr *mr = pair->responder.mr;
    struct ibv_qp *ud = qp_new(nic->pd, pair->responder.cq,
                               (struct qp_shape){ .type = IBV_QPT_UD });
    union ibv_gid group;

    CHECK(dm && mw);
    xrcd_open(nic, -1);
    CHECK(ibv_reg_dm_mr(nic->pd, dm, 0, KiB, IBV_ACCESS_ZERO_BASED));
    CHECK_EQUAL(inet_pton(AF_INET6, "::ffff:239.1.2.3", &group), 1);
    MUST(ibv_attach_mcast(ud, &group, 0));
    ah_new(nic, nic->gid);
    post_bind(pair->requester.qp, 1, mw,
              (struct ibv_mw_bind_info){ mr, (uintptr_t)mr->addr, KiB,
                                         IBV_ACCESS_REMOTE_READ });
    EXPECT_OK(pair->requester.cq, 1);
}

static void post_round(const struct pair *pair, const struct ibv_mr *on_demand)
{
    struct ibv_sge whole = sge_of(pair->requester.mr, 0, END_BYTES);

    post_rdma(pair->requester.qp, 1, IBV_WR_RDMA_WRITE, whole,
              target_of(on_demand, 0));
    post_rdma(pair->requester.qp, 1, IBV_WR_RDMA_READ, whole,
              target_of(pair->responder.mr, 0));
    pair_post_message(pair, 1);
}

/* Returns when the device has gone. */
static void stay_busy(const struct peer *killer)
{
    struct ibv_srq_init_attr srq_attr = { .attr = { 16, 1, 0 } };
    struct nic nic = nic_open();
    struct qp_shape shape = { .srq = ibv_create_srq(nic.pd, &srq_attr) };
    struct pair pair = pair_on(&nic, shape, &default_path);
    struct ibv_mr *on_demand =
        region_new(nic.pd, END_BYTES, FULL_ACCESS | IBV_ACCESS_ON_DEMAND);
    struct ibv_wc wc;
    int polled;

    hold_other_objects(&pair);
    for (int i = 0; i < 4; i++) {
        post_round(&pair, on_demand);
    }
    if (killer) {
        peer_sync(killer);
    } else {
        puts("busy");
        fflush(stdout);
    }
    for (int done = 0; (polled = ibv_poll_cq(pair.requester.cq, 1, &wc)) >= 0;
         done += polled) {
        if (polled ? wc.status != IBV_WC_SUCCESS : mlx5_is_gone(nic.context)) {
            break;
        }
        if (polled && done % 3 == 2) {
            ibv_poll_cq(pair.responder.cq, 1, &wc);
            post_round(&pair, on_demand);
        }
    }
}

int main(int argc, char **argv)
{
    uint64_t count;

    if (argc != 2) {
        fail("usage: %s COUNT | --stay", argv[0]);
    }
    if (!strcmp(argv[1], "--stay")) {
        stay_busy(NULL);
        puts("the device has gone");
        return 0;
    }

    /* Finds the devices and loads the provider once, for all children. */
    ibv_get_device_list(NULL);
    count = parse_number(argv[1], 1, UINT32_MAX);
    for (uint64_t i = 0; i < count; i++) {
        struct peer peer = peer_fork();
        int status;

        if (!peer.leads) {
            stay_busy(&peer);
            fail("the transfer stopped by itself");
        }
        peer_sync(&peer);
        sleep_for(scramble(i) % (3 * MILLISECOND));
        MUST(kill(peer.child, SIGKILL));
        CHECK_EQUAL(waitpid(peer.child, &status, 0), peer.child);
        CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
        close(peer.socket);
    }
    return 0;
}
