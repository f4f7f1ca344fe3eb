/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Requests to the driver that the provider would never make. */
#include <fcntl.h>
#include <rdma/ib_user_verbs.h>

#include "lib/pair.h"
#include "lib/usage.h"
#include "qhca/abi.h"
#include "qhca/cqe.h"
#include "qhca/wqe.h"

#define LOG_ENTRIES 4
#define LOG_CQE_BYTES __builtin_ctz(sizeof(struct qhca_cqe))
#define RING_BYTES (4 * KiB)

/* Pinning it gives EFAULT, so EINVAL shows that the driver did not try. */
#define UNMAPPED 0x1000

static struct nic nic;

/*
 * Returns 0 or an error number. The body starts with the address of the answer,
 * if there is one. All its bytes are there for the kernel to read, but only the
 * first are offered.
 */
static int call(uint32_t command, const void *body, size_t size, size_t offered,
                size_t answer_length)
{
    uint64_t answer[32], answer_at = (uintptr_t)answer;
    struct {
        struct ib_uverbs_cmd_hdr header;
        uint8_t body[256];
    } request = { .header.command = command };
    size_t total = sizeof(request.header) + offered;

    request.header.in_words = total / 4;
    request.header.out_words = answer_length / 4;
    memcpy(request.body, body, size);
    if (answer_length) {
        memcpy(request.body, &answer_at, sizeof(answer_at));
    }
    return write(nic.context->cmd_fd, &request, total) < 0 ? errno : 0;
}

struct cq_request {
    struct qhca_user_ring ring;
    uint64_t from_a_later_release;
    size_t length, answer_length; /* of the driver's parts */
};

static struct cq_request honest_request(void)
{
    return (struct cq_request){
        .ring = { .addr = (uintptr_t)pages_new(RING_BYTES),
                  .log_entries = LOG_ENTRIES,
                  .log_stride = LOG_CQE_BYTES },
        .length = sizeof(struct qhca_cq_req),
        .answer_length = sizeof(struct qhca_create_cq_resp),
    };
}

static int create_cq(struct cq_request own)
{
    struct ib_uverbs_create_cq core = { .cqe = 1 << LOG_ENTRIES,
                                        .comp_channel = -1 };
    uint8_t body[sizeof(core) + sizeof(own)];

    memcpy(body, &core, sizeof(core));
    memcpy(body + sizeof(core), &own, sizeof(own));
    return call(IB_USER_VERBS_CMD_CREATE_CQ, body, sizeof(body),
                sizeof(core) + own.length,
                sizeof(struct ib_uverbs_create_cq_resp) + own.answer_length);
}

static struct cq_request set_up(void)
{
    nic = nic_open();
    MUST(create_cq(honest_request()));
    return honest_request();
}

static int create_unmapped_cq(uint8_t log_entries, uint8_t log_stride)
{
    struct cq_request request = honest_request();

    request.ring.addr = UNMAPPED;
    request.ring.log_entries = log_entries;
    request.ring.log_stride = log_stride;
    return create_cq(request);
}

static void impossible_ring_is_not_pinned(void)
{
    const uint8_t too_long = 23, too_short = LOG_ENTRIES - 1;
    const uint8_t too_wide = QHCA_MAX_SQ_LOG_STRIDE + 1;
    const uint8_t too_narrow = QHCA_MIN_RQ_LOG_STRIDE - 1;

    set_up();
    CHECK_EQUAL(create_unmapped_cq(LOG_ENTRIES, LOG_CQE_BYTES), EFAULT);
    CHECK_EQUAL(create_unmapped_cq(too_long, LOG_CQE_BYTES), EINVAL);
    CHECK_EQUAL(create_unmapped_cq(too_short, LOG_CQE_BYTES), EINVAL);
    CHECK_EQUAL(create_unmapped_cq(LOG_ENTRIES, too_wide), EINVAL);
    CHECK_EQUAL(create_unmapped_cq(LOG_ENTRIES, too_narrow), EINVAL);
}

static void read_only_file_cannot_be_a_ring(void)
{
    struct cq_request read_only = set_up();

    read_only.ring.addr = (uintptr_t)read_only_file_new(RING_BYTES);
    CHECK_EQUAL(create_cq(read_only), EFAULT);
}

static void request_is_whole_and_understood(void)
{
    struct cq_request honest = set_up();
    struct cq_request cut = honest, longer = honest, reserved = honest;

    cut.length -= sizeof(uint32_t);
    CHECK_EQUAL(create_cq(cut), EINVAL);
    reserved.ring.reserved = 1;
    CHECK_EQUAL(create_cq(reserved), EINVAL);
    longer.length += sizeof(longer.from_a_later_release);
    MUST(create_cq(longer));
    longer.from_a_later_release = 1;
    CHECK_EQUAL(create_cq(longer), EOPNOTSUPP);
}

/* For a verb whose request has no part of the driver's. */
static void check_added_bytes(uint32_t command, const void *core, size_t size,
                              size_t answer_length)
{
    uint8_t body[128] = { 0 };
    size_t longer = size + sizeof(uint64_t);

    printf("command %u\n", command);
    memcpy(body, core, size);
    MUST(call(command, body, longer, longer, answer_length));
    body[longer - 1] = 1;
    CHECK_EQUAL(call(command, body, longer, longer, answer_length), EOPNOTSUPP);
}

