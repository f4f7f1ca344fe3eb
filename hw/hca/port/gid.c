/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The GID table. One hash table answers every question about a packet, since
 * each entry is filed under several keys that leave some of its fields open.
 */
#include "port/gid.h"

#include "port/state.h"

#define ANY 0xfffe      /* VLAN or SecY */
#define ANY_SECY 0xfffd /* but not QHCA_NO_SECY */

typedef QhcaGidKey Key;

/* Where the fields lie in a key's last words, behind the GID. */
#define VLAN_SHIFT 48
#define FOR_GROUPS (UINT64_C(1) << 16) /* the GID holds only the IP version */

static inline guint key_hash(gconstpointer opaque)
{
    const Key *key = opaque;
    uint64_t hash = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(key->words); i++) {
        hash = (hash ^ key->words[i]) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 32;
    }
    return (guint)hash;
}

static inline gboolean key_equal(gconstpointer a, gconstpointer b)
{
    const uint64_t *x = ((const Key *)a)->words;
    const uint64_t *y = ((const Key *)b)->words;

    return x[0] == y[0] && x[1] == y[1] && x[2] == y[2] && x[3] == y[3];
}

/* Without a @mac, the key has the zero MAC, which stands for any. */
static inline Key address_key(const uint8_t *gid, const uint8_t *mac,
                              uint16_t vlan_id, uint16_t secy)
{
    uint64_t station =
        mac ? (uint64_t)qhca_get_be16(mac) << 32 | qhca_get_be32(mac + 2) : 0;

    return (Key){ { qhca_get_be64(gid), qhca_get_be64(gid + sizeof(uint64_t)),
                    (uint64_t)vlan_id << VLAN_SHIFT | station, secy } };
}

static Key group_key(const uint8_t *gid, uint16_t vlan_id, uint16_t secy)
{
    return (Key){ { qhca_gid_is_ipv4(gid), 0, (uint64_t)vlan_id << VLAN_SHIFT,
                    FOR_GROUPS | secy } };
}

static const QhcaGidEntry *look_up(QhcaGidTable *table, Key key)
{
    QhcaGidAnswer *answer =
        &table->recent[table->answers++ % QHCA_RECENT_GID_ANSWERS];

    answer->key = key;
    answer->entry = g_hash_table_lookup(table->lookup, &answer->key);
    return answer->entry;
}

/* All packets of a connection ask the same few questions. */
static inline const QhcaGidEntry *find(const QhcaCard *card, Key key)
{
    QhcaGidTable *table = &card->port->gids;

    for (unsigned i = 0; i < MIN(table->answers, QHCA_RECENT_GID_ANSWERS);
         i++) {
        if (key_equal(&table->recent[i].key, &key)) {
            return table->recent[i].entry;
        }
    }
    return look_up(table, key);
}

/* The first entry that is filed under a key keeps it. */
static void file(QhcaCard *card, Key key, QhcaGidEntry *entry)
{
    if (!find(card, key)) {
        Key *copy = g_new(Key, 1);

        *copy = key;
        g_hash_table_insert(card->port->gids.lookup, copy, entry);
        card->port->gids.answers = 0;
    }
}

static void file_address(QhcaCard *card, QhcaGidEntry *entry, uint16_t vlan_id,
                         uint16_t secy)
{
    file(card, address_key(entry->gid, entry->mac, vlan_id, secy), entry);
    file(card, address_key(entry->gid, NULL, vlan_id, secy), entry);
}

static void file_ownership(QhcaCard *card, QhcaGidEntry *entry)
{
    file_address(card, entry, ANY, ANY);
    file_address(card, entry, entry->vlan_id, ANY);
    if (entry->secy != QHCA_NO_SECY) {
        file(card, address_key(entry->gid, NULL, ANY, ANY_SECY), entry);
        file(card, address_key(entry->gid, NULL, entry->vlan_id, ANY_SECY),
             entry);
    }
}

static const QhcaGidEntry *find_shadow(const QhcaCard *card,
                                       const QhcaGidEntry *entry)
{
    const QhcaGidEntry *twin;

    if (entry->secy != QHCA_NO_SECY || card->config.gid_twins) {
        return NULL;
    }
    twin = find(card, address_key(entry->gid, NULL, entry->vlan_id, ANY_SECY));
    return twin ? twin :
                  find(card, address_key(entry->gid, NULL, ANY, ANY_SECY));
}

static void file_path(QhcaCard *card, QhcaGidEntry *entry)
{
    /* Linux answers a MAD through the lowest index of its address and VLAN. */
    const QhcaGidEntry *answerer =
        find(card, address_key(entry->gid, NULL, entry->vlan_id, ANY));

    entry->shadow = find_shadow(card, entry);
    if (answerer->shadow) {
        answerer = answerer->shadow;
    }
    entry->takes_mads = answerer->secy == entry->secy;
    if (!entry->shadow && !entry->orphaned) {
        file_address(card, entry, entry->vlan_id, entry->secy);
        file(card, group_key(entry->gid, entry->vlan_id, entry->secy), entry);
    }
}

