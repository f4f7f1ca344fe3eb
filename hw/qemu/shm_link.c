/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A network back end that joins QEMUs on one host by shared memory. A burst of
 * frames costs one system call at most, where a socket needs one for each
 * frame.
 *
 * It is a device because QAPI's lists of back ends and objects cannot be
 * extended from outside QEMU's source.
 */
#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qapi/qapi-commands-net.h"
#include "qemu/defer-call.h"
#include "qemu/error-report.h"
#include "qemu/module.h"
#include "qemu/rcu.h"
#include "qemu/timer.h"

#include "shm_link.h"

/* Frames to deliver before the NIC gets to answer them. */
#define QHCA_SHM_BURST 16
/* How long one of several peers may make the NIC wait for room. */
#define QHCA_SHM_STALL_NS (250 * SCALE_MS)

typedef struct QhcaShmClient {
    NetClientState nc;
    QhcaShm *link;
} QhcaShmClient;

static QhcaShm *qhca_shm_from_client(NetClientState *nc)
{
    return DO_UPCAST(QhcaShmClient, nc, nc)->link;
}

static void qhca_shm_check_stall(void *opaque)
{
    QhcaShm *s = opaque;
    int64_t deadline_ns = s->full_since_ns + QHCA_SHM_STALL_NS;

    if (s->sw.full && qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL) < deadline_ns) {
        timer_mod_ns(s->stall_timer, deadline_ns);
        return;
    }
    s->times_stall = false;
    if (s->sw.full) {
        s->sw.full->stalled = true;
        qhca_shm_thread_kick(s);
    }
}

static ssize_t qhca_shm_transmit(NetClientState *nc, const uint8_t *frame,
                                 size_t length)
{
    QhcaShm *s = qhca_shm_from_client(nc);

    if (!length || length > QHCA_SHM_MAX_FRAME) {
        return -EMSGSIZE;
    }
    if (qhca_shm_switch_send(&s->sw, frame, length)) {
        s->times_stall = false;
        return (ssize_t)length;
    }
    if (s->sw.count > 1 && !s->times_stall) {
        s->times_stall = true;
        s->full_since_ns = qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL);
        timer_mod_anticipate_ns(s->stall_timer,
                                s->full_since_ns + QHCA_SHM_STALL_NS);
    }
    return 0;
}

static void qhca_shm_delivered(NetClientState *nc, ssize_t length)
{
    QhcaShm *s = qhca_shm_from_client(nc);

    s->in_blocked = false;
    qhca_shm_thread_kick(s);
}

bool qhca_shm_can_deliver(const QhcaShm *s)
{
    return s->nc && runstate_is_running() && !s->in_blocked;
}

/* Returns how many records it has taken, at most @limit. */
static unsigned qhca_shm_deliver_from(QhcaShm *s, QhcaShmPeer *peer,
                                      unsigned limit)
{
    unsigned taken;

    for (taken = 0; taken < limit && !s->in_blocked; taken++) {
        ssize_t length = qhca_shm_ring_read(&peer->in, s->frame);

        if (length == -EAGAIN) {
            break;
        }
        if (length < 0) {
            s->bad_records++;
            warn_report_once("%s: the peer damaged the ring; frames are lost",
                             s->nc->name);
            continue;
        }
        qhca_shm_switch_learn(&s->sw, peer, s->frame, length);
        s->in_blocked = !qemu_send_packet_async(s->nc, s->frame, (int)length,
                                                qhca_shm_delivered);
    }
    if (taken) {
        qhca_shm_peer_made_room(peer);
    }
    return taken;
}

/*
 * A link with several peers stays up, as a switch's port does. With one, it
 * goes down only once the ring is empty, so that the peer's last frames arrive.
 */
static bool qhca_shm_has_ended(const QhcaShm *s)
{
    const QhcaShmPeer *peer = &s->sw.peers[0];

    return s->sw.count == 1 && peer->gone && qhca_shm_ring_is_empty(&peer->in);
}

bool qhca_shm_deliver(QhcaShm *s)
{
    unsigned taken = 0;

    s->thread.was_woken = false;
    if (!s->nc || !runstate_is_running()) {
        return false;
    }
    /* Each DMA takes this lock too, and only the outermost costs a barrier. */
    RCU_READ_LOCK_GUARD();
    defer_call_begin();
    if (g_steal_pointer(&s->sw.full)) {
        qemu_flush_queued_packets(s->nc);
    }
    s->first_peer = (s->first_peer + 1) % s->sw.count;
    for (unsigned i = 0; i < s->sw.count; i++) {
        QhcaShmPeer *peer = &s->sw.peers[(s->first_peer + i) % s->sw.count];

        taken += qhca_shm_deliver_from(s, peer, QHCA_SHM_BURST - taken);
    }
    defer_call_end();
    if (qhca_shm_has_ended(s) && !s->nc->link_down) {
        qmp_set_link(s->nc->name, false, NULL);
    }
    return taken;
}

