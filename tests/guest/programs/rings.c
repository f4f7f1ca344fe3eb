/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An owner that writes what it likes to its own rings. */
#include "lib/raw.h"

static struct raw raw;

static struct ibv_cq *set_up(enum ibv_qp_type type)
{
    struct nic nic = nic_open();

    raw = raw_new(&nic, type);
    return raw.pair.requester.cq;
}

static void run_honest_write(uint64_t id)
{
    struct raw_wqe wqe = raw_write(&raw, id);

    raw_post(&raw, &wqe);
    EXPECT_OK(raw.pair.requester.cq, id);
}

static void ring_in_vain(uint32_t producer, const char *reason)
{
    uint64_t before = nic_counter(&raw.pair.nic, reason);
    uint64_t deadline = now() + PATIENCE;

    raw_ring(&raw, producer);
    while (nic_counter(&raw.pair.nic, reason) == before) {
        CHECK(now() < deadline);
    }
    expect_quiet(raw.pair.requester.cq);
}

static void impossible_producer_runs_nothing(void)
{
    static const uint32_t leaps[] = { RAW_ENTRIES + 1, 0x80000000, UINT32_MAX };

    set_up(IBV_QPT_RC);
    for (size_t i = 0; i < ARRAY_SIZE(leaps); i++) {
        struct raw_wqe wqe = raw_write(&raw, 100);

        raw_fill(&raw, raw.next, &wqe);
        ring_in_vain(raw.next + leaps[i], "bad_producer_index");
        run_honest_write(i);
    }
}

static void stale_wqe_never_runs_again(void)
{
    set_up(IBV_QPT_RC);
    for (uint32_t id = 0; id < RAW_ENTRIES; id++) {
        run_honest_write(id);
    }
    ring_in_vain(raw.next + 1, "bad_wqe_stamp");
    run_honest_write(100);
}

static void rewriting_a_fetched_wqe_changes_nothing(void)
{
    struct ibv_cq *cq = set_up(IBV_QPT_RC);
    const struct end *responder = &raw.pair.responder;
    uint64_t before = nic_counter(&raw.pair.nic, "rnr_nak");
    uint64_t completions = nic_counter(&raw.pair.nic, "completions");
    struct raw_wqe wqe = raw_write(&raw, 1);

    wqe.header.ctrl.opcode = QHCA_WQE_SEND;
    wqe.header.remote = (struct qhca_wqe_remote){};
    raw_post(&raw, &wqe);
    while (nic_counter(&raw.pair.nic, "rnr_nak") == before) {
        expect_quiet(cq);
    }
    wqe.header.ctrl.wr_id = htole64(2);
    wqe.sges[0].length = htole32(64);
    raw_fill(&raw, raw.next - 1, &wqe);
    raw_ring(&raw, raw.next);

    post_receive(responder->qp, 3, sge_of(responder->mr, 0, KiB));
    CHECK_EQUAL(EXPECT_OK(responder->cq, 3).byte_len, 8);
    while (nic_counter(&raw.pair.nic, "completions") < completions + 2) {
        sleep_for(MILLISECOND);
    }
    /* The card has finished, but the provider compares the CQE with the WQE. */
    wqe.header.ctrl.wr_id = htole64(1);
    raw_fill(&raw, raw.next - 1, &wqe);
    EXPECT_OK(cq, 1);
}

static void malformed_wqe_completes_in_error(void)
{
    struct raw_wqe wqe;

    set_up(IBV_QPT_RC);
    wqe = raw_write(&raw, 1);
    wqe.header.ctrl.opcode = UINT8_MAX;
    raw_refuse(&raw, &wqe, QHCA_REASON_WQE_BAD_OPCODE);

    wqe = raw_write(&raw, 1);
    wqe.header.ctrl.num_sge = ARRAY_SIZE(wqe.sges) + 1;
    raw_refuse(&raw, &wqe, QHCA_REASON_WQE_MALFORMED);

    wqe.header.ctrl.num_sge = 0;
    wqe.header.ctrl.flags |= QHCA_WQE_INLINE;
    wqe.header.ctrl.inline_length = htole16(sizeof(wqe.sges) + 1);
    raw_refuse(&raw, &wqe, QHCA_REASON_WQE_MALFORMED);

    /* Lengths whose sum wraps to 8. */
    wqe = raw_write(&raw, 1);
    wqe.header.ctrl.num_sge = 2;
    wqe.sges[1] = wqe.sges[0];
    wqe.sges[0].length = wqe.sges[1].length = htole32(0x80000004);
    raw_refuse(&raw, &wqe, QHCA_REASON_WQE_TOO_LONG);

    CHECK(all_bytes_are(raw.pair.responder.mr->addr, END_BYTES, UNTOUCHED));
    run_honest_write(2);
}

static void user_cannot_register_physical_pages(void)
{
    struct raw_wqe wqe = { .header.ctrl.opcode = QHCA_WQE_REG_MR };

    set_up(IBV_QPT_RC);
    wqe.header.reg.length = htole64(4 * KiB);
    wqe.header.reg.page_shift = 12;
    wqe.header.reg.new_key = htole32(raw.pair.requester.mr->lkey);
    raw_refuse(&raw, &wqe, QHCA_REASON_WQE_NOT_PRIVILEGED);
}

/* It opens all of memory. Linux tells it to root alone. */
static uint32_t reserved_lkey(void)
{
    static const char label[] = "local_dma_lkey ";
    FILE *listing = popen("rdma resource show pd", "r");
    char text[4096] = "";

    CHECK(listing && fread(text, 1, sizeof(text) - 1, listing));
    MUST(pclose(listing));
    CHECK(strstr(text, label));
    return strtoul(strstr(text, label) + strlen(label), NULL, 16);
}

