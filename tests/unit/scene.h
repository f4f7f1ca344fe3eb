/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A card with one of everything, caught in the middle of its work. */
#ifndef QHCA_TEST_SCENE_H
#define QHCA_TEST_SCENE_H

#include "fixture.h"
#include "memory/mpt.h"
#include "queue/qp.h"
#include "state.h"

/*
 * The peer's QP has had a FETCH_ADD at DRV_PSN on the start of a region of
 * device memory, at address 0, and then the first packet of a SEND.
 */
#define SCENE_DM_WORD UINT64_C(0x1122334455667788)
#define SCENE_ADDED 5

Peer *scene_new(void);
/* A small QP of either face, in RTS, whose peer is station 2. */
DrvQp *scene_qp_new(DrvPd *pd, DrvQpInit init, uint32_t dest_qpn);

/* The first object that has this byte at this offset. */
void *scene_find(const QhcaCard *card, QhcaKind kind, size_t offset,
                 uint8_t value);
#define SCENE_MPT(card, table, which)                                          \
    ((QhcaMpt *)scene_find(card, QHCA_OBJECT_##table, offsetof(QhcaMpt, kind), \
                           which))
#define SCENE_QP(card, which)                                           \
    ((QhcaQp *)scene_find(card, QHCA_OBJECT_QP, offsetof(QhcaQp, type), \
                          QHCA_QP_##which))

GBytes *state_save(QhcaCard *card);
/* Leaves the card paused. */
bool state_load(QhcaCard *card, GBytes *stream, QhcaLoadMode mode,
                GError **error);
void state_must_load(QhcaCard *card, GBytes *stream, QhcaLoadMode mode);
void replace_card(SimHost *host);
/* Saves the card, and goes on with a new one that has loaded that. */
void state_migrate(SimHost *host, QhcaLoadMode mode);
/* The same. The new card must have the same tables, and save the same bytes. */
void state_check_round_trip(SimHost *host);

/* Saving checks nothing, so a card that is tampered with gives a bad stream. */
void state_check_refused(const char *what, SimHost *host,
                         const char *complaint);
#define STATE_REFUSED(host, field, value, complaint)               \
    do {                                                           \
        __auto_type kept = (field);                                \
        (field) = (value);                                         \
        state_check_refused(#field " = " #value, host, complaint); \
        (field) = kept;                                            \
    } while (0)

GBytes *state_read_stored(const char *name);
/*
 * Loads the stored stream, and must save the same: a change of the format needs
 * a new version. QHCA_WRITE_STATE=PATH first stores the card's own stream.
 */
void state_check_format(QhcaCard *card, const char *name);

/*
 * Loads any bytes into a second card, which sees the scene's RAM but cannot
 * change it. If that takes them, it is put to work, and what it saves then must
 * load again. Returns whether it took them.
 */
bool scene_try(Peer *scene, const void *stream, size_t length);
/* The same, with work for the face's own parts in each of a few rounds. */
typedef void SceneProd(Peer *scene, unsigned round);
bool scene_try_with(Peer *scene, const void *stream, size_t length,
                    SceneProd *prod_face);
/* The scene's stream loads only whole. Tries each @stride-th shorter length. */
void scene_check_truncated(Peer *scene, size_t stride, SceneProd *prod_face);

#endif
