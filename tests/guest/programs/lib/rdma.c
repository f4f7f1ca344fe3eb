/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "rdma.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/mman.h>

const struct path default_path = {
    .psn = 0xfffffe, /* so that every connection crosses the wrap */
    .access = REMOTE_ACCESS,
    .timeout = 14,
    .retry_count = 7,
    .rnr_retry = 7,
    .min_rnr_timer = 12,
};

struct nic nic_open(void)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);
    const char *index = getenv("QHCA_GID_INDEX");
    const char *name = getenv("QHCA_DEV");
    struct ibv_port_attr port;
    struct nic nic = {};

    CHECK(devices);
    for (size_t i = 0; devices[i] && !nic.context; i++) {
        if (!name || !strcmp(name, ibv_get_device_name(devices[i]))) {
            nic.context = ibv_open_device(devices[i]);
        }
    }
    if (!nic.context) {
        fail("cannot open the RDMA device %s", name ? name : "");
    }
    ibv_free_device_list(devices);

    MUST(ibv_query_port(nic.context, PORT, &port));
    nic.mtu = port.active_mtu;
    nic.pd = ibv_alloc_pd(nic.context);
    CHECK(nic.pd);
    nic_use_gid(&nic, index ? (int)parse_number(index, 0, UINT8_MAX) : 0);
    return nic;
}

void nic_use_gid(struct nic *nic, int index)
{
    struct ibv_gid_entry entry;

    if (ibv_query_gid_ex(nic->context, PORT, index, &entry, 0)) {
        fail("there is no GID with index %d", index);
    }
    nic->gid = entry.gid;
    nic->gid_index = index;
}

static bool is_mlx5(struct ibv_device *device)
{
    return !strncmp(ibv_get_device_name(device), "mlx5", 4);
}

bool nic_is_mlx5(const struct nic *nic)
{
    return is_mlx5(nic->context->device);
}

bool nic_has_windows(const struct nic *nic)
{
    struct ibv_device_attr device;

    MUST(ibv_query_device(nic->context, &device));
    return device.device_cap_flags & IBV_DEVICE_MEM_WINDOW;
}

/* It takes no event from the queue, since the caller may be waiting for one. */
bool mlx5_is_gone(struct ibv_context *context)
{
    struct pollfd event = { context->async_fd, POLLIN, 0 };
    struct ibv_port_attr port;

    return is_mlx5(context->device) && poll(&event, 1, 0) == 1 &&
           ibv_query_port(context, PORT, &port) == EIO;
}

uint64_t nic_counter(const struct nic *nic, const char *name)
{
    char path[PATH_MAX], text[32] = "";
    FILE *file;

    /* The kernel keeps the last reading for 10 ms. */
    sleep_for(20 * MILLISECOND);
    snprintf(path, sizeof(path), "%s/ports/%d/hw_counters/%s",
             nic->context->device->ibdev_path, PORT, name);
    file = fopen(path, "r");
    if (!file || !fgets(text, sizeof(text), file)) {
        fail("%s: %m", path);
    }
    fclose(file);
    return strtoull(text, NULL, 10);
}