/*
 * A stopped VM reads neither frames nor wake-ups. After a migration, they are
 * for the QEMU that takes this end over.
 */
static void qhca_shm_set_running(void *opaque, bool running, RunState state)
{
    QhcaShm *s = opaque;

    s->thread.listening = running;
    for (unsigned i = 0; i < s->sw.count && running; i++) {
        qhca_shm_peer_resume(&s->sw.peers[i]);
    }
    qhca_shm_thread_kick(s);
}

/*
 * While the guest is suspended (ACPI S3), nothing is delivered. QEMU calls no
 * VM state handler when the guest wakes, so the rings are read from here.
 */
static void qhca_shm_guest_woke(Notifier *wakeup, void *reason)
{
    qhca_shm_thread_kick(container_of(wakeup, QhcaShm, wakeup));
}

static void qhca_shm_cleanup(NetClientState *nc)
{
    qhca_shm_from_client(nc)->nc = NULL;
}

static NetClientInfo qhca_shm_info = {
    .type = NET_CLIENT_DRIVER_NONE,
    .size = sizeof(QhcaShmClient),
    .receive = qhca_shm_transmit,
    .cleanup = qhca_shm_cleanup,
};

QhcaShm *qhca_shm_of(NetClientState *netdev)
{
    return netdev && netdev->info == &qhca_shm_info ?
               qhca_shm_from_client(netdev) :
               NULL;
}

static bool qhca_shm_add_peer(QhcaShm *link, const QhcaShm *s, Error **errp)
{
    if (link->sw.count == QHCA_SHM_MAX_PEERS) {
        error_setg(errp, "a link has at most %d peers", QHCA_SHM_MAX_PEERS);
        return false;
    }
    if (!qhca_shm_peer_open(&link->sw.peers[link->sw.count], s->memory_fd,
                            s->socket_fd, s->side, errp)) {
        return false;
    }
    link->sw.count++;
    return true;
}

static void qhca_shm_realize(DeviceState *dev, Error **errp)
{
    QhcaShm *s = QHCA_SHM(dev);

    if (s->joins && !s->joins->nc) {
        error_setg(errp, "property 'joins' must name a link that joins none");
        return;
    }
    if (s->joins) {
        qhca_shm_add_peer(s->joins, s, errp);
        return;
    }
    if (!dev->id || qemu_find_netdev(dev->id)) {
        error_setg(errp, "the link needs an 'id' that no netdev has");
        return;
    }
    if (!qhca_shm_add_peer(s, s, errp) || !qhca_shm_thread_start(s, errp)) {
        return;
    }
    s->nc = qemu_new_net_client(&qhca_shm_info, NULL, TYPE_QHCA_SHM, dev->id);
    DO_UPCAST(QhcaShmClient, nc, s->nc)->link = s;
    qemu_set_info_str(s->nc, "shared memory, side %u", s->side);
    s->stall_timer = timer_new_ns(QEMU_CLOCK_VIRTUAL, qhca_shm_check_stall, s);
    qemu_add_vm_change_state_handler(qhca_shm_set_running, s);
    s->wakeup.notify = qhca_shm_guest_woke;
    qemu_register_wakeup_notifier(&s->wakeup);
    object_property_add_uint64_ptr(OBJECT(s), "bad-records", &s->bad_records,
                                   OBJ_PROP_FLAG_READ);
    object_property_add_uint64_ptr(OBJECT(s), "dropped-frames", &s->sw.dropped,
                                   OBJ_PROP_FLAG_READ);
}

static const Property qhca_shm_properties[] = {
    DEFINE_PROP_STRING("memory", QhcaShm, memory_fd),
    DEFINE_PROP_STRING("socket", QhcaShm, socket_fd),
    DEFINE_PROP_UINT8("side", QhcaShm, side, 0),
    DEFINE_PROP_LINK("joins", QhcaShm, joins, TYPE_QHCA_SHM, QhcaShm *),
};

static void qhca_shm_class_init(ObjectClass *oc, QhcaClassData *data)
{
    DeviceClass *dc = DEVICE_CLASS(oc);

    dc->realize = qhca_shm_realize;
    dc->hotpluggable = false;
    dc->desc = "Shared-memory link to another QEMU, used as a netdev";
    set_bit(DEVICE_CATEGORY_NETWORK, dc->categories);
    device_class_set_props(dc, qhca_shm_properties);
}

static const TypeInfo qhca_shm_types[] = {
    {
        .name = TYPE_QHCA_SHM,
        .parent = TYPE_DEVICE,
        .instance_size = sizeof(QhcaShm),
        .class_init = qhca_shm_class_init,
    },
};

DEFINE_TYPES(qhca_shm_types)
