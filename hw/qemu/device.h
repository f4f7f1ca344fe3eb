/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The qhca PCI device: QEMU as a host of the card in hw/hca. */
#ifndef HW_QHCA_DEVICE_H
#define HW_QHCA_DEVICE_H

#include "hw/pci/pci_device.h"
#include "net/net.h"
#include "system/runstate.h"

#include "compat.h"
#include "habits.h"
#include "hca.h"
#include "pci_layout.h"
#include "seed.h"

/* An abstract type, and a type for each face. */
#define TYPE_QHCA "qhca-base"
#define TYPE_QHCA_NATIVE "qhca"
#define TYPE_QHCA_MLX5 "qhca-mlx5"
OBJECT_DECLARE_TYPE(QhcaDevice, QhcaDeviceClass, QHCA)

struct QhcaDeviceClass {
    PCIDeviceClass parent_class;

    QhcaFaceKind face;
};

typedef struct QhcaBar {
    MemoryRegion region;
    MemoryRegionOps ops;
    QhcaDevice *device;
    unsigned index;
} QhcaBar;

/* What became of the last frame that the back end could not take at once. */
typedef enum QhcaTxState {
    QHCA_TX_READY,
    QHCA_TX_QUEUED, /* the net layer holds it */
    QHCA_TX_PURGED, /* the net layer gave it up when the VM stopped */
    QHCA_TX_SENT,   /* it has left, and the card does not know yet */
} QhcaTxState;

typedef struct QhcaNet {
    NICConf conf;
    NICState *nic;
    Notifier link_watch;
    Notifier wakeup;
    GByteArray *blocked_frame;
    QhcaTxState tx_state;
    bool rx_held; /* a frame came while the card was busy or asleep */
    bool link_up; /* as the card was last told */
} QhcaNet;

/* See batching.c. A period is one hold, or one sample without a hold. */
typedef struct QhcaBatching {
    uint16_t hold_us;   /* the length of a hold; 0: never hold */
    QEMUTimer *timer;   /* ends the hold */
    uint32_t holds;     /* in a row, with the present one; 0 in a sample */
    uint32_t doorbells; /* send doorbells in this period */
    int64_t since_ns;   /* the start of this period */
    uint32_t sample_doorbells; /* the length of a sample */
    int64_t gap_ns;            /* between two doorbells, in the last sample */
    int64_t gain_ns;           /* the time that these holds have saved */
    uint32_t qpn;              /* of the last doorbell */
} QhcaBatching;

/* See polling.c. */
typedef struct QhcaPolling {
    uint16_t wait_us;     /* for a frame; 0: vCPUs never poll */
    struct QhcaShm *link; /* NULL on any other back end */
    bool staying;         /* a vCPU is serving the card, or about to */
    QhcaHabits habits;
} QhcaPolling;

typedef struct QhcaRamRange {
    uint64_t addr;
    MemoryRegionCache cache;
} QhcaRamRange;

/* See ram.c. */
typedef struct QhcaRam {
    MemoryListener listener;
    GArray *ranges; /* of QhcaRamRange */
} QhcaRam;

struct QhcaDevice {
    PCIDevice parent_obj;

    QhcaConfig config;
    QhcaCard *card;
    QhcaPciLayout layout;
    QhcaBar bars[QHCA_PCI_NUM_BARS];
    QhcaRam ram;
    bool dma_wrote_last;
    QhcaNet net;
    QhcaSeedSource seed;
    QhcaBatching batching;
    QhcaPolling polling;

    QEMUBH *bh;
    QEMUTimer *timer;
    int64_t deadline_ns; /* the card's; the timer may be set for earlier */
    VMChangeStateEntry *vm_state;
    OnOffAuto keep_macsec_keys;

    char *waiting_faults; /* a fault list, to add when the VM runs */
    uint32_t inspect_offset;

    bool busy;        /* between qhca_host_enter() and qhca_host_leave() */
    bool run_due;     /* qhca_host_run() has work */
    bool runs_itself; /* our caller sees to run_due: no bottom half is needed */
    bool reset_held;  /* a reset came while busy */
    bool unplugged;   /* no DMA or interrupt, though the card may still run */
    uint64_t held_vectors; /* a bit for each interrupt to raise */
};

