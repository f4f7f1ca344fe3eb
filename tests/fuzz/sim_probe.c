/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A card that keeps a right too long runs no new code, so coverage cannot lead
 * a fuzzer to use that right. The peer therefore tries whatever an input has
 * changed.
 */
#include "rig_sim.h"

static const struct {
    uint32_t right;
    uint8_t operation;
} uses[] = {
    { QHCA_ACCESS_REMOTE_WRITE, ROCE_WRITE_ONLY },
    { QHCA_ACCESS_REMOTE_READ, ROCE_READ_REQUEST },
    { QHCA_ACCESS_REMOTE_ATOMIC, ROCE_FETCH_ADD },
};

static void try_rights(Side *side, uint8_t qp, Span bytes, uint32_t rights)
{
    for (size_t i = 0; i < G_N_ELEMENTS(uses); i++) {
        if (!(rights & uses[i].right)) {
            continue;
        }
        if (fuzz_narrating) {
            fprintf(stderr, "probe, card %u: ", side->index);
        }
        step_packet(side, &(PacketStep){ qp, uses[i].operation - ROCE_SEND_ONLY,
                                         .remote = bytes });
        sim_watch_settle(side->world);
    }
}

/* A refusal ends a connection, so the kinds of key use different ones. */
static uint8_t qp_for(Oracle *oracle, const Side *side, const Object *key)
{
    if (key_kind_is_window(oracle_key_kind(oracle, key->number))) {
        return QP_RC;
    }
    return side_owner(side, key) == OWNER_KERNEL ? QP_KERNEL : QP_XRC_TARGET;
}

void sim_probe(Oracle *oracle, Side *side)
{
    const Pool *qps = &side->pools[QHCA_OBJECT_QP];
    const Pool *keys = &side->pools[QHCA_OBJECT_MR];

    for (unsigned i = 0; i < qps->count && !oracle->down; i++) {
        try_rights(side, i, (Span){ KEY_MAIN },
                   oracle_lost_access(oracle, qps->at[i].number));
    }
    for (unsigned i = 0; i < keys->count && !oracle->down; i++) {
        const Object *key = &keys->at[i];
        uint32_t changed = oracle_changed_key(oracle, key->number);

        if (changed) {
            try_rights(side, qp_for(oracle, side, key),
                       (Span){ i, changed - key->number }, DRV_ACCESS_REMOTE);
        }
    }
}
