/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes each verb fail: errno must say why, whatever the verb returns. */
#include <fcntl.h>

#include "lib/pair.h"

#define NO_HANDLE 0x7fffffff
#define NO_PORT 9
#define TOO_MANY 0x7fffffff
/* For a refusal whose number is the kernel's choice. */
#define ANY_ERROR 0

static void check_errno(int expected, const char *call)
{
    if (!errno || (expected != ANY_ERROR && errno != expected)) {
        fail("errno is %d after %s", errno, call);
    }
}

static void check_code(int code, int expected, const char *call)
{
    check_errno(expected, call);
    if (code != errno) {
        fail("%s returned %d, but errno is %d", call, code, errno);
    }
}

static void check_failed(bool failed, int expected, const char *call)
{
    if (!failed) {
        fail("%s did not fail", call);
    }
    check_errno(expected, call);
}

/* The verb returns the error's number. */
#define CODE(call, expected) (errno = 0, check_code(call, expected, #call))
/* The verb returns something else, such as NULL. */
#define GIVES(call, result, expected) \
    (errno = 0, check_failed((call) == (result), expected, #call))
#define NO_OBJECT(call, expected) GIVES(call, NULL, expected)

static struct ibv_srq *srq_new(struct ibv_pd *pd)
{
    struct ibv_srq_init_attr attr = { .attr = { .max_wr = 1, .max_sge = 1 } };
    struct ibv_srq *srq = ibv_create_srq(pd, &attr);

    CHECK(srq);
    return srq;
}

static void contexts(void)
{
    struct ibv_context *context = nic_open().context;
    struct ibv_query_device_ex_input input = { .comp_mask = 1 };
    struct ibv_values_ex values = { .comp_mask = ~0U };
    struct ibv_device_attr_ex device;
    struct ibv_port_attr port;
    union ibv_gid gid;
    __be16 pkey;

    CODE(ibv_query_port(context, NO_PORT, &port), EINVAL);
    CODE(ibv_query_rt_values_ex(context, &values), EINVAL);
    GIVES(ibv_query_gid(context, NO_PORT, 0, &gid), -1, ANY_ERROR);
    GIVES(ibv_query_pkey(context, NO_PORT, 0, &pkey), -1, ANY_ERROR);
    NO_OBJECT(ibv_import_device(open("/dev/infiniband/uverbs0", O_RDWR)),
              ANY_ERROR);
    /* libibverbs' header refuses this input before the provider sees it. */
    CODE(verbs_get_ctx(context)->query_device_ex(context, &input, &device,
                                                 sizeof(device)),
         EINVAL);

    MUST(close(context->cmd_fd));
    CODE(ibv_query_device_ex(context, NULL, &device), EBADF);
    CODE(ibv_query_device(context, &device.orig_attr), EBADF);
    NO_OBJECT(ibv_alloc_pd(context), EBADF);
}

static void domains(void)
{
    struct nic nic = nic_open();
    struct ibv_td_init_attr td = {};
    struct ibv_parent_domain_init_attr parent = {
        .td = ibv_alloc_td(nic.context, &td),
    };
    struct ibv_pd *with_region = ibv_alloc_pd(nic.context);
    struct ibv_pd *with_qp = ibv_alloc_pd(nic.context);

    region_new(with_region, KiB, 0);
    CODE(ibv_dealloc_pd(with_region), EBUSY);
    qp_new(with_qp, cq_new(&nic, 1), (struct qp_shape){});
    CODE(ibv_dealloc_pd(with_qp), EBUSY);

    NO_OBJECT(ibv_alloc_parent_domain(nic.context, &parent), EINVAL);
    parent.pd = nic.pd;
    CHECK(parent.td && ibv_alloc_parent_domain(nic.context, &parent));
    CODE(ibv_dealloc_pd(nic.pd), EBUSY);
    CODE(ibv_dealloc_td(parent.td), EBUSY);
    td.comp_mask = 1;
    NO_OBJECT(ibv_alloc_td(nic.context, &td), EINVAL);
}

static void regions_and_windows(void)
{
    struct pair pair = pair_new();
    struct ibv_pd *pd = pair.nic.pd;
    struct ibv_mr *mr = pair.requester.mr;
    struct ibv_sge sge = sge_of(mr, 0, KiB);
    struct ibv_mw *mw = ibv_alloc_mw(pd, IBV_MW_TYPE_1);
    struct ibv_mw_bind bind = {
        .bind_info = { mr, sge.addr, KiB, IBV_ACCESS_ZERO_BASED },
    };

    NO_OBJECT(ibv_reg_mr(pd, mr->addr, KiB, IBV_ACCESS_REMOTE_WRITE), EINVAL);
    NO_OBJECT(ibv_import_mr(pd, NO_HANDLE), ANY_ERROR);
    GIVES(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
                       IBV_ACCESS_REMOTE_WRITE),
          IBV_REREG_MR_ERR_CMD, EINVAL);
    CODE(ibv_advise_mr(pd, IBV_ADVISE_MR_ADVICE_PREFETCH,
                       IBV_ADVISE_MR_FLAG_FLUSH, &sge, 1),
         ANY_ERROR);
    NO_OBJECT(ibv_alloc_mw(pd, (enum ibv_mw_type)3), EINVAL);
    CHECK(mw);
    CODE(ibv_bind_mw(pair.requester.qp, mw, &bind), EINVAL);

    mw->handle = mr->handle = NO_HANDLE;
    CODE(ibv_dealloc_mw(mw), ANY_ERROR);
    CODE(ibv_dereg_mr(mr), ANY_ERROR);
}

static void device_memory(void)
{
    struct nic nic = nic_open();
    struct ibv_alloc_dm_attr attr = { .length = KiB };
    struct ibv_dm *dm = ibv_alloc_dm(nic.context, &attr);
    uint32_t word = 0;

    CHECK(dm);
    CODE(ibv_memcpy_to_dm(dm, KiB, &word, sizeof(word)), EFAULT);
    CODE(ibv_memcpy_from_dm(&word, dm, 1, sizeof(word)), EINVAL);
    NO_OBJECT(ibv_reg_dm_mr(nic.pd, dm, 0, MiB, IBV_ACCESS_ZERO_BASED), EINVAL);
    CHECK(ibv_reg_dm_mr(nic.pd, dm, 0, KiB, IBV_ACCESS_ZERO_BASED));
    CODE(ibv_free_dm(dm), EBUSY);
    NO_OBJECT(ibv_import_dm(nic.context, NO_HANDLE), ANY_ERROR);
    attr.length = GiB;
    NO_OBJECT(ibv_alloc_dm(nic.context, &attr), ANY_ERROR);
}

static void completion_queues(void)
{
    struct pair pair = pair_new();
    struct ibv_context *context = pair.nic.context;
    struct ibv_cq_init_attr_ex attr = { .cqe = 1 };
    struct ibv_cq_ex *extended = ibv_create_cq_ex(context, &attr);
    struct ibv_poll_cq_attr polling = { .comp_mask = 1 };
    struct ibv_modify_cq_attr change = { .attr_mask = IBV_CQ_ATTR_RESERVED };

    NO_OBJECT(ibv_create_cq(context, TOO_MANY, NULL, NULL, 0), EINVAL);
    attr.wc_flags = IBV_WC_EX_WITH_TM_INFO;
    NO_OBJECT(ibv_create_cq_ex(context, &attr), EOPNOTSUPP);
    CODE(ibv_start_poll(extended, &polling), EINVAL);
    CODE(ibv_resize_cq(pair.requester.cq, TOO_MANY), EINVAL);
    CODE(ibv_modify_cq(pair.requester.cq, &change), ANY_ERROR);
    CODE(ibv_destroy_cq(pair.requester.cq), EBUSY);
}

static void queue_pairs(void)
{
    struct pair pair = pair_new();
    struct ibv_qp *qp = pair.requester.qp;
    struct ibv_qp_init_attr init = { .qp_type = IBV_QPT_RC };
    struct ibv_qp_init_attr_ex init_ex = { .qp_type = IBV_QPT_DRIVER };
    struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT };
    union ibv_gid group = { .raw = { 0xff, 0x0e } };

    NO_OBJECT(ibv_create_qp(pair.nic.pd, &init), EINVAL);
    NO_OBJECT(ibv_create_qp_ex(pair.nic.context, &init_ex), EOPNOTSUPP);
    CODE(ibv_modify_qp(qp, &attr, IBV_QP_STATE), EINVAL);
    CODE(ibv_modify_qp(qp, &attr, IBV_QP_RATE_LIMIT), EOPNOTSUPP);
    CODE(ibv_query_qp(qp, &attr, ~0, &init), EOPNOTSUPP);
    CODE(ibv_attach_mcast(qp, &group, 0), EINVAL);
    CODE(ibv_detach_mcast(qp, &group, 0), EINVAL);
    qp->handle = NO_HANDLE;
    CODE(ibv_destroy_qp(qp), ANY_ERROR);
}

