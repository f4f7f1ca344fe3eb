/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A card with one of everything, caught in the middle of its work. */
#ifndef QHCA_TEST_SCENE_H
#define QHCA_TEST_SCENE_H

#include "fixture.h"
#include "state.h"

/*
 * The peer's QP has had a FETCH_ADD at DRV_PSN on the start of a region of
 * device memory, at address 0, and then the first packet of a SEND.
 */
#define SCENE_DM_WORD UINT64_C(0x1122334455667788)
#define SCENE_ADDED 5

Peer *scene_new(void);

GBytes *state_save(QhcaCard *card);
/* Leaves the card paused. */
bool state_load(QhcaCard *card, GBytes *stream, QhcaLoadMode mode,
                GError **error);
void state_must_load(QhcaCard *card, GBytes *stream, QhcaLoadMode mode);
void replace_card(SimHost *host);
/* Saves the card, and goes on with a new one that has loaded that. */
void state_migrate(SimHost *host, QhcaLoadMode mode);

/*
 * Loads any bytes into a second card, which sees the scene's RAM but cannot
 * change it. If that takes them, it is put to work, and what it saves then must
 * load again. Returns whether it took them.
 */
bool scene_try(Peer *scene, const void *stream, size_t length);

#endif
