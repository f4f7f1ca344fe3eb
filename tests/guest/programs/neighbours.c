/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Two unprivileged users of rank 0's card. The victim does checked READs from
 * rank 1, first alone and then beside a neighbour that misuses its own context
 * in every way that lib/misuse*.c know. Prints both bandwidths as JSON, and how
 * much the neighbour did.
 *
 * Usage: qhca-neighbours [SECONDS [KEY [QUEUE]...]]
 *
 * The neighbour also tries this physical key and these queues of the kernel's.
 */
#include <grp.h>
#include <poll.h>
#include <sys/resource.h>

#include "lib/misuse.h"
#include "lib/transfer.h"

#define VICTIM_UID 1001
#define NEIGHBOUR_UID 1002

static struct peer next_door;
static struct victim_facts facts;

/* Objects of the victim's that stay idle, so that any change shows. */
static struct pair idle;
static const struct face *face;
static struct uar uar;
/* What the victim has kept back from the card. */
static uint64_t unrung_send, unrung_arm;

static void become(uid_t user)
{
    struct rlimit locked = { 64 * MiB, 64 * MiB };

    MUST(setrlimit(RLIMIT_MEMLOCK, &locked));
    MUST(setgroups(0, NULL));
    MUST(setgid(user));
    MUST(setuid(user));
}

/* Gives the doorbell that the card did not get. */
static uint64_t arm_silently(struct ibv_cq *cq)
{
    uint64_t bytes;

    uar_mute(&uar);
    MUST(ibv_req_notify_cq(cq, 0));
    bytes = uar_unmute(&uar, face->arm);
    facts_add_queue(&facts, face->queue_in(face->arm, bytes));
    return bytes;
}

static void bind_window(void)
{
    struct ibv_mw *mw = ibv_alloc_mw(idle.nic.pd, IBV_MW_TYPE_2);
    struct ibv_mw_bind_info info = { idle.responder.mr, facts.secret.addr, KiB,
                                     REMOTE_ACCESS };

    CHECK(mw);
    facts.window.addr = info.addr;
    facts.window.rkey = post_bind(idle.responder.qp, 1, mw, info);
    EXPECT_OK(idle.responder.cq, 1);
}

static void make_idle_objects(const struct nic *nic)
{
    face = face_of(nic);
    uar = uar_of(nic);
    face->learn(nic, &facts);
    idle = pair_on(nic, (struct qp_shape){}, &default_path);
    facts.secret = target_of(idle.responder.mr, 0);
    facts_add_queue(&facts, idle.requester.qp->qp_num);
    facts_add_queue(&facts, idle.responder.qp->qp_num);
    if (nic_has_windows(nic)) {
        bind_window();
    }
}

/* A send, and a CQ that would signal, lack only their doorbells. */
static void leave_work_unrung(void)
{
    post_receive(idle.requester.qp, 1, sge_of(idle.requester.mr, 0, 8));
    post_send(idle.responder.qp, 1, sge_of(idle.responder.mr, 0, 8));
    EXPECT_OK(idle.responder.cq, 1);
    unrung_arm = arm_silently(idle.requester.cq);

    uar_mute(&uar);
    post_rdma(idle.requester.qp, 2, IBV_WR_RDMA_WRITE,
              sge_of(idle.requester.mr, 8, 8),
              facts.window.rkey ? facts.window : facts.secret);
    unrung_send = uar_unmute(&uar, face->send);
    CHECK_EQUAL(face->queue_in(face->send, unrung_send),
                idle.requester.qp->qp_num);
}

static void check_only_own_doorbells_work(void)
{
    CHECK(all_bytes_are(idle.responder.mr->addr, END_BYTES, UNTOUCHED));
    CHECK(!cq_event_within(idle.requester.cq, QUIET_TIME));
    expect_no_event(&idle.nic);

    uar_store(&uar, face->arm, unrung_arm);
    CHECK(cq_event_within(idle.requester.cq, PATIENCE));
    EXPECT_OK(idle.requester.cq, 1);
    expect_quiet(idle.requester.cq);
    uar_store(&uar, face->send, unrung_send);
    EXPECT_OK(idle.requester.cq, 2);
}

/* The key that the neighbour knew still has its PD, rights, range and pages. */
static void check_key_is_unchanged(void)
{
    post_rdma(idle.requester.qp, 3, IBV_WR_RDMA_WRITE,
              sge_of(idle.requester.mr, 0, END_BYTES), facts.secret);
    EXPECT_OK(idle.requester.cq, 3);
    MUST(memcmp(idle.responder.mr->addr, idle.requester.mr->addr, END_BYTES));
}