static void posting(void)
{
    struct nic nic = nic_open();
    struct qp_shape shape = { .depth = 1, .send_ops = IBV_QP_EX_WITH_SEND };
    struct end end = end_new(&nic, shape);
    struct ibv_qp_ex *extended = ibv_qp_to_qp_ex(end.qp);
    struct ibv_send_wr send = { .opcode = IBV_WR_TSO }, *bad_send;
    struct ibv_recv_wr receive = {}, *bad_receive;

    CODE(ibv_post_send(end.qp, &send, &bad_send), EINVAL);
    CODE(ibv_post_recv(end.qp, &receive, &bad_receive), EINVAL);
    ibv_wr_start(extended);
    CODE(ibv_wr_complete(extended), EINVAL);

    qp_connect_locally(&nic, end.qp, end_new(&nic, shape).qp, &default_path);
    CODE(ibv_post_send(end.qp, &send, &bad_send), EINVAL);
    MUST(ibv_post_recv(end.qp, &receive, &bad_receive));
    CODE(ibv_post_recv(end.qp, &receive, &bad_receive), ENOMEM);
}

static void shared_receive_queues(void)
{
    struct nic nic = nic_open();
    struct ibv_srq *srq = srq_new(nic.pd);
    struct ibv_srq_init_attr init = {};
    struct ibv_srq_init_attr_ex init_ex = {};
    struct ibv_srq_attr attr = { .max_wr = TOO_MANY, .srq_limit = TOO_MANY };
    struct ibv_recv_wr receive = {}, *bad;
    uint32_t number;

    NO_OBJECT(ibv_create_srq(nic.pd, &init), EINVAL);
    NO_OBJECT(ibv_create_srq_ex(nic.context, &init_ex), EINVAL);
    CODE(ibv_modify_srq(srq, &attr, IBV_SRQ_MAX_WR), EINVAL);
    CODE(ibv_modify_srq(srq, &attr, IBV_SRQ_LIMIT), EINVAL);
    CODE(ibv_get_srq_num(srq, &number), EOPNOTSUPP);
    MUST(ibv_post_srq_recv(srq, &receive, &bad));
    CODE(ibv_post_srq_recv(srq, &receive, &bad), ENOMEM);
    qp_new(nic.pd, cq_new(&nic, 1), (struct qp_shape){ .srq = srq });
    CODE(ibv_destroy_srq(srq), EBUSY);
    srq->handle = NO_HANDLE;
    CODE(ibv_query_srq(srq, &attr), ANY_ERROR);
}

