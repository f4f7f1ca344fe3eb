/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the tests of a lying card share. All of it serves both faces. */
#ifndef QHCA_TEST_LIAR_H
#define QHCA_TEST_LIAR_H

#include "mlx5-fixture.h"

#define ENTRY_BYTES 64

/* Runs @test once for each face, with a Pair whose card a is to lie. */
void liar_add_test(const char *path, void (*test)(Pair *p));
/* Another Pair like @model. With the same calls, it has the same numbers. */
Pair *liar_twin_new(const Pair *model);

void liar_add(Pair *p, const char *format, ...) G_GNUC_PRINTF(2, 3);
uint64_t liar_hits(Pair *p);

/* End a completes one WRITE for each letter, which is its id. */
void write_letters(Pair *p, const char *letters);
/* The ids of the completions that its send CQ has now. */
const char *polled_letters(Pair *p);
#define EXPECT_LETTERS(p, wanted) g_assert_cmpstr(polled_letters(p), ==, wanted)

/* These are about the send CQ of end a. */
void liar_arm(Pair *p);
bool liar_poll_event(Pair *p, uint8_t event[ENTRY_BYTES]);
unsigned liar_count_events(Pair *p);
/* The bytes in the slot that is to be polled next, whatever its stamp. */
void liar_peek_cqe(Pair *p, uint8_t cqe[ENTRY_BYTES]);
void liar_resize_cq(Pair *p, unsigned log_entries);
void liar_destroy_cq(Pair *p);
void liar_destroy_qp(Pair *p);

#endif
