/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An mlx5 card with one SA each way. The test is its peer, station 2. */
#ifndef QHCA_TEST_MLX5_MACSEC_FIXTURE_H
#define QHCA_TEST_MLX5_MACSEC_FIXTURE_H

#include "mlx5-fixture.h"
#include "mlx5-macsec.h"

typedef struct Secured {
    Nic *nic;
    SimHost *host;
    Drv *drv;
    Sec sec;
    SecSa tx; /* the PN of each is that of its next frame */
    SecSa rx;
} Secured;

/* How the SAs differ from association(). */
typedef struct Suite {
    uint16_t toggled_flags;
    uint8_t key_length; /* these two: 0 keeps it */
    uint64_t pn;
} Suite;

/* Takes a Suite, or NULL. */
void secured_set_up(Secured *s, const void *suite);
void secured_tear_down(Secured *s, const void *unused);
#define ADD_SECURED(path, suite, test) \
    g_test_add(path, Secured, suite, secured_set_up, test, secured_tear_down)

/* The next frame on the link must be @clear under the transmit SA. */
void secured_expect_sent(Secured *s, const Frame *clear);
void secured_expect_silence(Secured *s);
/* Posts a frame of the MACsec interface, which must complete. */
void secured_post(Secured *s, const Frame *clear);
/* The same, and checks it on the link. */
void secured_check_sends(Secured *s, size_t length);
/* Gives the card @clear under the receive SA, and returns any refusal. */
enum qhca_reason secured_inject(Secured *s, const Frame *clear);
/* The same for a new frame. The kernel must get it unless it is refused. */
enum qhca_reason secured_receive(Secured *s, size_t length);

#endif
