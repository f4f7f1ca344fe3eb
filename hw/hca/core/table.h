/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tables of numbered objects. */
#ifndef QHCA_HCA_CORE_TABLE_H
#define QHCA_HCA_CORE_TABLE_H

#include "core/base.h"
#include "core/price.h"

typedef struct QhcaContext QhcaContext;

typedef enum qhca_object_kind QhcaKind;
/* The native interface counts contexts by their UARs, of which each has one. */
#define QHCA_OBJECT_CONTEXT QHCA_OBJECT_UAR

/* The first member of every object. */
typedef struct QhcaObject {
    uint32_t number;
    uint32_t users;       /* objects that depend on it */
    uint32_t price;       /* charged to its context */
    QhcaContext *context; /* its owner; NULL for contexts and XRC domains */
} QhcaObject;

typedef struct QhcaRecentObject {
    uint32_t number;
    QhcaObject *object;
} QhcaRecentObject;

typedef struct QhcaTable {
    GHashTable *objects;      /* by number */
    QhcaRecentObject *recent; /* a few of them, found again without hashing */
    GSequence *numbers;       /* sorted, to find the nth without a walk */
    uint32_t next_index;      /* what the next number is made from */
} QhcaTable;

typedef struct QhcaPd {
    QhcaObject object;
} QhcaPd;

typedef struct QhcaXrcd {
    QhcaObject object;
    /* NULL, unless the face gives the domain's target QPs their own context. */
    QhcaContext *targets;
} QhcaXrcd;

/* Orders numbers that were made pointers, for GLib's containers. */
int qhca_compare_numbers(const void *a, const void *b, void *unused);

void qhca_tables_init(QhcaCard *card);
/* The tables must be empty. */
void qhca_tables_free(QhcaCard *card);

const char *qhca_kind_name(const QhcaCard *card, QhcaKind kind);
/* The most objects of this kind that can exist. QP 1 is not counted. */
uint32_t qhca_table_limit(const QhcaCard *card, QhcaKind kind);
uint32_t qhca_table_count(const QhcaCard *card, QhcaKind kind);
void *qhca_table_find(const QhcaCard *card, QhcaKind kind, uint32_t number);
/* The object with the lowest number, in a table that is not empty. */
void *qhca_table_first(const QhcaCard *card, QhcaKind kind);
/* Its objects in the order of their numbers. */
GPtrArray *qhca_table_list(const QhcaCard *card, QhcaKind kind);
/* A part of that list, in a time that hardly grows with the table. */
GPtrArray *qhca_table_slice(const QhcaCard *card, QhcaKind kind, uint32_t first,
                            uint32_t max_count);

/*
 * Finds an object or refuses. One that is to be a part of another gives that
 * one's @context: see parts_share_context in QhcaFace.
 */
void *qhca_table_get(QhcaCard *card, QhcaKind kind, uint32_t number,
                     const QhcaContext *context, QhcaReason *reason);
/* The same, and counts one more user of the object. */
void *qhca_table_use(QhcaCard *card, QhcaKind kind, uint32_t number,
                     const QhcaContext *context, QhcaReason *reason);

static inline void qhca_start_using(void *object)
{
    if (object) {
        ((QhcaObject *)object)->users++;
    }
}

static inline void qhca_stop_using(void *object)
{
    if (object) {
        ((QhcaObject *)object)->users--;
    }
}

/* Refuses if the table is at its limit. */
QhcaReason qhca_table_check_room(QhcaCard *card, QhcaKind kind);

#define QHCA_ANY_NUMBER UINT32_MAX
/* Whether an object that is no context may get @number for QHCA_ANY_NUMBER. */
bool qhca_number_can_be_drawn(const QhcaCard *card, uint32_t number);

/*
 * Makes a zeroed object of @size bytes, and @extra bytes after it that are
 * charged beside its price. A given @number must be free.
 */
void *qhca_object_new(QhcaCard *card, QhcaKind kind, QhcaContext *context,
                      uint32_t number, size_t size, size_t extra,
                      QhcaReason *reason);
/*
 * Makes @context the object's owner, and changes the card memory that the
 * object holds beside its price, as qhca_memory_exchange() does.
 */
QhcaReason qhca_object_move(QhcaCard *card, QhcaObject *object,
                            QhcaContext *context, uint64_t old_bytes,
                            uint64_t new_bytes, bool may_use_reserve);
/* Frees an object that holds nothing any more: see qhca_object_destroy(). */
void qhca_object_free(QhcaCard *card, QhcaKind kind, void *object);

#endif
