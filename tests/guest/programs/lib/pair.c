/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pair.h"

#include <poll.h>

struct end end_new(const struct nic *nic, struct qp_shape shape)
{
    struct ibv_comp_channel *channel = ibv_create_comp_channel(nic->context);
    struct end end = {
        .cq = ibv_create_cq(nic->context, 256, NULL, channel, 0),
        .mr = region_new(nic->pd, END_BYTES, FULL_ACCESS | IBV_ACCESS_MW_BIND),
    };

    CHECK(channel && end.cq);
    end.qp = qp_new(nic->pd, end.cq, shape);
    memset(end.mr->addr, UNTOUCHED, END_BYTES);
    return end;
}

struct pair pair_on(const struct nic *nic, struct qp_shape shape,
                    const struct path *path)
{
    struct pair pair = { *nic, end_new(nic, shape), end_new(nic, shape) };

    fill_seeded(pair.requester.mr->addr, END_BYTES, 1);
    qp_connect_locally(nic, pair.requester.qp, pair.responder.qp, path);
    return pair;
}

struct pair pair_new(void)
{
    struct nic nic = nic_open();

    return pair_on(&nic, (struct qp_shape){}, &default_path);
}

void pair_reconnect(const struct pair *pair, const struct path *path)
{
    qp_move(pair->requester.qp, IBV_QPS_RESET);
    qp_move(pair->responder.qp, IBV_QPS_RESET);
    qp_connect_locally(&pair->nic, pair->requester.qp, pair->responder.qp,
                       path);
}

void pair_post_message(const struct pair *pair, uint64_t id)
{
    post_receive(pair->responder.qp, id,
                 sge_of(pair->responder.mr, MESSAGE_OFFSET, MESSAGE_BYTES));
    post_send(pair->requester.qp, id,
              sge_of(pair->requester.mr, 0, MESSAGE_BYTES));
}

void pair_check_works(const struct pair *pair)
{
    uint8_t *landed = region_at(pair->responder.mr, MESSAGE_OFFSET);

    pair_post_message(pair, 999);
    EXPECT_OK(pair->requester.cq, 999);
    CHECK_EQUAL(EXPECT_OK(pair->responder.cq, 999).byte_len, MESSAGE_BYTES);
    CHECK(!memcmp(landed, pair->requester.mr->addr, MESSAGE_BYTES));
    memset(landed, UNTOUCHED, MESSAGE_BYTES);
}

void expect_quiet(struct ibv_cq *cq)
{
    struct ibv_wc wc;

    if (completion_within(cq, QUIET_TIME, &wc)) {
        fail("request %" PRIu64 " ended with '%s', but nothing should end",
             wc.wr_id, ibv_wc_status_str(wc.status));
    }
}

void expect_no_event(const struct nic *nic)
{
    struct ibv_async_event event;

    if (event_within(nic, QUIET_TIME, &event)) {
        fail("unexpected event '%s'", ibv_event_type_str(event.event_type));
    }
}

bool cq_event_within(struct ibv_cq *cq, uint64_t duration)
{
    struct pollfd readable = { cq->channel->fd, POLLIN, 0 };
    struct ibv_cq *signalled;
    void *unused;

    if (poll(&readable, 1, (int)(duration / MILLISECOND)) != 1) {
        return false;
    }
    MUST(ibv_get_cq_event(cq->channel, &signalled, &unused));
    CHECK(signalled == cq);
    ibv_ack_cq_events(cq, 1);
    return true;
}