#define CHECK_ADDED_BYTES(command, answer_length, type, ...)     \
    check_added_bytes(IB_USER_VERBS_CMD_##command,               \
                      &(struct ib_uverbs_##type){ __VA_ARGS__ }, \
                      sizeof(struct ib_uverbs_##type), answer_length)

/* Only the extended form of this verb can be longer. */
static int modify_qp(const struct ibv_qp *qp, uint64_t added)
{
    struct {
        struct ib_uverbs_cmd_hdr header;
        struct ib_uverbs_ex_cmd_hdr extension;
        struct ib_uverbs_ex_modify_qp core;
        uint64_t added;
    } request = {
        .header = { .command = IB_USER_VERBS_CMD_FLAG_EXTENDED |
                               IB_USER_VERBS_EX_CMD_MODIFY_QP,
                    .in_words = sizeof(request.core) / 8 },
        .extension.provider_in_words = 1,
        .core.base = { .qp_handle = qp->handle,
                       .attr_mask = IBV_QP_STATE,
                       .qp_state = IBV_QPS_RESET },
        .added = added,
    };

    return write(nic.context->cmd_fd, &request, sizeof(request)) < 0 ? errno :
                                                                       0;
}

static void every_verb_refuses_what_it_does_not_know(void)
{
    const size_t answer = 64;
    struct pair pair = pair_new();
    struct ibv_srq_init_attr shared = { .attr = { .max_wr = 4, .max_sge = 1 } };
    struct ibv_srq *srq = ibv_create_srq(pair.nic.pd, &shared);
    uint64_t start = (uintptr_t)pair.requester.mr->addr;
    uint32_t pd = pair.nic.pd->handle;
    struct ib_uverbs_create_ah ah = {
        .pd_handle = pd,
        .attr = { .grh = { .sgid_index = pair.nic.gid_index, .hop_limit = 1 },
                  .is_global = 1,
                  .port_num = PORT },
    };

    nic = pair.nic;
    CHECK(srq);
    CHECK_ADDED_BYTES(ALLOC_PD, answer, alloc_pd, 0);
    CHECK_ADDED_BYTES(OPEN_XRCD, answer, open_xrcd, .fd = -1,
                      .oflags = O_CREAT);
    CHECK_ADDED_BYTES(ALLOC_MW, answer, alloc_mw, .pd_handle = pd,
                      .mw_type = IBV_MW_TYPE_2);
    CHECK_ADDED_BYTES(REG_MR, answer, reg_mr, .start = start, .length = 1,
                      .hca_va = start, .pd_handle = pd);
    CHECK_ADDED_BYTES(REREG_MR, answer, rereg_mr,
                      .mr_handle = pair.requester.mr->handle,
                      .flags = IBV_REREG_MR_CHANGE_ACCESS);
    CHECK_ADDED_BYTES(MODIFY_SRQ, 0, modify_srq, .srq_handle = srq->handle,
                      .attr_mask = IBV_SRQ_LIMIT);
    memcpy(ah.attr.grh.dgid, nic.gid.raw, sizeof(nic.gid));
    check_added_bytes(IB_USER_VERBS_CMD_CREATE_AH, &ah, sizeof(ah), answer);
    MUST(modify_qp(pair.requester.qp, 0));
    CHECK_EQUAL(modify_qp(pair.requester.qp, 1), EOPNOTSUPP);
}

static void refused_request_leaves_nothing(void)
{
    struct cq_request honest = set_up();
    struct cq_request no_room_for_answer = honest, refused_by_card = honest;
    uint64_t pinned = pinned_bytes(), cqs = nic_counter(&nic, "active_cqs");

    no_room_for_answer.answer_length = sizeof(uint32_t);
    CHECK_EQUAL(create_cq(no_room_for_answer), EINVAL);
    CHECK_EQUAL(nic_counter(&nic, "active_cqs"), cqs);
    refused_by_card.ring.log_stride--;
    CHECK_EQUAL(create_cq(refused_by_card), EINVAL);
    CHECK_EQUAL(pinned_bytes(), pinned);
}

/* The driver's own posting trusts its caller: inline data is kernel memory. */
static void kernel_posts_nothing_for_a_process(void)
{
    struct pair pair = pair_new();
    struct ib_uverbs_post_send send = {
        .qp_handle = pair.requester.qp->handle,
        .wqe_size = sizeof(struct ib_uverbs_send_wr),
    };
    struct ib_uverbs_poll_cq poll = { .cq_handle = pair.requester.cq->handle };

    nic = pair.nic;
    CHECK_EQUAL(call(IB_USER_VERBS_CMD_POST_SEND, &send, sizeof(send),
                     sizeof(send), sizeof(struct ib_uverbs_post_send_resp)),
                EOPNOTSUPP);
    CHECK_EQUAL(call(IB_USER_VERBS_CMD_POLL_CQ, &poll, sizeof(poll),
                     sizeof(poll), sizeof(struct ib_uverbs_poll_cq_resp)),
                EOPNOTSUPP);
}

static const struct test_case cases[] = {
    CASE(impossible_ring_is_not_pinned),
    CASE(read_only_file_cannot_be_a_ring),
    CASE(request_is_whole_and_understood),
    CASE(every_verb_refuses_what_it_does_not_know),
    CASE(refused_request_leaves_nothing),
    CASE(kernel_posts_nothing_for_a_process),
};

int main(int argc, char **argv)
{
    return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}