static void addresses_and_xrc(void)
{
    struct nic nic = nic_open();
    struct ibv_ah *ah = ah_new(&nic, nic.gid);
    struct ibv_ah_attr route = { .port_num = NO_PORT };
    struct ibv_xrcd_init_attr domain = {};
    struct ibv_qp_open_attr target = {};
    struct ibv_xrcd *xrcd = xrcd_open(&nic, -1);

    NO_OBJECT(ibv_create_ah(nic.pd, &route), EINVAL);
    ah->handle = NO_HANDLE;
    CODE(ibv_destroy_ah(ah), ANY_ERROR);

    NO_OBJECT(ibv_open_xrcd(nic.context, &domain), EINVAL);
    NO_OBJECT(ibv_open_qp(nic.context, &target), EINVAL);
    CHECK(xrc_target_try_new(xrcd));
    CODE(ibv_close_xrcd(xrcd), EBUSY);
}

static void work_queues_and_flows(void)
{
    struct pair pair = pair_new();
    struct ibv_context *context = pair.nic.context;
    struct ibv_wq_init_attr init = { .wq_type = IBV_WQT_RQ,
                                     .max_wr = 1,
                                     .max_sge = 1,
                                     .pd = pair.nic.pd,
                                     .cq = pair.requester.cq };
    struct ibv_wq *wq = ibv_create_wq(context, &init);
    struct ibv_rwq_ind_table_init_attr entries = { .ind_tbl = &wq };
    struct ibv_wq_attr change = { .attr_mask = IBV_WQ_ATTR_FLAGS,
                                  .flags = IBV_WQ_FLAGS_SCATTER_FCS,
                                  .flags_mask = IBV_WQ_FLAGS_SCATTER_FCS };
    struct ibv_flow_attr rule = { .size = sizeof(rule), .port = PORT };
    struct ibv_flow flow = { .context = context, .handle = NO_HANDLE };
    struct ibv_rwq_ind_table *table;

    CHECK(wq);
    table = ibv_create_rwq_ind_table(context, &entries);
    CHECK(table);
    init.max_wr = TOO_MANY;
    NO_OBJECT(ibv_create_wq(context, &init), EINVAL);
    CODE(ibv_modify_wq(wq, &change), EOPNOTSUPP);
    CODE(ibv_destroy_wq(wq), EBUSY);
    NO_OBJECT(ibv_create_flow(pair.requester.qp, &rule), EINVAL);
    CODE(ibv_destroy_flow(&flow), ANY_ERROR);
    table->ind_tbl_handle = NO_HANDLE;
    CODE(ibv_destroy_rwq_ind_table(table), ANY_ERROR);
    wq->handle = NO_HANDLE;
    NO_OBJECT(ibv_create_rwq_ind_table(context, &entries), ANY_ERROR);
}

