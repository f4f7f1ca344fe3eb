/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The properties of a card. Part of the public interface, through hca.h. */
#ifndef QHCA_HCA_CONFIG_H
#define QHCA_HCA_CONFIG_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "qhca/caps.h"

/* X(field, property, default, minimum, maximum, description) */
#define QHCA_CONFIG_NUMBERS(X)                                                \
    X(max_uars, "max-uars", 1024, 1, 16384,                                   \
      "Doorbell pages, one for each context")                                 \
    X(max_pds, "max-pds", 65536, 1, 1 << 20, "Protection domains")            \
    X(max_xrcds, "max-xrcds", 65536, 1, 1 << 20, "XRC domains")               \
    X(max_qps, "max-qps", 131072, 1, 1 << 20, "Queue pairs")                  \
    X(max_cqs, "max-cqs", 131072, 1, 1 << 20, "Completion queues")            \
    X(max_srqs, "max-srqs", 65536, 1, 1 << 20, "Shared receive queues")       \
    X(max_mrs, "max-mrs", 524288, 1, 1 << 22, "Memory regions")               \
    X(max_mws, "max-mws", 262144, 1, 1 << 22, "Memory windows")               \
    X(max_ahs, "max-ahs", 262144, 1, 1 << 22, "Address handles")              \
    X(max_wrs, "max-wrs", 32768, 1, 32768,                                    \
      "Work requests in a queue; a power of two")                             \
    X(max_cqes, "max-cqes", 1 << 22, 1, 1 << 22,                              \
      "Entries of a CQ; a power of two")                                      \
    X(max_sges, "max-sges", QHCA_MAX_SGE, 2, QHCA_MAX_SGE,                    \
      "Scatter/gather entries of a work request")                             \
    X(max_inline, "max-inline", QHCA_MAX_INLINE, 0, QHCA_MAX_INLINE,          \
      "Inline bytes of a work request")                                       \
    X(max_rd_atomic, "max-rd-atomic", QHCA_MAX_RD_ATOMIC, 1,                  \
      QHCA_MAX_RD_ATOMIC, "READs and atomics in flight on a QP")              \
    X(max_message_size, "max-message-size", 1U << 31, 4096, 1U << 31,         \
      "Bytes of a message")                                                   \
    X(max_list_pages, "max-list-pages", 1 << 24, 1, 1 << 24,                  \
      "Pages of a region or ring")                                            \
    X(max_fast_reg_pages, "max-fast-reg-pages", 4096, 1, 65536,               \
      "Pages of a fast registration")                                         \
    X(max_gids, "max-gids", 128, 1, 1024, "GID entries")                      \
    X(max_mcast_groups, "max-mcast-groups", 8192, 1, 65536,                   \
      "Multicast groups")                                                     \
    X(max_mcast_qps, "max-mcast-qps", 64, 1, 256, "QPs in a multicast group") \
    X(max_secys, "max-secys", 16, 1, 256, "MACsec SecYs")                     \
    X(max_rx_scs, "max-rx-scs", 64, 1, 1024, "Receive channels of a SecY")    \
    X(dm_kib, "dm-kib", 1024, 64, 65536,                                      \
      "Device memory, in KiB; a power of two")                                \
    X(context_memory_mib, "context-memory-mib", 256, 1, 65536,                \
      "Card memory that one user context may take, in MiB")                   \
    X(memory_mib, "memory-mib", 1024, 1, 65536, "Card memory in all, in MiB") \
    X(min_ack_timeout_ms, "min-ack-timeout-ms", 500, 0, 60000,                \
      "Floor of the time that each retry waits for an acknowledgement")

#define QHCA_PPM 1000000

/* What the guest sees of the card. */
typedef enum QhcaFaceKind {
    QHCA_FACE_NATIVE,
    QHCA_FACE_MLX5, /* a ConnectX, for the mlx5 drivers of Linux */
} QhcaFaceKind;

typedef struct QhcaConfig {
    uint8_t mac[6];
    uint64_t features; /* enum qhca_feature */
#define QHCA_CONFIG_FIELD(field, property, value, min, max, text) \
    uint32_t field;
    QHCA_CONFIG_NUMBERS(QHCA_CONFIG_FIELD)
#undef QHCA_CONFIG_FIELD
    /* Of the RoCE frames that the card sends, in parts per million. */
    uint32_t loss_ppm;
    uint32_t duplicate_ppm;
    uint32_t reorder_ppm;
    /* A plain GID stays usable beside a protected one of the same address. */
    bool gid_twins;
    QhcaFaceKind face;
} QhcaConfig;

#define QHCA_ERROR (qhca_error_quark())
GQuark qhca_error_quark(void);

typedef enum QhcaErrorCode {
    QHCA_ERROR_INVALID,
} QhcaErrorCode;

void qhca_config_init(QhcaConfig *config);
/* The error names the property at fault. */
bool qhca_config_check(const QhcaConfig *config, GError **error);

#endif
