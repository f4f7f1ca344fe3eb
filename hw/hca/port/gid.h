/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The GID table. An entry is a whole path: address, MAC, VLAN and SecY. */
#ifndef QHCA_HCA_PORT_GID_H
#define QHCA_HCA_PORT_GID_H

#include "wire/path.h"

#define QHCA_RECENT_GID_ANSWERS 6

/* A question to the table: GID, MAC, VLAN and SecY, as gid.c packs them. */
typedef struct QhcaGidKey {
    uint64_t words[4];
} QhcaGidKey;

typedef struct QhcaGidAnswer {
    QhcaGidKey key;
    const QhcaGidEntry *entry; /* or NULL */
} QhcaGidAnswer;

typedef struct QhcaGidTable {
    QhcaGidEntry *entries; /* config.max_gids of them */
    uint64_t last_serial;
    /* The rest is derived. */
    GHashTable *lookup;
    QhcaGidAnswer recent[QHCA_RECENT_GID_ANSWERS];
    uint64_t answers; /* put into recent since lookup last changed */
} QhcaGidTable;

void qhca_gids_init(QhcaCard *card);
void qhca_gids_free(QhcaCard *card);
void qhca_gids_clear(QhcaCard *card);
/* Call after any change to the entries. */
void qhca_gids_reindex(QhcaCard *card);

/* The caller has checked the index. The entry's serial is chosen here. */
void qhca_gid_set(QhcaCard *card, unsigned index, const QhcaGidEntry *entry);
void qhca_gid_clear(QhcaCard *card, unsigned index);
void qhca_gids_orphan(QhcaCard *card, uint16_t secy);
/*
 * Makes the entries of an address need MACsec from the flow tables, until they
 * are set anew. If one does already, the others stay its plain twins.
 */
void qhca_gids_protect(QhcaCard *card, const uint8_t *gid);
/* The lowest entry that has this address and VLAN under MACsec, or NULL. */
const QhcaGidEntry *qhca_gid_find_protected(const QhcaCard *card,
                                            const uint8_t *gid,
                                            uint16_t vlan_id);
/* Whether it is under MACsec on any VLAN. */
bool qhca_gid_has_protected(const QhcaCard *card, const uint8_t *gid);

static inline QhcaGidBinding qhca_gid_binding(const QhcaGidEntry *entry)
{
    return (QhcaGidBinding){ .serial = entry->serial, .index = entry->index };
}

/* These four refuse, and give NULL, unless the entry can carry packets now. */

/* The entry that a user of @index gets: its twin under MACsec, if any. */
const QhcaGidEntry *qhca_gid_choose(QhcaCard *card, unsigned index,
                                    QhcaReason *reason);
const QhcaGidEntry *qhca_gid_resolve(QhcaCard *card, QhcaGidBinding binding,
                                     QhcaReason *reason);
/* The entry for a packet to an address of qhca_gid_is_local(). */
const QhcaGidEntry *qhca_gid_steer(QhcaCard *card, const uint8_t *gid,
                                   const uint8_t *mac, uint16_t vlan_id,
                                   uint16_t secy);
/* The lowest entry of the group's IP version on that VLAN and SecY. */
const QhcaGidEntry *qhca_gid_steer_group(QhcaCard *card, const uint8_t *group,
                                         uint16_t vlan_id, uint16_t secy);

/* Here and in qhca_gid_steer(), a NULL @mac stands for any. */
bool qhca_gid_is_local(const QhcaCard *card, const uint8_t *gid,
                       const uint8_t *mac);

#endif
