/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where steering leads a frame: to a queue, or by a hash to one of a table. */
#include "ethernet/rss.h"

#include "wire/hash.h"

QhcaReason qhca_hash_check(QhcaCard *card, const QhcaHash *hash)
{
    if (hash->function > QHCA_HASH_TOEPLITZ ||
        hash->fields & ~QHCA_HASH_FIELDS) {
        return QHCA_BAD_PARAMETER(
            card, "there is no hash function %u over the fields 0x%x",
            hash->function, hash->fields);
    }
    return QHCA_OK;
}

QhcaReason qhca_check_takes_frames(QhcaCard *card, const QhcaQp *qp)
{
    if (!qhca_qp_is_raw(qp) || !qp->rq.ring) {
        return QHCA_BAD_PARAMETER(
            card,
            "QP 0x%x takes no frames: that needs a raw packet QP with a receive queue",
            qp->object.number);
    }
    return QHCA_OK;
}

QhcaReason qhca_rq_table_check_room(QhcaCard *card, uint32_t room)
{
    return qhca_check_range(card, "an indirection table's size", room, 1,
                            QHCA_MAX_RQ_TABLE_ENTRIES);
}

QhcaReason qhca_rq_table_check_count(QhcaCard *card, uint32_t room,
                                     uint32_t count)
{
    if (!qhca_is_power_of_2(count) || count > room) {
        return QHCA_BAD_PARAMETER(
            card, "%s lists %u RQs, which is not a power of two up to %u",
            card->command.name, count, room);
    }
    return QHCA_OK;
}

void qhca_rq_table_fill(QhcaRqTable *table, QhcaQp *const *qps, uint32_t count)
{
    for (uint32_t i = 0; i < table->count; i++) {
        qhca_stop_using(table->qps[i]);
    }
    table->count = count;
    for (uint32_t i = 0; i < count; i++) {
        table->qps[i] = qps[i];
        qps[i]->object.users++;
    }
}

void qhca_receiver_release(QhcaReceiver *receiver)
{
    qhca_stop_using(receiver->qp);
    qhca_stop_using(receiver->table);
}

static uint32_t reverse_bits(uint32_t value, unsigned bits)
{
    uint32_t reversed = 0;

    for (unsigned i = 0; i < bits; i++) {
        reversed = reversed << 1 | (value >> i & 1);
    }
    return reversed;
}

QhcaQp *qhca_receiver_choose(const QhcaReceiver *receiver,
                             QhcaFrameReport *report)
{
    const QhcaRqTable *table = receiver->table;
    const QhcaHash *hash = &receiver->hash;
    QhcaHashInput input = qhca_hash_input(
        report->frame, hash->function ? hash->fields : 0, hash->symmetric);
    uint32_t index;

    report->hashed = input.fields;
    report->hash = hash->function == QHCA_HASH_TOEPLITZ ?
                       qhca_hash_toeplitz(&input, hash->key) :
                       qhca_hash_xor(&input);
    if (!table) {
        return receiver->qp;
    }
    index = report->hash & (table->count - 1);
    if (hash->function == QHCA_HASH_XOR) {
        index = reverse_bits(index, qhca_log2(table->count));
    }
    return table->qps[index];
}
