/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The shared-memory link. Callers hold the big lock. */
#ifndef HW_QHCA_SHM_LINK_H
#define HW_QHCA_SHM_LINK_H

#include "net/net.h"
#include "qemu/thread.h"

#include "compat.h"
#include "shm_switch.h"

#define TYPE_QHCA_SHM "qhca-shm"
OBJECT_DECLARE_SIMPLE_TYPE(QhcaShm, QHCA_SHM)

/* Does a bounded piece of work, and returns whether there may be more. */
typedef bool QhcaShmStep(void *opaque);

/* See shm_thread.c and shm_watch.c. */
typedef struct QhcaShmThread {
    QemuThread thread;
    int alarm;              /* a timerfd that wakes it */
    bool listening;         /* the VM is not stopped */
    unsigned watchers;      /* threads that are reading the rings */
    bool leased;            /* see qhca_shm_lease() */
    bool was_woken;         /* since the last qhca_shm_deliver() */
    bool pausing;           /* after a turn, until the alarm */
    int64_t used_ns;        /* of its turn, since it last had a pause */
    int64_t vcpu_left_ns;   /* when a vCPU last ended a turn */
    int64_t vcpu_credit_ns; /* what it left of that turn */
    unsigned host_cpus;
    int64_t load_ns; /* time with work, less time without */
    int64_t load_since_ns;
    int64_t moved_ns; /* when it last moved to another host CPU */
    /* Calls qhca_shm_deliver(). A NIC may put in its own, which does more. */
    QhcaShmStep *step;
    void *step_opaque;
    bool may_use_vcpus; /* for those steps, where the host is short of CPUs */
} QhcaShmThread;

struct QhcaShm {
    DeviceState parent_obj;

    char *memory_fd;
    char *socket_fd;
    uint8_t side;
    QhcaShm *joins; /* if set, this device only adds a peer to that link */

    NetClientState *nc; /* NULL once QEMU has shut its network down */
    QhcaShmSwitch sw;
    QhcaShmThread thread;
    Notifier wakeup;
    QEMUTimer *stall_timer;
    bool times_stall; /* no frame has left since the next field */
    int64_t full_since_ns;
    unsigned first_peer; /* to read from, in the next burst */
    bool in_blocked;     /* the net layer holds a frame for the NIC */
    uint64_t bad_records;
    uint8_t frame[QHCA_SHM_MAX_FRAME];
};

/* shm_link.c */

/* NULL if @netdev is NULL, or another kind of back end. */
QhcaShm *qhca_shm_of(NetClientState *netdev);
/* Whether the VM runs, and the NIC takes frames. */
bool qhca_shm_can_deliver(const QhcaShm *s);
/*
 * Gives the NIC a burst of received frames, and lets it send again if there is
 * room now. Returns whether any frame came.
 */
bool qhca_shm_deliver(QhcaShm *s);

/* shm_thread.c */

bool qhca_shm_thread_start(QhcaShm *s, Error **errp);
/* NULL puts the plain step back. */
void qhca_shm_set_step(QhcaShm *s, QhcaShmStep *step, void *opaque,
                       bool may_use_vcpus);
bool qhca_shm_may_use_vcpus(const QhcaShm *s);

/* shm_watch.c */

/* Has the thread look at the link soon. */
void qhca_shm_thread_kick(QhcaShm *s);
/* Any thread may ask this. */
bool qhca_shm_has_frames(const QhcaShm *s);
/* In between, the caller reads the rings, and peers wake nobody. */
void qhca_shm_watch(QhcaShm *s);
void qhca_shm_unwatch(QhcaShm *s);
/*
 * For a watcher: lets go of the big lock until qhca_shm_deliver() has something
 * to do, or else until @deadline_ns of get_clock(). Returns false then.
 */
bool qhca_shm_spin(QhcaShm *s, int64_t deadline_ns);
/*
 * Like a watch that ends by itself after @length_ns, for a caller that expects
 * to come back often.
 */
void qhca_shm_lease(QhcaShm *s, int64_t length_ns);
void qhca_shm_end_lease(QhcaShm *s);

#endif
