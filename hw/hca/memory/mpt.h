/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The memory protection table: regions and windows. */
#ifndef QHCA_HCA_MEMORY_MPT_H
#define QHCA_HCA_MEMORY_MPT_H

#include "memory/dm.h"
#include "memory/odp.h"
#include "memory/pages.h"

/* Kinds beside enum qhca_mr_kind. */
#define QHCA_MPT_CHANGEABLE 0x80 /* by CHANGE_KEY: see memory/change.c */
#define QHCA_MPT_WINDOW_1 0x81
#define QHCA_MPT_WINDOW_2 0x82
/* These two are changeable too, and made of other keys: see indirect.h. */
#define QHCA_MPT_KEY_LIST 0x83
#define QHCA_MPT_KEY_DIRECTORY 0x84

#define QHCA_ACCESS_FLUSH \
    (QHCA_ACCESS_FLUSH_GLOBAL | QHCA_ACCESS_FLUSH_PERSISTENT)
#define QHCA_ACCESS_REMOTE_CHANGE \
    (QHCA_ACCESS_REMOTE_WRITE | QHCA_ACCESS_REMOTE_ATOMIC)
#define QHCA_ACCESS_REMOTE \
    (QHCA_ACCESS_REMOTE_CHANGE | QHCA_ACCESS_REMOTE_READ | QHCA_ACCESS_FLUSH)

#define QHCA_WINDOW_RIGHTS (QHCA_ACCESS_REMOTE_CHANGE | QHCA_ACCESS_REMOTE_READ)

typedef struct QhcaMpt QhcaMpt;
typedef struct QhcaKeyEntry QhcaKeyEntry;

/*
 * Leads to an address of another key, without pinning that. A driver reuses
 * changeable keys, so the link ends when the other's generation moves on.
 */
typedef struct QhcaKeyLink {
    uint64_t addr;
    uint32_t key;
    uint32_t generation;
} QhcaKeyLink;

struct QhcaMpt {
    QhcaObject object; /* its users are the windows that pin it */
    QhcaPd *pd;
    uint64_t iova;
    uint64_t length; /* a physical region has iova 0 and UINT64_MAX here */
    uint32_t access;
    uint8_t kind;
    uint8_t tag; /* the low byte of its key */
    bool valid;
    /* These three are of a changeable region. */
    bool peer_may_invalidate;
    uint32_t max_pages;  /* or entries, of an indirect one */
    uint32_t generation; /* counts the changes of its fields */
    union {
        QhcaPages pages; /* of a fast region, count is the room */
        QhcaOdp odp;
        struct {
            QhcaDm *block;
            uint32_t offset;
        } dm;
        struct {
            QhcaKeyEntry *entries;
            uint32_t count;
            uint8_t shift; /* of a directory's slots */
        } indirect;
        /* While valid, it pins a region, or links to a changeable one. */
        struct {
            QhcaMpt *region;
            uint64_t offset; /* from that region's start */
            QhcaKeyLink link;
            uint32_t qpn; /* of type 2 */
        } window;
    };
};

static inline uint32_t qhca_mpt_key(const QhcaMpt *mpt)
{
    return mpt->object.number << QHCA_KEY_TAG_BITS | mpt->tag;
}

static inline bool qhca_mpt_is_window(const QhcaMpt *mpt)
{
    return mpt->kind == QHCA_MPT_WINDOW_1 || mpt->kind == QHCA_MPT_WINDOW_2;
}

static inline bool qhca_kind_is_indirect(unsigned kind)
{
    return kind == QHCA_MPT_KEY_LIST || kind == QHCA_MPT_KEY_DIRECTORY;
}

static inline bool qhca_kind_is_changeable(unsigned kind)
{
    return kind == QHCA_MPT_CHANGEABLE || qhca_kind_is_indirect(kind);
}

static inline QhcaKeyLink qhca_link_to(const QhcaMpt *mpt, uint64_t addr)
{
    return (QhcaKeyLink){ addr, qhca_mpt_key(mpt), mpt->generation };
}

/* The card memory that a changeable region's pages or entries take. */
static inline uint64_t qhca_mpt_list_bytes(const QhcaMpt *mpt)
{
    return qhca_kind_is_indirect(mpt->kind) ?
               (uint64_t)mpt->indirect.count * QHCA_PRICE_KEY_ENTRY :
               mpt->pages.count * sizeof(uint64_t);
}

static inline const char *qhca_mpt_name(const QhcaMpt *mpt)
{
    return qhca_mpt_is_window(mpt) ? "MW" : "MR";
}

/* Ignores the key's low byte, so this is no check: see key.h. */
QhcaMpt *qhca_mpt_find(const QhcaCard *card, uint32_t key);

/* An entry with no kind and no backing yet. @table is MR or MW. */
QhcaMpt *qhca_mpt_new(QhcaCard *card, QhcaKind table, QhcaPd *pd,
                      uint32_t number, QhcaReason *reason);
/* Releases the backing that the entry's kind says it has, and its PD. */
void qhca_mpt_release(QhcaCard *card, QhcaMpt *mpt);

/* The most pages or keys that a changeable region of this kind has room for. */
uint32_t qhca_changeable_room(const QhcaCard *card, unsigned kind);

/* All that a region of this kind can have. */
uint32_t qhca_region_rights(unsigned kind);
/* Whether a region of this kind may have these rights together. */
bool qhca_region_access_valid(unsigned kind, uint32_t access);

/* What a region needs, for a window with these rights to be bound to it. */
static inline uint32_t qhca_rights_to_bind(uint32_t access)
{
    return QHCA_ACCESS_MW_BIND |
           (access & QHCA_ACCESS_REMOTE_CHANGE ? QHCA_ACCESS_LOCAL_WRITE : 0);
}

/* Such a region opens all memory to the wire: only the kernel may have it. */
static inline bool qhca_is_global_rkey(unsigned kind, uint32_t access)
{
    return kind == QHCA_MR_PHYSICAL && (access & QHCA_ACCESS_REMOTE);
}

/* Makes a window, or a fast or changeable region, invalid. */
void qhca_mpt_invalidate(QhcaMpt *mpt);

#endif