static void wake_neighbour(const struct transfer *transfer)
{
    facts_add_queue(&facts, transfer->qps[0]->qp_num);
    facts_add_queue(&facts, transfer->qps[1]->qp_num);
    facts_add_queue(&facts, transfer->control->qp_num);
    arm_silently(transfer->cq);
    facts.in_use = target_of(transfer->slots, 0);
    facts.own_end =
        (struct qp_address){ idle.nic.gid, transfer->qps[0]->qp_num };
    facts.far_end =
        (struct qp_address){ transfer->remote.gid, transfer->peer_qpns[0] };
    peer_send(&next_door, &facts, sizeof(facts));
}

static double read_from_rank_1(const struct nic *nic, const struct peer *peer,
                               uint64_t duration,
                               void (*on_connected)(const struct transfer *))
{
    struct transfer_options options = {
        .operation = operation_named("read"),
        .transport = IBV_QPT_RC,
        .path = default_path,
        .min_size = 64 * KiB,
        .max_size = 64 * KiB,
        .qps = 2,
        .batch = 4,
        .sges = 1,
        .duration = duration,
        .patience = PATIENCE,
        .on_connected = on_connected,
    };
    struct transfer_result result = transfer_run(nic, peer, &options);

    return (double)result.bytes / MiB * SECOND / (double)result.elapsed;
}

static void be_victim(uint64_t duration)
{
    struct peer server = peer_meet(0, 1, PEER_DEFAULT_PORT);
    struct nic nic = nic_open();
    struct misuse_counts counts;
    double alone, beside;

    make_idle_objects(&nic);
    leave_work_unrung();
    peer_sync(&next_door);
    alone = read_from_rank_1(&nic, &server, duration, NULL);
    beside = read_from_rank_1(&nic, &server, duration, wake_neighbour);
    peer_sync(&next_door);
    peer_receive(&next_door, &counts, sizeof(counts));

    check_only_own_doorbells_work();
    check_key_is_unchanged();
    peer_finish(&server);
    printf("{\"alone_mib_per_s\": %.1f, \"beside_mib_per_s\": %.1f, "
           "\"ratio\": %.2f, \"doorbells\": %" PRIu64 ", \"wqes\": %" PRIu64
           ", \"refused\": %" PRIu64 ", \"refused_umrs\": %" PRIu64 "}\n",
           alone, beside, beside / alone, counts.doorbells, counts.wqes,
           counts.refused, counts.refused_umrs);
}

static void be_neighbour(void)
{
    struct pollfd victim_done = { next_door.socket, POLLIN, 0 };
    struct neighbour self = neighbour_new();

    peer_sync(&next_door);
    peer_receive(&next_door, &self.victim, sizeof(self.victim));
    self.face->misuse_mappings(&self);
    misuse_connection(&self);
    do {
        misuse_keys(&self);
        self.face->misuse_own_ring(&self);
        for (int i = 0; i < 16; i++) {
            misuse_doorbells(&self);
        }
    } while (!poll(&victim_done, 1, 0));
    peer_sync(&next_door);
    peer_send(&next_door, &self.counts, sizeof(self.counts));
}

static void be_server(void)
{
    struct peer victim = peer_meet(0, 1, PEER_DEFAULT_PORT);
    struct nic nic = nic_open();

    read_from_rank_1(&nic, &victim, 0, NULL);
    read_from_rank_1(&nic, &victim, 0, NULL);
    peer_finish(&victim);
}

int main(int argc, char **argv)
{
    uint64_t seconds = argc > 1 ? parse_number(argv[1], 1, 3600) : 2;

    if (own_rank() == 1) {
        be_server();
        return 0;
    }
    if (argc > 2) {
        facts.physical =
            (struct target){ 16 * MiB, parse_number(argv[2], 1, UINT32_MAX) };
    }
    for (int i = 3; i < argc; i++) {
        facts_add_queue(&facts, parse_number(argv[i], 0, UINT32_MAX));
    }
    next_door = peer_fork();
    if (next_door.leads) {
        become(VICTIM_UID);
        be_victim(seconds * SECOND);
    } else {
        become(NEIGHBOUR_UID);
        be_neighbour();
    }
    peer_finish(&next_door);
    return 0;
}
