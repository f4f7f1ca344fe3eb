/* SPDX-License-Identifier: GPL-2.0-or-later */
/* AES-GCM, from one of two libraries. */
#include "wire/gcm.h"

#include <gcrypt.h>
#if __has_include(<intel-ipsec-mb.h>)
#include <intel-ipsec-mb.h>
#define QHCA_HAVE_IPSEC_MB
#endif

#define AES_128_KEY_BYTES 16

struct QhcaGcm {
    gcry_cipher_hd_t portable; /* NULL if the rest is in use */
#ifdef QHCA_HAVE_IPSEC_MB
    aes_gcm_enc_dec_t encrypt;
    aes_gcm_enc_dec_t decrypt;
    struct gcm_key_data *keys; /* within room, at its alignment */
    uint8_t room[];
#endif
};

QhcaGcm *qhca_gcm_new_portable(const uint8_t *key, size_t length,
                               const char **cause)
{
    QhcaGcm *gcm = g_new0(QhcaGcm, 1);
    gcry_error_t error = gcry_cipher_open(
        &gcm->portable,
        length == AES_128_KEY_BYTES ? GCRY_CIPHER_AES128 : GCRY_CIPHER_AES256,
        GCRY_CIPHER_MODE_GCM, 0);

    if (!error) {
        error = gcry_cipher_setkey(gcm->portable, key, length);
    }
    if (error) {
        *cause = gcry_strerror(error);
        g_clear_pointer(&gcm, qhca_gcm_free);
    }
    return gcm;
}

static gcry_error_t start_portable(QhcaGcm *gcm, const QhcaGcmText *text,
                                   const uint8_t *bytes)
{
    gcry_error_t error =
        gcry_cipher_setiv(gcm->portable, text->nonce, sizeof(text->nonce));

    return error ? error :
                   gcry_cipher_authenticate(gcm->portable, bytes,
                                            text->clear_bytes);
}

static const char *seal_portable(QhcaGcm *gcm, const QhcaGcmText *text,
                                 uint8_t *bytes)
{
    uint8_t *secret = bytes + text->clear_bytes;
    gcry_error_t error = start_portable(gcm, text, bytes);

    if (!error && text->secret_bytes) {
        error = gcry_cipher_encrypt(gcm->portable, secret, text->secret_bytes,
                                    NULL, 0);
    }
    if (!error) {
        error = gcry_cipher_gettag(gcm->portable, secret + text->secret_bytes,
                                   QHCA_GCM_TAG_BYTES);
    }
    return error ? gcry_strerror(error) : NULL;
}

static bool open_portable(QhcaGcm *gcm, const QhcaGcmText *text,
                          const uint8_t *bytes, uint8_t *secret)
{
    const uint8_t *encrypted = bytes + text->clear_bytes;
    gcry_error_t error = start_portable(gcm, text, bytes);

    if (!error && text->secret_bytes) {
        error = gcry_cipher_decrypt(gcm->portable, secret, text->secret_bytes,
                                    encrypted, text->secret_bytes);
    }
    return !error &&
           !gcry_cipher_checktag(gcm->portable, encrypted + text->secret_bytes,
                                 QHCA_GCM_TAG_BYTES);
}

#ifdef QHCA_HAVE_IPSEC_MB

#define KEYS_ALIGNMENT 64

/* Only its table of functions for this CPU is used, which never changes. */
static void *find_functions(void *unused)
{
    IMB_MGR *manager = alloc_mb_mgr(0);

    if (manager && (manager->features & IMB_CPUFLAGS_SSE) == IMB_CPUFLAGS_SSE) {
        init_mb_mgr_auto(manager, NULL);
        if (!imb_get_errno(manager)) {
            return manager;
        }
    }
    g_clear_pointer(&manager, free_mb_mgr);
    return NULL;
}

QhcaGcm *qhca_gcm_new(const uint8_t *key, size_t length, const char **cause)
{
    static GOnce once = G_ONCE_INIT;
    const IMB_MGR *manager = g_once(&once, find_functions, NULL);
    QhcaGcm *gcm;

    if (!manager) {
        return qhca_gcm_new_portable(key, length, cause);
    }
    gcm = g_malloc0(sizeof(*gcm) + KEYS_ALIGNMENT + sizeof(*gcm->keys));
    gcm->keys = (void *)(gcm->room + -(uintptr_t)gcm->room % KEYS_ALIGNMENT);
    if (length == AES_128_KEY_BYTES) {
        manager->gcm128_pre(key, gcm->keys);
        gcm->encrypt = manager->gcm128_enc;
        gcm->decrypt = manager->gcm128_dec;
    } else {
        manager->gcm256_pre(key, gcm->keys);
        gcm->encrypt = manager->gcm256_enc;
        gcm->decrypt = manager->gcm256_dec;
    }
    return gcm;
}

static void wipe(QhcaGcm *gcm)
{
    if (gcm->keys) {
        explicit_bzero(gcm->keys, sizeof(*gcm->keys));
    }
}

const char *qhca_gcm_seal(QhcaGcm *gcm, const QhcaGcmText *text, uint8_t *bytes)
{
    uint8_t *secret = bytes + text->clear_bytes;
    struct gcm_context_data context;

    if (gcm->portable) {
        return seal_portable(gcm, text, bytes);
    }
    gcm->encrypt(gcm->keys, &context, secret, secret, text->secret_bytes,
                 text->nonce, bytes, text->clear_bytes,
                 secret + text->secret_bytes, QHCA_GCM_TAG_BYTES);
    return NULL;
}

bool qhca_gcm_open(QhcaGcm *gcm, const QhcaGcmText *text, const uint8_t *bytes,
                   uint8_t *secret)
{
    const uint8_t *encrypted = bytes + text->clear_bytes;
    struct gcm_context_data context;
    uint8_t tag[QHCA_GCM_TAG_BYTES];
    volatile uint8_t difference = 0;

    if (gcm->portable) {
        return open_portable(gcm, text, bytes, secret);
    }
    gcm->decrypt(gcm->keys, &context, secret, encrypted, text->secret_bytes,
                 text->nonce, bytes, text->clear_bytes, tag, sizeof(tag));
    /* The time that this takes must not tell how much of the tag is right. */
    for (size_t i = 0; i < sizeof(tag); i++) {
        difference |= tag[i] ^ encrypted[text->secret_bytes + i];
    }
    return !difference;
}

#else

QhcaGcm *qhca_gcm_new(const uint8_t *key, size_t length, const char **cause)
{
    return qhca_gcm_new_portable(key, length, cause);
}

static void wipe(QhcaGcm *gcm)
{
}

const char *qhca_gcm_seal(QhcaGcm *gcm, const QhcaGcmText *text, uint8_t *bytes)
{
    return seal_portable(gcm, text, bytes);
}

bool qhca_gcm_open(QhcaGcm *gcm, const QhcaGcmText *text, const uint8_t *bytes,
                   uint8_t *secret)
{
    return open_portable(gcm, text, bytes, secret);
}

#endif

void qhca_gcm_free(QhcaGcm *gcm)
{
    if (gcm) {
        gcry_cipher_close(gcm->portable); /* which wipes its copy of the key */
        wipe(gcm);
        g_free(gcm);
    }
}
