/* SPDX-License-Identifier: GPL-2.0-or-later */
/* On a card without the options of CQs, asking for one fails and says so. */
#include "lib/pair.h"

int main(void)
{
    struct ibv_cq_init_attr_ex ignoring = {
        .cqe = 8,
        .comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS,
        .flags = IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN,
    };
    struct ibv_modify_cq_attr moderation = { IBV_CQ_ATTR_MODERATE, { 2, 100 } };
    struct nic nic = nic_open();
    struct ibv_device_attr_ex attr;

    MUST(ibv_query_device_ex(nic.context, NULL, &attr));
    CHECK_EQUAL(attr.cq_mod_caps.max_cq_count, 0);
    CHECK_EQUAL(ibv_modify_cq(cq_new(&nic, 8), &moderation), EOPNOTSUPP);
    CHECK(!ibv_create_cq_ex(nic.context, &ignoring));
    CHECK_EQUAL(errno, EOPNOTSUPP);
    return 0;
}
