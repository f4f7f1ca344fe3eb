/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A network back end that joins two QEMUs on one host by shared memory. A burst
 * of frames costs one system call at most, where a socket needs one for each
 * frame.
 *
 * It is a device because QAPI's lists of back ends and objects cannot be
 * extended from outside QEMU's source.
 */
#include "qemu/osdep.h"
#include "monitor/monitor.h"
#include "net/net.h"
#include "qapi/error.h"
#include "qapi/qapi-commands-net.h"
#include "qemu/defer-call.h"
#include "qemu/error-report.h"
#include "qemu/main-loop.h"
#include "qemu/module.h"
#include "qemu/sockets.h"
#include "system/runstate.h"

#include "compat.h"
#include "shm_ring.h"

#define TYPE_QHCA_SHM "qhca-shm"
OBJECT_DECLARE_SIMPLE_TYPE(QhcaShm, QHCA_SHM)

/* Frames to deliver before the main loop gets a turn. */
#define QHCA_SHM_BURST 128

typedef struct QhcaShmClient {
    NetClientState nc;
    QhcaShm *link;
} QhcaShmClient;

struct QhcaShm {
    DeviceState parent_obj;

    char *memory_fd;
    char *socket_fd;
    uint8_t side;

    NetClientState *nc; /* NULL once QEMU has shut its network down */
    int socket;
    bool peer_gone;
    QEMUBH *bh;
    Notifier wakeup;
    QhcaShmRing in;
    QhcaShmRing out;
    bool in_blocked;  /* the net layer holds a frame for the NIC */
    bool out_blocked; /* it holds a frame for the outgoing ring */
    uint64_t bad_records;
    uint8_t frame[QHCA_SHM_MAX_FRAME];
};

/*
 * A wake-up is one byte on a socket. With an eventfd, the peer could clear
 * O_NONBLOCK and block us. If the socket is full, the peer will wake anyway.
 */
static void qhca_shm_wake_peer(QhcaShm *s)
{
    RETRY_ON_EINTR(send(s->socket, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL));
}

static void qhca_shm_wake_reader(void *opaque)
{
    QhcaShm *s = opaque;

    if (qhca_shm_ring_reader_is_due(&s->out)) {
        qhca_shm_wake_peer(s);
    }
}

static ssize_t qhca_shm_transmit(NetClientState *nc, const uint8_t *frame,
                                 size_t length)
{
    QhcaShm *s = DO_UPCAST(QhcaShmClient, nc, nc)->link;

    if (!length || length > QHCA_SHM_MAX_FRAME) {
        return -EMSGSIZE;
    }
    if (s->peer_gone) {
        return -EPIPE;
    }
    s->out_blocked = !qhca_shm_ring_write(&s->out, frame, length);
    defer_call(qhca_shm_wake_reader, s);
    return s->out_blocked ? 0 : (ssize_t)length;
}

static void qhca_shm_delivered(NetClientState *nc, ssize_t length)
{
    QhcaShm *s = DO_UPCAST(QhcaShmClient, nc, nc)->link;

    s->in_blocked = false;
    qemu_bh_schedule(s->bh);
}

static void qhca_shm_deliver_burst(QhcaShm *s)
{
    for (unsigned n = 0; n < QHCA_SHM_BURST && !s->in_blocked; n++) {
        ssize_t length = qhca_shm_ring_read(&s->in, s->frame);

        if (length == -EAGAIN) {
            /*
             * The link goes down only once the ring is empty, so that the
             * peer's last frames arrive.
             */
            if (s->peer_gone && !s->nc->link_down) {
                qmp_set_link(s->nc->name, false, NULL);
            }
            return;
        }
        if (length < 0) {
            s->bad_records++;
            warn_report_once("%s: the peer damaged the ring; frames are lost",
                             s->nc->name);
            continue;
        }
        s->in_blocked = !qemu_send_packet_async(s->nc, s->frame, (int)length,
                                                qhca_shm_delivered);
    }
    if (!s->in_blocked) {
        qemu_bh_schedule(s->bh);
    }
}

static void qhca_shm_run(void *opaque)
{
    QhcaShm *s = opaque;

    if (!s->nc || !runstate_is_running()) {
        return;
    }
    defer_call_begin();
    if (s->out_blocked) {
        s->out_blocked = false;
        qemu_flush_queued_packets(s->nc);
    }
    qhca_shm_deliver_burst(s);
    defer_call_end();
    if (qhca_shm_ring_writer_is_due(&s->in)) {
        qhca_shm_wake_peer(s);
    }
}

static void qhca_shm_woken(void *opaque)
{
    QhcaShm *s = opaque;
    char wake_ups[64];
    ssize_t count = recv(s->socket, wake_ups, sizeof(wake_ups), MSG_DONTWAIT);

    if (!count || (count < 0 && errno != EAGAIN && errno != EINTR)) {
        s->peer_gone = true;
        qemu_set_fd_handler(s->socket, NULL, NULL, NULL);
    }
    qhca_shm_run(s);
}