void *pages_new(size_t length)
{
    void *pages = mmap(NULL, length, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    CHECK(pages != MAP_FAILED);
    return pages;
}

void *read_only_file_new(size_t length)
{
    int fd = memfd_create("read-only", MFD_ALLOW_SEALING);
    void *pages;

    MUST(ftruncate(fd, (off_t)length));
    MUST(fcntl(fd, F_ADD_SEALS, F_SEAL_FUTURE_WRITE));
    pages = mmap(NULL, length, PROT_READ, MAP_SHARED, fd, 0);
    CHECK(pages != MAP_FAILED);
    close(fd);
    return pages;
}

struct ibv_mr *region_new(struct ibv_pd *pd, size_t length, int access)
{
    struct ibv_mr *mr = ibv_reg_mr(pd, pages_new(length), length, access);

    CHECK(mr);
    return mr;
}

struct ibv_cq *cq_new(const struct nic *nic, int entries)
{
    struct ibv_cq *cq = ibv_create_cq(nic->context, entries, NULL, NULL, 0);

    CHECK(cq);
    return cq;
}

struct ibv_qp *qp_try_new(struct ibv_pd *pd, struct ibv_cq *cq,
                          struct qp_shape shape)
{
    uint32_t depth = shape.depth ? shape.depth : 16;
    uint32_t sges = shape.sges ? shape.sges : 1;
    /* The mlx5 driver refuses a receive queue that the type cannot have. */
    uint32_t receives = shape.type == IBV_QPT_XRC_SEND ? 0 : depth;
    struct ibv_qp_init_attr_ex attr = {
        .qp_type = shape.type ? shape.type : IBV_QPT_RC,
        .send_cq = cq,
        .recv_cq = cq,
        .srq = shape.srq,
        .cap = { depth, receives, sges, sges, shape.inline_bytes },
        .comp_mask = IBV_QP_INIT_ATTR_PD,
        .pd = pd,
        .send_ops_flags = shape.send_ops,
    };

    if (shape.send_ops) {
        attr.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
    }
    return ibv_create_qp_ex(pd->context, &attr);
}

struct ibv_qp *qp_new(struct ibv_pd *pd, struct ibv_cq *cq,
                      struct qp_shape shape)
{
    struct ibv_qp *qp = qp_try_new(pd, cq, shape);

    CHECK(qp);
    return qp;
}

struct ibv_xrcd *xrcd_try_open(const struct nic *nic, int fd)
{
    struct ibv_xrcd_init_attr attr = {
        IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, fd, O_CREAT
    };

    return ibv_open_xrcd(nic->context, &attr);
}

struct ibv_xrcd *xrcd_open(const struct nic *nic, int fd)
{
    struct ibv_xrcd *xrcd = xrcd_try_open(nic, fd);

    CHECK(xrcd);
    return xrcd;
}

struct ibv_qp *xrc_target_try_new(struct ibv_xrcd *xrcd)
{
    struct ibv_qp_init_attr_ex attr = {
        .qp_type = IBV_QPT_XRC_RECV,
        .comp_mask = IBV_QP_INIT_ATTR_XRCD,
        .xrcd = xrcd,
    };

    return ibv_create_qp_ex(xrcd->context, &attr);
}

struct ibv_qp *xrc_target_open(struct ibv_xrcd *xrcd, uint32_t qpn)
{
    struct ibv_qp_open_attr attr = {
        .comp_mask = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD |
                     IBV_QP_OPEN_ATTR_TYPE,
        .qp_num = qpn,
        .xrcd = xrcd,
        .qp_type = IBV_QPT_XRC_RECV,
    };
    struct ibv_qp *qp = ibv_open_qp(xrcd->context, &attr);

    CHECK(qp);
    return qp;
}

struct ibv_ah_attr route_to(const struct nic *nic, union ibv_gid gid)
{
    return (struct ibv_ah_attr){
        .grh = { .dgid = gid, .sgid_index = nic->gid_index, .hop_limit = 64 },
        .is_global = 1,
        .port_num = PORT,
    };
}

struct ibv_ah *ah_new(const struct nic *nic, union ibv_gid gid)
{
    struct ibv_ah_attr route = route_to(nic, gid);
    struct ibv_ah *ah = ibv_create_ah(nic->pd, &route);

    CHECK(ah);
    return ah;
}

#define TO_INIT (IBV_QP_PKEY_INDEX | IBV_QP_PORT)
#define TO_RTR (IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN)
#define TO_RTR_RELIABLE \
    (TO_RTR | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)
#define TO_RTS_RELIABLE                                                     \
    (IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | \
     IBV_QP_MAX_QP_RD_ATOMIC)

static const int transition_masks[][IBV_QPS_RTS] = {
    [IBV_QPT_RC] = { TO_INIT | IBV_QP_ACCESS_FLAGS, TO_RTR_RELIABLE,
                     TO_RTS_RELIABLE },
    [IBV_QPT_UC] = { TO_INIT | IBV_QP_ACCESS_FLAGS, TO_RTR, IBV_QP_SQ_PSN },
    [IBV_QPT_UD] = { TO_INIT | IBV_QP_QKEY, 0, IBV_QP_SQ_PSN },
    [IBV_QPT_XRC_SEND] = { TO_INIT | IBV_QP_ACCESS_FLAGS, TO_RTR,
                           TO_RTS_RELIABLE },
    [IBV_QPT_XRC_RECV] = { TO_INIT | IBV_QP_ACCESS_FLAGS, TO_RTR_RELIABLE,
                           IBV_QP_SQ_PSN | IBV_QP_TIMEOUT },
};

int qp_try_connect(const struct nic *nic, struct ibv_qp *qp,
                   struct qp_address peer, const struct path *path)
{
    struct ibv_qp_attr attr = {
        .path_mtu = path->mtu ? path->mtu : nic->mtu,
        .qkey = QKEY,
        .rq_psn = path->psn,
        .sq_psn = path->psn,
        .dest_qp_num = peer.qpn,
        .qp_access_flags = path->access,
        .ah_attr = route_to(nic, peer.gid),
        .max_rd_atomic = 16,
        .max_dest_rd_atomic = 16,
        .min_rnr_timer = path->min_rnr_timer,
        .port_num = PORT,
        .timeout = path->timeout,
        .retry_cnt = path->retry_count,
        .rnr_retry = path->rnr_retry,
    };
    int error = 0;

    for (int step = 0; step < IBV_QPS_RTS && !error; step++) {
        attr.qp_state = IBV_QPS_INIT + step;
        error = ibv_modify_qp(
            qp, &attr, IBV_QP_STATE | transition_masks[qp->qp_type][step]);
    }
    return error;
}

void qp_connect(const struct nic *nic, struct ibv_qp *qp,
                struct qp_address peer, const struct path *path)
{
    MUST(qp_try_connect(nic, qp, peer, path));
}

void qp_connect_locally(const struct nic *nic, struct ibv_qp *a,
                        struct ibv_qp *b, const struct path *path)
{
    qp_connect(nic, a, (struct qp_address){ nic->gid, b->qp_num }, path);
    qp_connect(nic, b, (struct qp_address){ nic->gid, a->qp_num }, path);
}

void qp_move(struct ibv_qp *qp, enum ibv_qp_state state)
{
    struct ibv_qp_attr attr = { .qp_state = state };

    MUST(ibv_modify_qp(qp, &attr, IBV_QP_STATE));
}

enum ibv_qp_state qp_state(struct ibv_qp *qp)
{
    struct ibv_qp_init_attr init_attr;
    struct ibv_qp_attr attr;

    MUST(ibv_query_qp(qp, &attr, IBV_QP_STATE, &init_attr));
    return attr.qp_state;
}

void post(struct ibv_qp *qp, struct ibv_send_wr wr)
{
    struct ibv_send_wr *bad_wr;

    wr.send_flags |= IBV_SEND_SIGNALED;
    wr.num_sge = wr.num_sge ? wr.num_sge : wr.sg_list != NULL;
    MUST(ibv_post_send(qp, &wr, &bad_wr));
}

void post_send(struct ibv_qp *qp, uint64_t id, struct ibv_sge sge)
{
    post_datagram(qp, id, sge, NULL, 0);
}

void post_datagram(struct ibv_qp *qp, uint64_t id, struct ibv_sge sge,
                   struct ibv_ah *ah, uint32_t qpn)
{
    post(qp, (struct ibv_send_wr){ .wr_id = id,
                                   .opcode = IBV_WR_SEND,
                                   .sg_list = &sge,
                                   .wr.ud = { ah, qpn, QKEY } });
}

void post_rdma(struct ibv_qp *qp, uint64_t id, enum ibv_wr_opcode opcode,
               struct ibv_sge sge, struct target target)
{
    struct ibv_send_wr wr = { .wr_id = id, .opcode = opcode, .sg_list = &sge };

    if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
        wr.wr.atomic.remote_addr = target.addr;
        wr.wr.atomic.rkey = target.rkey;
        wr.wr.atomic.compare_add = 1;
    } else {
        wr.wr.rdma.remote_addr = target.addr;
        wr.wr.rdma.rkey = target.rkey;
    }
    post(qp, wr);
}

