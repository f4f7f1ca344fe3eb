/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Connects many QPs between ranks 0 and 1, and keeps a WRITE in flight on each
 * until all have had several turns. Rank 0 prints figures as JSON.
 *
 * Usage: qhca-many-qps [COUNT]
 */
#include "lib/peer.h"

#define SAMPLE 1000
#define TURNS 5
#define SLOT_BYTES 256

static size_t count;
static struct ibv_qp **qps;
static struct ibv_cq *cq;
static struct ibv_mr *mr;
static struct target remote;

static uint64_t create_qps(const struct nic *nic, size_t first, size_t end)
{
    uint64_t start = now();

    for (size_t i = first; i < end; i++) {
        qps[i] = qp_new(nic->pd, cq, (struct qp_shape){ .depth = 1 });
    }
    return now() - start;
}

static void connect_qps(const struct nic *nic, const struct peer *peer)
{
    uint32_t *qpns = allocate(count, sizeof(*qpns));
    union ibv_gid gid = nic->gid;

    for (size_t i = 0; i < count; i++) {
        qpns[i] = qps[i]->qp_num;
    }
    remote = target_of(mr, 0);
    peer_swap(peer, &remote, sizeof(remote));
    peer_swap(peer, &gid, sizeof(gid));
    peer_swap(peer, qpns, count * sizeof(*qpns));
    for (size_t i = 0; i < count; i++) {
        qp_connect(nic, qps[i], (struct qp_address){ gid, qpns[i] },
                   &default_path);
    }
    peer_sync(peer);
    free(qpns);
}

static void write_slot(size_t i)
{
    post_rdma(qps[i], i, IBV_WR_RDMA_WRITE,
              sge_of(mr, i * SLOT_BYTES, SLOT_BYTES),
              (struct target){ remote.addr + i * SLOT_BYTES, remote.rkey });
}

/* Returns the most turns that any QP had before the last one had TURNS. */
static uint32_t compete(void)
{
    uint32_t *turns = allocate(count, sizeof(*turns));
    size_t behind = count, in_flight = count;
    uint32_t most = 0;
    struct ibv_wc wc;

    for (size_t i = 0; i < count; i++) {
        write_slot(i);
    }
    while (in_flight) {
        CHECK(completion_within(cq, PATIENCE, &wc));
        CHECK_EQUAL(wc.status, IBV_WC_SUCCESS);
        CHECK_EQUAL(wc.qp_num, qps[wc.wr_id]->qp_num);
        behind -= ++turns[wc.wr_id] == TURNS;
        most = MAX(most, turns[wc.wr_id]);
        if (most > 4 * TURNS) {
            fail("%zu QPs starve while another has had %u turns", behind, most);
        }
        if (behind) {
            write_slot(wc.wr_id);
        } else {
            in_flight--;
        }
    }
    free(turns);
    return most;
}

int main(int argc, char **argv)
{
    struct peer peer = peer_meet(0, 1, PEER_DEFAULT_PORT);
    struct nic nic = nic_open();
    uint64_t first, last;
    uint8_t *expected;

    count = argc > 1 ? parse_number(argv[1], 2 * SAMPLE, 65536) : 10000;
    qps = allocate(count, sizeof(void *));
    cq = cq_new(&nic, (int)count);
    mr = region_new(nic.pd, count * SLOT_BYTES, FULL_ACCESS);
    expected = peer.leads ? mr->addr : pages_new(mr->length);
    fill_seeded(expected, mr->length, 1);

    first = create_qps(&nic, 0, SAMPLE);
    create_qps(&nic, SAMPLE, count - SAMPLE);
    last = create_qps(&nic, count - SAMPLE, count);
    connect_qps(&nic, &peer);
    if (peer.leads) {
        printf("{\"first_thousand_ms\": %.1f, \"last_thousand_ms\": %.1f, "
               "\"most_turns\": %u}\n",
               (double)first / MILLISECOND, (double)last / MILLISECOND,
               compete());
    }
    peer_sync(&peer);
    CHECK(!memcmp(mr->addr, expected, mr->length));
    peer_finish(&peer);
    return 0;
}
