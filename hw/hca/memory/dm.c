/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Device memory: blocks of the card's own memory, which a BAR shows. */
#include "memory/dm.h"

uint32_t qhca_dm_size(const QhcaConfig *config)
{
    return config->features & QHCA_FEATURE_DEVICE_MEMORY ?
               config->dm_kib << 10 :
               0;
}

static int compare_blocks(const void *a, const void *b)
{
    uint32_t first = ((const QhcaDm *)a)->object.number;
    uint32_t second = ((const QhcaDm *)b)->object.number;

    return (first > second) - (first < second);
}

GTree *qhca_dm_blocks_new(void)
{
    return g_tree_new(compare_blocks);
}

static uint32_t align_up(uint32_t value, uint32_t alignment)
{
    return (value + alignment - 1) & ~(alignment - 1);
}

QhcaDm *qhca_dm_new_at(QhcaCard *card, QhcaContext *context, uint32_t offset,
                       uint32_t length, uint32_t extent, QhcaReason *reason)
{
    QhcaDm *dm = qhca_object_new(card, QHCA_OBJECT_DM, context, offset,
                                 sizeof(*dm), extent, reason);

    if (dm) {
        dm->length = length;
        dm->extent = extent;
        g_tree_insert(card->dm_blocks, dm, dm);
    }
    return dm;
}

QhcaDm *qhca_dm_new(QhcaCard *card, QhcaContext *context, uint32_t length,
                    uint32_t alignment, QhcaReason *reason)
{
    uint32_t extent = align_up(length, alignment);
    uint32_t offset = 0;

    for (GTreeNode *node = g_tree_node_first(card->dm_blocks); node;
         node = g_tree_node_next(node)) {
        const QhcaDm *next = g_tree_node_value(node);

        if (offset + extent <= next->object.number) {
            break;
        }
        offset = align_up(next->object.number + next->extent, alignment);
    }
    if (offset + extent > qhca_dm_size(&card->config)) {
        *reason = qhca_refuse(
            card, QHCA_REASON_CMD_OBJECT_LIMIT,
            "device memory of dm-kib=%u has no free run of %u bytes",
            card->config.dm_kib, extent);
        return NULL;
    }
    return qhca_dm_new_at(card, context, offset, length, extent, reason);
}

void qhca_dm_release(QhcaCard *card, QhcaDm *dm)
{
    g_tree_remove(card->dm_blocks, dm);
}

static int locate(const void *block, const void *data)
{
    const QhcaDm *dm = block;
    uint64_t offset = *(const uint64_t *)data;

    if (offset < dm->object.number) {
        return -1;
    }
    return offset - dm->object.number >= dm->extent;
}

QhcaDm *qhca_dm_at(const QhcaCard *card, uint64_t offset)
{
    return g_tree_search(card->dm_blocks, locate, &offset);
}

bool qhca_dm_has_room_at(const QhcaCard *card, uint64_t offset, uint64_t extent)
{
    uint32_t size = qhca_dm_size(&card->config);
    QhcaDm place = { .object.number = offset };
    GTreeNode *node = g_tree_lower_bound(card->dm_blocks, &place);
    const QhcaDm *next = node ? g_tree_node_value(node) : NULL;

    return offset < size && extent && extent <= size - offset &&
           (offset | extent) % (1U << QHCA_MIN_PAGE_SHIFT) == 0 &&
           !qhca_dm_at(card, offset) &&
           (!next || offset + extent <= next->object.number);
}

static uint8_t *find_bytes(QhcaCard *card, uint64_t offset, unsigned size)
{
    QhcaDm *dm = card->resetting ? NULL : qhca_dm_at(card, offset);

    if (!dm || size > sizeof(uint64_t) ||
        offset - dm->object.number + size > dm->extent) {
        qhca_refuse(
            card, QHCA_REASON_DM_BAD_ACCESS,
            "%u bytes at 0x%" PRIx64 " of device memory %s", size, offset,
            !dm                     ? "are in no block" :
            size > sizeof(uint64_t) ? "are more than the 8 of one access" :
                                      "pass the end of their block");
        return NULL;
    }
    return dm->bytes + (offset - dm->object.number);
}

uint64_t qhca_dm_read(QhcaCard *card, uint64_t offset, unsigned size)
{
    const uint8_t *bytes = find_bytes(card, offset, size);
    uint64_t value = 0;

    if (bytes) {
        memcpy(&value, bytes, size);
    }
    return GUINT64_FROM_LE(value);
}

void qhca_dm_write(QhcaCard *card, uint64_t offset, uint64_t value,
                   unsigned size)
{
    uint8_t *bytes = find_bytes(card, offset, size);

    if (bytes) {
        value = GUINT64_TO_LE(value);
        memcpy(bytes, &value, size);
    }
}