void post_receive(struct ibv_qp *qp, uint64_t id, struct ibv_sge sge)
{
    struct ibv_recv_wr wr = { .wr_id = id, .sg_list = &sge, .num_sge = 1 };
    struct ibv_recv_wr *bad_wr;

    if (qp->srq) {
        MUST(ibv_post_srq_recv(qp->srq, &wr, &bad_wr));
    } else {
        MUST(ibv_post_recv(qp, &wr, &bad_wr));
    }
}

uint32_t post_bind(struct ibv_qp *qp, uint64_t id, struct ibv_mw *mw,
                   struct ibv_mw_bind_info info)
{
    struct ibv_mw_bind bind = { id, IBV_SEND_SIGNALED, info };

    if (mw->type == IBV_MW_TYPE_1) {
        MUST(ibv_bind_mw(qp, mw, &bind));
    } else {
        uint32_t rkey = ibv_inc_rkey(mw->rkey);

        post(qp, (struct ibv_send_wr){ .wr_id = id,
                                       .opcode = IBV_WR_BIND_MW,
                                       .bind_mw = { mw, rkey, info } });
        mw->rkey = rkey;
    }
    return mw->rkey;
}

bool completion_within(struct ibv_cq *cq, uint64_t duration, struct ibv_wc *wc)
{
    uint64_t deadline = now() + duration;

    for (;;) {
        bool late = now() > deadline;
        int polled = ibv_poll_cq(cq, 1, wc);

        CHECK(polled >= 0);
        if (polled || late) {
            return polled;
        }
        sched_yield();
    }
}

