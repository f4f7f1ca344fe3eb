/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Completion events that wait for a count or a period. */
#include "lib/pair.h"

#define COUNT 4
#define PERIOD_US 60000
#define PERIOD (PERIOD_US * MILLISECOND / 1000)

static void moderate(struct ibv_cq *cq, uint16_t count, uint16_t period_us)
{
    struct ibv_modify_cq_attr attr = {
        .attr_mask = IBV_CQ_ATTR_MODERATE,
        .moderate = { count, period_us },
    };

    MUST(ibv_modify_cq(cq, &attr));
}

/* The least time, of several tries, from these WRITEs to their one event. */
static uint64_t time_to_event(const struct pair *pair, unsigned int writes)
{
    struct ibv_cq *cq = pair->requester.cq;
    uint64_t least = UINT64_MAX;

    for (int try = 0; try < 8; try++) {
        uint64_t start = now(), elapsed;

        MUST(ibv_req_notify_cq(cq, 0));
        for (unsigned int i = 0; i < writes; i++) {
            post_rdma(pair->requester.qp, i, IBV_WR_RDMA_WRITE,
                      sge_of(pair->requester.mr, 0, 8),
                      target_of(pair->responder.mr, 0));
        }
        CHECK(cq_event_within(cq, PATIENCE));
        elapsed = now() - start;
        least = MIN(least, elapsed);
        for (unsigned int i = 0; i < writes; i++) {
            EXPECT_OK(cq, i);
        }
    }
    return least;
}

static void device_states_its_moderation(void)
{
    struct ibv_device_attr_ex attr;

    MUST(ibv_query_device_ex(nic_open().context, NULL, &attr));
    CHECK(attr.cq_mod_caps.max_cq_count >= COUNT);
    CHECK(attr.cq_mod_caps.max_cq_period >= PERIOD_US);
}

static void event_waits_for_the_count_or_the_period(void)
{
    struct pair pair = pair_new();

    moderate(pair.requester.cq, COUNT, PERIOD_US);
    /* The guest's clock and the card's may differ a little. */
    CHECK(time_to_event(&pair, COUNT - 1) > PERIOD * 9 / 10);
    CHECK(time_to_event(&pair, COUNT) < PERIOD * 9 / 10);

    moderate(pair.requester.cq, 0, 0);
    CHECK(time_to_event(&pair, 1) < PERIOD * 9 / 10);
}

static const struct test_case cases[] = {
    CASE(device_states_its_moderation),
    CASE(event_waits_for_the_count_or_the_period),
};

int main(int argc, char **argv)
{
    return run_cases(cases, ARRAY_SIZE(cases), argc, argv);
}