/*
 * A stopped VM reads neither frames nor wake-ups. After a migration, they are
 * for the QEMU that takes this end over.
 */
static void qhca_shm_set_running(void *opaque, bool running, RunState state)
{
    QhcaShm *s = opaque;

    qemu_set_fd_handler(s->socket, running ? qhca_shm_woken : NULL, NULL, s);
    if (running) {
        /* The last process at this end may have died before waking the peer. */
        qhca_shm_wake_peer(s);
        qemu_bh_schedule(s->bh);
    }
}

/*
 * While the guest is suspended (ACPI S3), qhca_shm_run() does nothing. QEMU
 * calls no VM state handler when the guest wakes, so the ring is read from
 * here.
 */
static void qhca_shm_guest_woke(Notifier *wakeup, void *reason)
{
    qemu_bh_schedule(container_of(wakeup, QhcaShm, wakeup)->bh);
}

static void qhca_shm_cleanup(NetClientState *nc)
{
    DO_UPCAST(QhcaShmClient, nc, nc)->link->nc = NULL;
}

static NetClientInfo qhca_shm_info = {
    .type = NET_CLIENT_DRIVER_NONE,
    .size = sizeof(QhcaShmClient),
    .receive = qhca_shm_transmit,
    .cleanup = qhca_shm_cleanup,
};

static int qhca_shm_get_fd(const char *property, const char *value,
                           Error **errp)
{
    int fd = value ? monitor_fd_param(monitor_cur(), value, NULL) : -1;

    if (fd < 0 || fcntl(fd, F_GETFD) < 0) {
        error_setg(errp, "property '%s' must be an open file descriptor",
                   property);
        return -1;
    }
    return fd;
}

static bool qhca_shm_open_socket(QhcaShm *s, Error **errp)
{
    s->socket = qhca_shm_get_fd("socket", s->socket_fd, errp);
    if (s->socket >= 0 && !fd_is_socket(s->socket)) {
        error_setg(errp, "property 'socket' must be a socket");
        return false;
    }
    return s->socket >= 0;
}

static bool qhca_shm_map(QhcaShm *s, Error **errp)
{
    int fd = qhca_shm_get_fd("memory", s->memory_fd, errp);
    int seals;
    off_t half;
    off_t ring_bytes;
    uint8_t *memory;

    if (fd < 0) {
        return false;
    }
    /*
     * Unless the file is sealed, the peer could shrink it and end this process
     * with SIGBUS.
     */
    seals = fcntl(fd, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK)) {
        error_setg(errp,
                   "property 'memory' must be a memfd with F_SEAL_SHRINK");
        return false;
    }
    half = lseek(fd, 0, SEEK_END) / 2;
    ring_bytes = half - QHCA_SHM_HEADER_BYTES;
    if (ring_bytes < QHCA_SHM_MIN_RING_BYTES ||
        ring_bytes > QHCA_SHM_MAX_RING_BYTES || !is_power_of_2(ring_bytes)) {
        error_setg(errp,
                   "property 'memory' must hold two rings, each of %d bytes "
                   "and a power of two from %d to %d",
                   QHCA_SHM_HEADER_BYTES, QHCA_SHM_MIN_RING_BYTES,
                   QHCA_SHM_MAX_RING_BYTES);
        return false;
    }
    memory = mmap(NULL, 2 * half, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED) {
        error_setg_errno(errp, errno, "cannot map property 'memory'");
        return false;
    }
    qhca_shm_ring_init(&s->out, memory + s->side * half, ring_bytes);
    qhca_shm_ring_init(&s->in, memory + !s->side * half, ring_bytes);
    return true;
}

static void qhca_shm_realize(DeviceState *dev, Error **errp)
{
    QhcaShm *s = QHCA_SHM(dev);

    if (!dev->id || qemu_find_netdev(dev->id)) {
        error_setg(errp, "the link needs an 'id' that no netdev has");
        return;
    }
    if (s->side > 1) {
        error_setg(errp, "property 'side' must be 0 or 1");
        return;
    }
    if (!qhca_shm_open_socket(s, errp) || !qhca_shm_map(s, errp)) {
        return;
    }
    s->bh = qemu_bh_new(qhca_shm_run, s);
    s->nc = qemu_new_net_client(&qhca_shm_info, NULL, TYPE_QHCA_SHM, dev->id);
    DO_UPCAST(QhcaShmClient, nc, s->nc)->link = s;
    qemu_set_info_str(s->nc, "shared memory, side %u", s->side);
    qemu_add_vm_change_state_handler(qhca_shm_set_running, s);
    s->wakeup.notify = qhca_shm_guest_woke;
    qemu_register_wakeup_notifier(&s->wakeup);
    object_property_add_uint64_ptr(OBJECT(s), "bad-records", &s->bad_records,
                                   OBJ_PROP_FLAG_READ);
}

static const Property qhca_shm_properties[] = {
    DEFINE_PROP_STRING("memory", QhcaShm, memory_fd),
    DEFINE_PROP_STRING("socket", QhcaShm, socket_fd),
    DEFINE_PROP_UINT8("side", QhcaShm, side, 0),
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
