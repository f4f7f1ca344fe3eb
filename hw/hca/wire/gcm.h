/* SPDX-License-Identifier: GPL-2.0-or-later */
/* AES-GCM, with MACsec's nonce of 12 bytes and tag of 16. */
#ifndef QHCA_HCA_WIRE_GCM_H
#define QHCA_HCA_WIRE_GCM_H

#include "core/base.h"

#define QHCA_GCM_NONCE_BYTES 12
#define QHCA_GCM_TAG_BYTES 16

typedef struct QhcaGcm QhcaGcm;

/* Three parts that follow each other: clear bytes, secret ones, and the tag. */
typedef struct QhcaGcmText {
    uint8_t nonce[QHCA_GCM_NONCE_BYTES];
    size_t clear_bytes;
    size_t secret_bytes;
} QhcaGcmText;

/*
 * For a key of 16 or 32 bytes. Where the build and the CPU allow, this uses
 * Intel's IPsec library, which is four times as fast as libgcrypt. After NULL,
 * @cause says what is wrong.
 */
QhcaGcm *qhca_gcm_new(const uint8_t *key, size_t length, const char **cause);
/* The same, always with libgcrypt. */
QhcaGcm *qhca_gcm_new_portable(const uint8_t *key, size_t length,
                               const char **cause);
/* Wipes the key too. Takes NULL. */
void qhca_gcm_free(QhcaGcm *gcm);

/* Encrypts in place, and writes the tag. Returns NULL, or what is wrong. */
const char *qhca_gcm_seal(QhcaGcm *gcm, const QhcaGcmText *text,
                          uint8_t *bytes);
/* Decrypts into @secret, and returns whether the tag is right. */
bool qhca_gcm_open(QhcaGcm *gcm, const QhcaGcmText *text, const uint8_t *bytes,
                   uint8_t *secret);

#endif