static void user_cannot_use_the_reserved_lkey(void)
{
    struct raw_wqe wqe;

    set_up(IBV_QPT_RC);
    wqe = raw_write(&raw, 1);
    wqe.sges[0].addr = htole64(MiB);
    wqe.sges[0].lkey = htole32(reserved_lkey());
    raw_refuse(&raw, &wqe, QHCA_REASON_KEY_WRONG_PD);
    CHECK(all_bytes_are(raw.pair.responder.mr->addr, END_BYTES, UNTOUCHED));
}

static void user_cannot_write_its_own_address_vector(void)
{
    struct qhca_av av = { .type = QHCA_AV_ROCE, .hop_limit = 64 };
    struct raw_wqe wqe;

    set_up(IBV_QPT_UD);
    av.gid_index = htole16(raw.pair.nic.gid_index);
    memcpy(av.dgid, &raw.pair.nic.gid, sizeof(av.dgid));
    wqe = raw_datagram(&raw, 1, 0);
    wqe.header.ctrl.flags |= QHCA_WQE_INLINE_AV;
    wqe.sges[sizeof(av) / sizeof(wqe.sges[0])] = wqe.sges[0];
    memcpy(wqe.sges, &av, sizeof(av));
    raw_refuse(&raw, &wqe, QHCA_REASON_WQE_NOT_PRIVILEGED);
}

static void controlled_qkey_is_replaced_by_the_qps_own(void)
{
    struct ibv_cq *cq = set_up(IBV_QPT_UD);
    const struct end *responder = &raw.pair.responder;
    struct ibv_qp_attr attr = { .qkey = 0x80010000 };
    struct raw_wqe wqe = raw_datagram(&raw, 1, raw_ah_new(&raw));

    wqe.header.datagram.qkey = htole32(attr.qkey);
    post_receive(responder->qp, 2, sge_of(responder->mr, 0, KiB));
    raw_post(&raw, &wqe);
    EXPECT_OK(cq, 1);
    EXPECT_OK(responder->cq, 2);

    MUST(ibv_modify_qp(responder->qp, &attr, IBV_QP_QKEY));
    post_receive(responder->qp, 3, sge_of(responder->mr, 0, KiB));
    raw_post(&raw, &wqe);
    EXPECT_OK(cq, 1);
    expect_quiet(responder->cq);
}

#define CQ_ENTRIES 16

static void *give_used_pages(struct ibv_pd *pd, void *noted, size_t size,
                             size_t alignment, uint64_t resource)
{
    return *(void **)noted = memset(pages_new(size), 0xee, size);
}

static void new_ring_and_padding_hold_no_old_data(void)
{
    struct pair pair = pair_new();
    struct qhca_cqe *cqes = NULL;
    struct ibv_parent_domain_init_attr domain = {
        .pd = pair.nic.pd,
        .comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS |
                     IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT,
        .alloc = give_used_pages,
        .free = raw_keep_pages,
        .pd_context = (void *)&cqes,
    };
    struct ibv_cq_init_attr_ex attr = {
        .cqe = CQ_ENTRIES,
        .comp_mask = IBV_CQ_INIT_ATTR_MASK_PD,
        .parent_domain = ibv_alloc_parent_domain(pair.nic.context, &domain),
    };
    struct ibv_cq_ex *cq = ibv_create_cq_ex(pair.nic.context, &attr);
    struct ibv_qp *qp;

    CHECK(cq && cqes);
    CHECK(all_bytes_are(cqes, CQ_ENTRIES * sizeof(*cqes), 0));
    qp = qp_new(pair.nic.pd, ibv_cq_ex_to_cq(cq), (struct qp_shape){});
    qp_connect(&pair.nic, qp, (struct qp_address){ pair.nic.gid, qp->qp_num },
               &default_path);

    /* Another QP's completions pass through the card in between. */
    for (int id = 0; id < CQ_ENTRIES; id++) {
        post_receive(pair.responder.qp, 1, sge_of(pair.responder.mr, 0, 8));
        post(pair.requester.qp,
             (struct ibv_send_wr){ .opcode = IBV_WR_SEND_WITH_IMM,
                                   .imm_data = UINT32_MAX });
        EXPECT_OK(pair.responder.cq, 1);
        post(qp, (struct ibv_send_wr){ id, .opcode = IBV_WR_RDMA_WRITE });
        EXPECT_OK(ibv_cq_ex_to_cq(cq), id);
    }
    for (int i = 0; i < CQ_ENTRIES; i++) {
        CHECK_EQUAL(le32toh(cqes[i].qpn), qp->qp_num);
        CHECK(!cqes[i].reserved && !cqes[i].immediate);
        CHECK(!cqes[i].source_qpn && !cqes[i].srqn && !cqes[i].vlan_tci);
    }
}

static const struct test_case cases[] = {
    CASE(impossible_producer_runs_nothing),
    CASE(stale_wqe_never_runs_again),
    CASE(rewriting_a_fetched_wqe_changes_nothing),
    CASE(malformed_wqe_completes_in_error),
    CASE(user_cannot_register_physical_pages),
    CASE(user_cannot_use_the_reserved_lkey),
    CASE(user_cannot_write_its_own_address_vector),
    CASE(controlled_qkey_is_replaced_by_the_qps_own),
    CASE(new_ring_and_padding_hold_no_old_data),
};

int main(int argc, char **argv)
{
    return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}