struct ibv_wc expect_at(struct ibv_cq *cq, uint64_t id,
                        enum ibv_wc_status status, const char *file, int line)
{
    struct ibv_wc wc;

    if (!completion_within(cq, PATIENCE, &wc)) {
        fail("%s:%d: request %" PRIu64 " did not complete", file, line, id);
    }
    if (wc.wr_id != id || wc.status != status) {
        fail("%s:%d: request %" PRIu64 " ended with '%s' (reason %u), but "
             "request %" PRIu64 " should with '%s'",
             file, line, wc.wr_id, ibv_wc_status_str(wc.status), wc.vendor_err,
             id, ibv_wc_status_str(status));
    }
    return wc;
}

bool event_within(const struct nic *nic, uint64_t duration,
                  struct ibv_async_event *event)
{
    struct pollfd readable = { nic->context->async_fd, POLLIN, 0 };

    if (poll(&readable, 1, (int)(duration / MILLISECOND)) != 1) {
        return false;
    }
    MUST(ibv_get_async_event(nic->context, event));
    ibv_ack_async_event(event);
    return true;
}

struct ibv_async_event expect_event(const struct nic *nic,
                                    enum ibv_event_type type)
{
    struct ibv_async_event event;

    if (!event_within(nic, PATIENCE, &event)) {
        fail("no event '%s' came", ibv_event_type_str(type));
    }
    if (event.event_type != type) {
        fail("the event is '%s', not '%s'",
             ibv_event_type_str(event.event_type), ibv_event_type_str(type));
    }
    return event;
}