void qhca_gids_reindex(QhcaCard *card)
{
    QhcaGidTable *table = &card->port->gids;

    g_hash_table_remove_all(table->lookup);
    table->answers = 0;
    for (unsigned i = 0; i < card->config.max_gids; i++) {
        table->entries[i].index = (uint16_t)i;
        if (table->entries[i].serial) {
            file_ownership(card, &table->entries[i]);
        }
    }
    for (unsigned i = 0; i < card->config.max_gids; i++) {
        if (table->entries[i].serial) {
            file_path(card, &table->entries[i]);
        }
    }
}

void qhca_gids_init(QhcaCard *card)
{
    QhcaGidTable *table = &card->port->gids;

    table->entries = g_new0(QhcaGidEntry, card->config.max_gids);
    table->lookup = g_hash_table_new_full(key_hash, key_equal, g_free, NULL);
}

void qhca_gids_free(QhcaCard *card)
{
    g_hash_table_unref(card->port->gids.lookup);
    g_free(card->port->gids.entries);
}

void qhca_gids_clear(QhcaCard *card)
{
    memset(card->port->gids.entries, 0,
           card->config.max_gids * sizeof(QhcaGidEntry));
    qhca_gids_reindex(card);
}

static bool same_but_for_mac(const QhcaGidEntry *live, const QhcaGidEntry *new)
{
    return live->serial && !live->orphaned &&
           memcmp(live->gid, new->gid, QHCA_GID_BYTES) == 0 &&
           live->has_vlan == new->has_vlan && live->vlan_id == new->vlan_id &&
           live->secy == new->secy;
}

static uint64_t choose_serial(QhcaCard *card, unsigned index,
                              const QhcaGidEntry *entry)
{
    QhcaGidTable *table = &card->port->gids;

    if (same_but_for_mac(&table->entries[index], entry)) {
        return table->entries[index].serial;
    }
    for (unsigned i = 0; i < card->config.max_gids; i++) {
        if (same_but_for_mac(&table->entries[i], entry) &&
            qhca_mac_equal(table->entries[i].mac, entry->mac)) {
            return table->entries[i].serial;
        }
    }
    return ++table->last_serial;
}

void qhca_gid_set(QhcaCard *card, unsigned index, const QhcaGidEntry *entry)
{
    uint64_t serial = choose_serial(card, index, entry);

    card->port->gids.entries[index] = *entry;
    card->port->gids.entries[index].serial = serial;
    qhca_gids_reindex(card);
}

void qhca_gid_clear(QhcaCard *card, unsigned index)
{
    QhcaGidEntry *entry = &card->port->gids.entries[index];
    QhcaGidEntry old = *entry;

    if (old.withdrawn) {
        return;
    }
    *entry = (QhcaGidEntry){ 0 };
    if (card->face->steered_secys && old.serial && old.secy == QHCA_NO_SECY) {
        entry->withdrawn = true;
        entry->vlan_id = old.vlan_id;
        memcpy(entry->gid, old.gid, QHCA_GID_BYTES);
    }
    qhca_gids_reindex(card);
}

const QhcaGidEntry *qhca_gid_find_protected(const QhcaCard *card,
                                            const uint8_t *gid,
                                            uint16_t vlan_id)
{
    return find(card, address_key(gid, NULL, vlan_id, ANY_SECY));
}

bool qhca_gid_has_protected(const QhcaCard *card, const uint8_t *gid)
{
    return qhca_gid_find_protected(card, gid, ANY);
}

void qhca_gids_protect(QhcaCard *card, const uint8_t *gid)
{
    if (qhca_gid_has_protected(card, gid)) {
        return;
    }
    for (unsigned i = 0; i < card->config.max_gids; i++) {
        QhcaGidEntry *entry = &card->port->gids.entries[i];

        if (entry->serial && !memcmp(entry->gid, gid, QHCA_GID_BYTES)) {
            entry->secy = QHCA_STEERED_SECY;
        }
    }
    qhca_gids_reindex(card);
}

void qhca_gids_orphan(QhcaCard *card, uint16_t secy)
{
    for (unsigned i = 0; i < card->config.max_gids; i++) {
        QhcaGidEntry *entry = &card->port->gids.entries[i];

        if (entry->serial && entry->secy == secy) {
            entry->orphaned = true;
        }
    }
    qhca_gids_reindex(card);
}

static QhcaReason check_usable(QhcaCard *card, const QhcaGidEntry *entry)
{
    if (entry->shadow) {
        return qhca_refuse(
            card, QHCA_REASON_GID_SHADOWED,
            "GID %u (%s) is plain, and GID %u has that address under MACsec",
            entry->index, qhca_address_text(entry->gid).text,
            entry->shadow->index);
    }
    if (entry->orphaned) {
        return qhca_refuse(card, QHCA_REASON_GID_SECY_GONE,
                           "GID %u (%s) carries nothing: SecY %u was deleted",
                           entry->index, qhca_address_text(entry->gid).text,
                           entry->secy);
    }
    return QHCA_OK;
}