static void what_the_card_lacks(void)
{
    struct pair pair = pair_new();
    struct nic nic = pair.nic;
    struct ibv_qp *qp = pair.requester.qp;
    struct ibv_srq *srq = srq_new(nic.pd);
    struct ibv_qp_rate_limit_attr rate = {};
    struct ibv_ece ece = { .vendor_id = 1 };
    struct ibv_ops_wr op = {}, *bad;
    struct ibv_counters_init_attr counters = {};

    CODE(ibv_modify_qp_rate_limit(qp, &rate), EOPNOTSUPP);
    CODE(ibv_query_ece(qp, &ece), EOPNOTSUPP);
    CODE(ibv_set_ece(qp, &ece), EOPNOTSUPP);
    CODE(ibv_post_srq_ops(srq, &op, &bad), EOPNOTSUPP);
    NO_OBJECT(ibv_create_counters(nic.context, &counters), EOPNOTSUPP);
    NO_OBJECT(ibv_alloc_null_mr(nic.pd), EOPNOTSUPP);
    NO_OBJECT(ibv_reg_dmabuf_mr(nic.pd, 0, KiB, 0, -1, 0), EOPNOTSUPP);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(contexts),
        CASE(domains),
        CASE(regions_and_windows),
        CASE(device_memory),
        CASE(completion_queues),
        CASE(queue_pairs),
        CASE(posting),
        CASE(shared_receive_queues),
        CASE(addresses_and_xrc),
        CASE(work_queues_and_flows),
        CASE(what_the_card_lacks),
    };

    return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}