/* host.c */
bool qhca_host_realize(QhcaDevice *s, Error **errp);
void qhca_host_unrealize(QhcaDevice *s);
void qhca_host_reset(QhcaDevice *s);
/* Does a bounded piece of the card's work. The caller holds the guard. */
void qhca_host_run(QhcaDevice *s);
/* Until the card's deadline. */
int64_t qhca_host_time_left(QhcaDevice *s);
/* Returns whether it has passed. If so, qhca_host_run() is called soon. */
bool qhca_host_check_deadline(QhcaDevice *s);
/* Has qhca_host_run() called soon. */
void qhca_host_run_soon(QhcaDevice *s);

/*
 * Call these before and after each call that lets the card act, so that nothing
 * re-enters it. Interrupts and received frames that arise in between are held,
 * and the bottom half delivers them.
 */
void qhca_host_enter(QhcaDevice *s);
void qhca_host_leave(QhcaDevice *s);
/*
 * Like qhca_host_leave(), but raises the held interrupts at once. An MSI-X
 * message is a write to an address of the guest's choice, so the device may
 * have been reset or unplugged on return.
 */
void qhca_host_leave_and_interrupt(QhcaDevice *s);

/* batching.c */
void qhca_batching_realize(QhcaDevice *s);
void qhca_batching_unrealize(QhcaDevice *s);
void qhca_batching_before_doorbell(QhcaDevice *s);
void qhca_batching_after_doorbell(QhcaDevice *s);

/* polling.c */
void qhca_polling_realize(QhcaDevice *s);
void qhca_polling_unrealize(QhcaDevice *s);
/* Whether polling.c has this thread's send doorbells, or else batching.c. */
bool qhca_polling_applies(const QhcaDevice *s);
bool qhca_polling_watches_deadline(const QhcaDevice *s);
void qhca_polling_after_doorbell(QhcaDevice *s);

/* dma.c. In this header, functions that take @host are QhcaHostOps. */
const char *qhca_host_dma_obstacle(void *host);
bool qhca_host_dma_read(void *host, uint64_t addr, void *data, size_t length);
const void *qhca_host_dma_view(void *host, uint64_t addr, size_t length);
bool qhca_host_dma_write(void *host, uint64_t addr, const void *data,
                         size_t length);

/* ram.c */
void qhca_ram_realize(QhcaRam *ram);
void qhca_ram_unrealize(QhcaRam *ram);
/* NULL unless one range has all these bytes. It lasts until the map changes. */
QhcaRamRange *qhca_ram_find(const QhcaRam *ram, uint64_t addr, size_t length);

/* net.c */
void qhca_net_realize(QhcaDevice *s);
void qhca_net_unrealize(QhcaDevice *s);
bool qhca_net_send(void *host, const uint8_t *frame, size_t length);
bool qhca_net_capturing(void *host);
void qhca_net_capture(void *host, const uint8_t *frame, size_t length);
void qhca_net_set_mac(void *host, const uint8_t mac[6]);
/*
 * Tells the card whether the link is up, and when it may send again. The caller
 * has called qhca_host_enter().
 */
void qhca_net_update(QhcaDevice *s);
void qhca_net_release_frames(QhcaDevice *s);

/* migration.c */
extern const VMStateDescription qhca_vmstate;

/* monitor.c */
void qhca_monitor_class_init(ObjectClass *oc);
/* Adds the waiting faults. The caller has called qhca_host_enter(). */
void qhca_monitor_start_faults(QhcaDevice *s);

/* props.c */
void qhca_props_class_init(DeviceClass *dc);

/* trace.c */
bool qhca_host_tracing(void *host, QhcaTraceKind kind);
void qhca_host_trace(void *host, QhcaTraceKind kind, const char *text);

static inline const char *qhca_device_name(QhcaDevice *s)
{
    const char *id = s->parent_obj.qdev.id;

    return id ? id : object_get_typename(OBJECT(s));
}

#endif