const QhcaGidEntry *qhca_gid_choose(QhcaCard *card, unsigned index,
                                    QhcaReason *reason)
{
    const QhcaGidEntry *entry;

    if (index >= card->config.max_gids) {
        *reason = qhca_refuse(card, QHCA_REASON_GID_NOT_SET,
                              "GID index %u is not below max-gids=%u", index,
                              card->config.max_gids);
        return NULL;
    }
    entry = &card->port->gids.entries[index];
    /* A driver that takes a plain twin away may still answer through it. */
    if (entry->withdrawn) {
        entry = qhca_gid_find_protected(card, entry->gid, entry->vlan_id);
    }
    if (!entry || !entry->serial) {
        *reason = qhca_refuse(card, QHCA_REASON_GID_NOT_SET,
                              "GID index %u holds no address", index);
        return NULL;
    }
    if (entry->shadow && entry->shadow->vlan_id == entry->vlan_id) {
        entry = entry->shadow;
    }
    *reason = check_usable(card, entry);
    return *reason ? NULL : entry;
}

const QhcaGidEntry *qhca_gid_resolve(QhcaCard *card, QhcaGidBinding binding,
                                     QhcaReason *reason)
{
    const QhcaGidEntry *entry;

    if (!binding.serial || binding.index >= card->config.max_gids ||
        card->port->gids.entries[binding.index].serial != binding.serial) {
        *reason = qhca_refuse(
            card, QHCA_REASON_GID_GONE,
            "GID %u was removed or changed after the path was bound",
            binding.index);
        return NULL;
    }
    entry = &card->port->gids.entries[binding.index];
    *reason = check_usable(card, entry);
    return *reason ? NULL : entry;
}

/* @entry has the packet's address and VLAN, and did not take it. */
static void refuse_protection(QhcaCard *card, const QhcaGidEntry *entry,
                              uint16_t secy)
{
    QhcaAddressText address = qhca_address_text(entry->gid);

    if (entry->shadow) {
        entry = entry->shadow;
    }
    if (secy == QHCA_NO_SECY) {
        qhca_refuse(card, QHCA_REASON_GID_NEEDS_MACSEC,
                    "packet for %s came in clear, but GID %u needs %s",
                    address.text, entry->index,
                    qhca_secy_text(entry->secy).text);
    } else if (entry->secy == QHCA_NO_SECY) {
        qhca_refuse(card, QHCA_REASON_GID_NOT_PROTECTED,
                    "packet for %s came under %s, but GID %u is plain",
                    address.text, qhca_secy_text(secy).text, entry->index);
    } else if (check_usable(card, entry) == QHCA_OK) {
        qhca_refuse(
            card, QHCA_REASON_GID_WRONG_SECY,
            "packet for %s came under SecY %u, but GID %u needs SecY %u",
            address.text, secy, entry->index, entry->secy);
    }
}

const QhcaGidEntry *qhca_gid_steer(QhcaCard *card, const uint8_t *gid,
                                   const uint8_t *mac, uint16_t vlan_id,
                                   uint16_t secy)
{
    const QhcaGidEntry *entry =
        find(card, address_key(gid, mac, vlan_id, secy));

    if (entry) {
        return entry;
    }
    entry = find(card, address_key(gid, mac, vlan_id, ANY));
    if (entry) {
        refuse_protection(card, entry, secy);
        return NULL;
    }
    entry = find(card, address_key(gid, mac, ANY, ANY));
    qhca_refuse(card, QHCA_REASON_WRONG_VLAN,
                "packet for %s came on VLAN %u, but GID %u is on VLAN %u "
                "(0 is untagged)",
                qhca_address_text(gid).text, vlan_id, entry->index,
                entry->vlan_id);
    return NULL;
}

const QhcaGidEntry *qhca_gid_steer_group(QhcaCard *card, const uint8_t *group,
                                         uint16_t vlan_id, uint16_t secy)
{
    const QhcaGidEntry *entry = find(card, group_key(group, vlan_id, secy));

    if (!entry) {
        qhca_refuse(card, QHCA_REASON_GROUP_NO_GID,
                    "packet for group %s came %s on VLAN %u, but no GID of "
                    "its IP version has that protection and VLAN",
                    qhca_address_text(group).text,
                    secy == QHCA_NO_SECY ? "in clear" : "protected", vlan_id);
    }
    return entry;
}

bool qhca_gid_is_local(const QhcaCard *card, const uint8_t *gid,
                       const uint8_t *mac)
{
    /* No entry has the zero MAC, which the keys use for "any". */
    return !(mac && qhca_is_zero(mac, QHCA_MAC_BYTES)) &&
           find(card, address_key(gid, mac, ANY, ANY));
}
