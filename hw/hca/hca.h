/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The card, as its host sees it.
 *
 * It has no globals, threads or clock: the same seed and inputs give the same
 * outputs. No host operation may call back into the same card; the host holds
 * received frames and interrupts until the card returns.
 */
#ifndef QHCA_HCA_H
#define QHCA_HCA_H

#include "config.h"

#define QHCA_SEED_BYTES 32
#define QHCA_NO_DEADLINE INT64_MAX

typedef struct QhcaCard QhcaCard;

typedef enum QhcaTraceKind {
    QHCA_TRACE_COMMAND,
    QHCA_TRACE_DOORBELL,
    QHCA_TRACE_WQE,
    QHCA_TRACE_PACKET_TX,
    QHCA_TRACE_PACKET_RX,
    QHCA_TRACE_COMPLETION,
    QHCA_TRACE_EVENT,
    QHCA_TRACE_REFUSAL,
} QhcaTraceKind;

typedef struct QhcaHostOps {
    /* RAM only. Other CPUs see the calls in the order that they are made. */
    bool (*dma_read)(void *host, uint64_t addr, void *data, size_t length);
    bool (*dma_write)(void *host, uint64_t addr, const void *data,
                      size_t length);
    void (*interrupt)(void *host, unsigned vector);
    /*
     * Always takes the frame. After false, the card sends no more until
     * qhca_link_writable().
     */
    bool (*send_frame)(void *host, const uint8_t *frame, size_t length);
    /* Call qhca_run() soon. */
    void (*schedule)(void *host);
    int64_t (*now_ns)(void *host);
    /* Call qhca_run() at this time. Replaces the earlier deadline. */
    void (*set_timer)(void *host, int64_t deadline_ns);
    /* Asked at creation and at each reset. */
    void (*get_seed)(void *host, uint8_t seed[QHCA_SEED_BYTES]);
    /* The rest may be NULL. */
    void (*mac_changed)(void *host, const uint8_t mac[6]);
    bool (*tracing)(void *host, QhcaTraceKind kind);
    void (*trace)(void *host, QhcaTraceKind kind, const char *text);
    /* A packet that loops back reaches no link; this shows it as a frame. */
    bool (*capturing)(void *host);
    void (*capture)(void *host, const uint8_t *frame, size_t length);
    /* Why DMA to an address has just failed, as in "bus mastering is off". */
    const char *(*dma_obstacle)(void *host);
    /*
     * Where these bytes of RAM can be read until the card returns. After NULL,
     * the card uses dma_read(). Loopback passes such bytes to dma_write(),
     * whose source and target can then overlap.
     */
    const void *(*dma_view)(void *host, uint64_t addr, size_t length);
    /* The guest runs on before its write to a BAR has reached the card. */
    bool posts_writes;
} QhcaHostOps;

/* The card starts running, with its link up. @ops must outlive it. */
QhcaCard *qhca_new(const QhcaConfig *config, const QhcaHostOps *ops, void *host,
                   GError **error);
void qhca_free(QhcaCard *card);
void qhca_reset(QhcaCard *card);

/* Any offset, size and value is safe. @bar is as in pci_layout.h. */
uint64_t qhca_bar_size(const QhcaCard *card, unsigned bar); /* 0: absent */
uint64_t qhca_bar_read(QhcaCard *card, unsigned bar, uint64_t offset,
                       unsigned size);
void qhca_bar_write(QhcaCard *card, unsigned bar, uint64_t offset,
                    uint64_t value, unsigned size);

/* Does a bounded amount of the work that is due. */
void qhca_run(QhcaCard *card);

/*
 * Takes or drops one frame. Answers wait for qhca_run(), so that a burst of
 * frames gets one acknowledgement.
 */
void qhca_receive(QhcaCard *card, const uint8_t *frame, size_t length);
void qhca_link_writable(QhcaCard *card);
void qhca_set_link(QhcaCard *card, bool up);

/* While this is on, a send doorbell leaves all of its work to qhca_run(). */
void qhca_set_batching(QhcaCard *card, bool batching);

/* What a host can see of the guest's habits, to guess when it waits. */
typedef struct QhcaActivity {
    /* So far: completions, and WRITEs that have arrived. */
    uint64_t deliveries;
    /* The rest is about the last send doorbell that a QP has taken. */
    uint64_t deliveries_at_doorbell;
    uint32_t qpn;
    bool was_busy;    /* earlier sends of that QP were not complete then */
    bool has_backlog; /* some of its sends have not left by now */
    /* About how many of its sends no completion has covered by now. */
    uint32_t outstanding;
} QhcaActivity;

QhcaActivity qhca_activity(const QhcaCard *card);

/* A paused card makes no DMA, raises no interrupt, and drops frames. */
void qhca_set_paused(QhcaCard *card, bool paused);

/* @reason is an enum qhca_reason, @counter an enum qhca_counter. */
uint64_t qhca_reason_count(const QhcaCard *card, unsigned reason);
uint64_t qhca_counter_value(const QhcaCard *card, unsigned counter);

#endif
