/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Makes one of the classic mistakes between two QPs of this guest. It prints
 * the values involved, then what verbs says, which is rarely much.
 */
#include "lib/rdma.h"

#define REGION_BYTES 4096
#define DROP_WAIT (200 * MILLISECOND)

static struct nic nic;
static struct ibv_cq *cq;
static struct ibv_qp *sender, *receiver;
static struct ibv_mr *local, *remote;
static struct path path;

static void set_up(enum ibv_qp_type type)
{
    struct qp_shape shape = { .type = type };

    nic = nic_open();
    cq = cq_new(&nic, 16);
    sender = qp_new(nic.pd, cq, shape);
    receiver = qp_new(nic.pd, cq_new(&nic, 16), shape);
    local = region_new(nic.pd, REGION_BYTES, FULL_ACCESS);
    remote = region_new(nic.pd, REGION_BYTES, FULL_ACCESS);
    path = default_path;
    path.retry_count = 0;
    path.rnr_retry = 0;
    printf("receiver 0x%x\n", receiver->qp_num);
}

static void connect_to(struct ibv_qp *qp, const struct ibv_qp *peer)
{
    qp_connect(&nic, qp, (struct qp_address){ nic.gid, peer->qp_num }, &path);
}

static void set_up_connected(enum ibv_qp_type type)
{
    set_up(type);
    qp_connect_locally(&nic, sender, receiver, &path);
}

static void report(void)
{
    struct ibv_wc wc;

    CHECK(completion_within(cq, PATIENCE, &wc));
    printf("completion: %s (vendor_err %u)\n", ibv_wc_status_str(wc.status),
           wc.vendor_err);
}

static void write_to(struct target target, size_t length)
{
    printf("address 0x%" PRIx64 "\nrkey 0x%x\n", target.addr, target.rkey);
    post_rdma(sender, 0, IBV_WR_RDMA_WRITE, sge_of(local, 0, length), target);
    report();
}

static void rkey(void)
{
    set_up_connected(IBV_QPT_RC);
    write_to((struct target){ (uintptr_t)remote->addr, ~remote->rkey }, 64);
}

static void range(void)
{
    set_up_connected(IBV_QPT_RC);
    write_to(target_of(remote, 16), REGION_BYTES);
}

static void rights(void)
{
    set_up_connected(IBV_QPT_RC);
    remote = region_new(nic.pd, REGION_BYTES, IBV_ACCESS_LOCAL_WRITE);
    write_to(target_of(remote, 0), 64);
}

static void pd(void)
{
    struct ibv_pd *other;

    set_up_connected(IBV_QPT_RC);
    other = ibv_alloc_pd(nic.context);
    CHECK(other);
    write_to(target_of(region_new(other, REGION_BYTES, FULL_ACCESS), 0), 64);
}

static void no_receive(void)
{
    set_up_connected(IBV_QPT_RC);
    post_send(sender, 0, sge_of(local, 0, 64));
    report();
}

static void small_buffer(void)
{
    set_up_connected(IBV_QPT_RC);
    post_receive(receiver, 0, sge_of(remote, 0, 300));
    post_send(sender, 0, sge_of(local, 0, 700));
    report();
}

/* The receiver takes entry 0, the link-local one, for the IPv4 one. */
static void gid_index(void)
{
    set_up(IBV_QPT_RC);
    connect_to(sender, receiver);
    nic_use_gid(&nic, 0);
    connect_to(receiver, sender);
    write_to(target_of(remote, 0), 64);
}

static void psn(void)
{
    set_up(IBV_QPT_RC);
    path.psn = 0x1234;
    connect_to(receiver, sender);
    path.psn = 0x4321;
    connect_to(sender, receiver);
    write_to(target_of(remote, 0), 64);
}

static void qkey(void)
{
    struct ibv_sge sge;
    struct ibv_wc wc;

    set_up_connected(IBV_QPT_UD);
    sge = sge_of(local, 0, 64);
    post_receive(receiver, 0, sge_of(remote, 0, REGION_BYTES));
    post(sender, (struct ibv_send_wr){ .opcode = IBV_WR_SEND,
                                       .sg_list = &sge,
                                       .wr.ud = { ah_new(&nic, nic.gid),
                                                  receiver->qp_num, 0xbad } });
    report();
    CHECK(!completion_within(receiver->recv_cq, DROP_WAIT, &wc));
}

static void mtu(void)
{
    set_up(IBV_QPT_RC);
    path.mtu = IBV_MTU_1024;
    connect_to(receiver, sender);
    path.mtu = IBV_MTU_2048;
    connect_to(sender, receiver);
    write_to(target_of(remote, 0), REGION_BYTES);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(rkey),       CASE(range),        CASE(rights),    CASE(pd),
        CASE(no_receive), CASE(small_buffer), CASE(gid_index), CASE(psn),
        CASE(qkey),       CASE(mtu),
    };

    return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}
