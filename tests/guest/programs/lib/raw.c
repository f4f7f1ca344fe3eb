/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "raw.h"

void uar_write(const struct uar *uar, size_t offset, uint32_t value)
{
    uar_store(uar, (struct doorbell){ offset, sizeof(value) }, htole32(value));
}

/* Notes the first buffer, which starts with the requester's send ring. */
static void *give_pages(struct ibv_pd *pd, void *first, size_t size,
                        size_t alignment, uint64_t resource)
{
    void **noted = first;
    void *pages = pages_new(size);

    *noted = *noted ? *noted : pages;
    return pages;
}

void raw_keep_pages(struct ibv_pd *pd, void *first, void *pages,
                    uint64_t resource)
{
}

struct raw raw_new(const struct nic *nic, enum ibv_qp_type type)
{
    static void *first;
    struct ibv_parent_domain_init_attr attr = {
        .pd = nic->pd,
        .comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS |
                     IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT,
        .alloc = give_pages,
        .free = raw_keep_pages,
        .pd_context = (void *)&first,
    };
    struct qp_shape shape = { .type = type, .depth = RAW_ENTRIES, .sges = 4 };
    struct raw raw = { .uar = uar_of(nic) };
    struct nic parent = *nic;

    parent.pd = ibv_alloc_parent_domain(nic->context, &attr);
    CHECK(parent.pd);
    first = NULL;
    raw.pair = pair_on(&parent, shape, &default_path);
    raw.slots = first;
    raw.record = (void *)(raw.slots + qhca_ring_record_offset(RAW_LOG_ENTRIES,
                                                              RAW_LOG_STRIDE));
    raw.next = le32toh(raw.record->producer);
    CHECK(raw.next);
    return raw;
}

void raw_reconnect(struct raw *raw)
{
    pair_reconnect(&raw->pair, &default_path);
    raw->next = le32toh(raw->record->producer);
}

static struct raw_wqe with_eight_bytes(const struct raw *raw, uint8_t opcode,
                                       uint64_t id)
{
    const struct ibv_mr *mr = raw->pair.requester.mr;

    return (struct raw_wqe){
        .header.ctrl = { .opcode = opcode,
                         .flags = QHCA_WQE_SIGNALED,
                         .num_sge = 1,
                         .wr_id = htole64(id) },
        .sges = { { htole64((uintptr_t)mr->addr), htole32(8),
                    htole32(mr->lkey) } },
    };
}

struct raw_wqe raw_write(const struct raw *raw, uint64_t id)
{
    struct raw_wqe wqe = with_eight_bytes(raw, QHCA_WQE_WRITE, id);
    struct target target = target_of(raw->pair.responder.mr, 0);

    wqe.header.remote.addr = htole64(target.addr);
    wqe.header.remote.rkey = htole32(target.rkey);
    return wqe;
}

struct raw_wqe raw_datagram(const struct raw *raw, uint64_t id, uint32_t ah)
{
    struct raw_wqe wqe = with_eight_bytes(raw, QHCA_WQE_SEND, id);

    wqe.header.datagram.dest_qpn = htole32(raw->pair.responder.qp->qp_num);
    wqe.header.datagram.qkey = htole32(QKEY);
    wqe.header.datagram.ah = htole32(ah);
    return wqe;
}

static struct raw_wqe *raw_slot(const struct raw *raw, uint32_t index)
{
    return (struct raw_wqe *)raw->slots + index % RAW_ENTRIES;
}

void raw_fill(const struct raw *raw, uint32_t index, const struct raw_wqe *wqe)
{
    struct raw_wqe *slot = raw_slot(raw, index);

    *slot = *wqe;
    __atomic_store_n(&slot->header.ctrl.stamp, htole32(qhca_stamp(index)),
                     __ATOMIC_RELEASE);
}

void raw_ring(const struct raw *raw, uint32_t producer)
{
    __atomic_store_n(&raw->record->producer, htole32(producer),
                     __ATOMIC_RELEASE);
    uar_write(&raw->uar, QHCA_UAR_SQ, raw->pair.requester.qp->qp_num);
}

void raw_post(struct raw *raw, const struct raw_wqe *wqe)
{
    raw_fill(raw, raw->next, wqe);
    raw_ring(raw, ++raw->next);
}

void raw_refuse(struct raw *raw, const struct raw_wqe *wqe,
                enum qhca_reason reason)
{
    struct ibv_wc wc;

    raw_post(raw, wqe);
    CHECK(completion_within(raw->pair.requester.cq, PATIENCE, &wc));
    CHECK_EQUAL(wc.vendor_err, reason);
    CHECK(wc.status != IBV_WC_SUCCESS);
    raw_reconnect(raw);
}

uint32_t raw_ah_new(struct raw *ud)
{
    const struct end *end = &ud->pair.requester;
    uint32_t number;

    post_datagram(end->qp, 1, sge_of(end->mr, 0, 0),
                  ah_new(&ud->pair.nic, ud->pair.nic.gid), end->qp->qp_num);
    EXPECT_OK(end->cq, 1);
    number = le32toh(raw_slot(ud, ud->next)->header.datagram.ah);
    raw_reconnect(ud);
    return number;
}
