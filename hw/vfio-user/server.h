/* SPDX-License-Identifier: GPL-2.0-or-later */
/* qhca-server: a vfio-user server as a host of the card in hw/hca. */
#ifndef QHCA_VFIO_USER_SERVER_H
#define QHCA_VFIO_USER_SERVER_H

#include <json.h>
#include <libvfio-user.h>

#include "hca.h"
#include "pci_layout.h"
#include "seed.h"
#include "util.h"

typedef struct QhcaServer QhcaServer;

/* What the card's port is plugged into. The first member of each back end. */
typedef struct QhcaNetdev QhcaNetdev;
struct QhcaNetdev {
    /*
     * Always takes the frame. False means that the card must wait, until the
     * back end sets QhcaNet.writable.
     */
    bool (*send)(QhcaNetdev *netdev, const uint8_t *frame, size_t length);
    /* Passes on what send() has gathered. May be NULL. */
    void (*flush)(QhcaNetdev *netdev);
    void (*prepare)(QhcaNetdev *netdev, QhcaWait *wait);
    void (*dispatch)(QhcaNetdev *netdev, const QhcaWait *wait);
    QhcaServer *server;
    bool connected;
};

typedef struct QhcaNet {
    QhcaNetdev *netdev;
    FILE *pcap;
    bool unplugged; /* by set_link */
    bool link_up;   /* as the card was last told */
    bool writable;  /* the card may send again, and is yet to be told */
} QhcaNet;

typedef struct QhcaConfigSpace {
    uint8_t bytes[PCI_CFG_SPACE_EXP_SIZE];
    uint8_t writable[PCI_CFG_SPACE_EXP_SIZE];
} QhcaConfigSpace;

typedef struct QhcaRam QhcaRam;

typedef struct QhcaDma {
    GTree *ram; /* QhcaRam, by address */
    const QhcaRam *last_used;
    bool warned;
    const char *obstacle; /* of the last DMA that failed */
} QhcaDma;

typedef struct QhcaCloser {
    pid_t pid;
    int lifeline; /* a pipe; the child acts when this end is closed */
} QhcaCloser;

typedef struct QhcaClient {
    vfu_ctx_t *context;
    QhcaCloser closer;
    int slot;
    bool attached;
    bool persist;
    unsigned complaints;
    uint64_t pending_vectors;
} QhcaClient;

typedef struct QhcaControl {
    int listener;
    int fd;
    int slot;
    json_tokener *parser;
    size_t request_bytes;
    GString *input;
    GString *output;
    uint32_t inspect_offset;
} QhcaControl;

struct QhcaServer {
    QhcaConfig config;
    QhcaSeedSource seed;
    GPtrArray *first_faults;

    QhcaCard *card;
    bool scheduled;
    int64_t deadline_ns;
    bool quit;

    QhcaPciLayout layout;
    QhcaConfigSpace pci;
    QhcaDma dma;
    QhcaClient client;
    QhcaNet net;
    QhcaControl control;

    FILE *trace_file;
    uint32_t traced; /* a bit for each QhcaTraceKind */
};

/* host.c */
void qhca_host_init(QhcaServer *s);
void qhca_host_reset(QhcaServer *s);
void qhca_host_serve(QhcaServer *s);

/* client.c */
void qhca_client_listen(QhcaServer *s, const char *path);
void qhca_client_prepare(QhcaServer *s, QhcaWait *wait);
void qhca_client_dispatch(QhcaServer *s, const QhcaWait *wait);
void qhca_client_interrupt(QhcaServer *s);

/* closer.c */
void qhca_closer_start(QhcaCloser *closer, int connection);
void qhca_closer_stop(QhcaCloser *closer);

/* pci.c */
void qhca_pci_reset(QhcaServer *s);
bool qhca_pci_setup_regions(QhcaServer *s);
bool qhca_pci_is_bus_master(const QhcaServer *s);
bool qhca_pci_has_msix_enabled(const QhcaServer *s);

/* dma.c. In this header, functions that take @host are QhcaHostOps. */
bool qhca_dma_setup(QhcaServer *s);
/*
 * Finds a region that overlaps this range, and gives the address and size with
 * which the client mapped it.
 */
bool qhca_dma_find_overlap(const QhcaDma *dma, uint64_t addr, uint64_t size,
                           struct iovec *region);
const char *qhca_host_dma_obstacle(void *host);
bool qhca_host_dma_read(void *host, uint64_t addr, void *data, size_t length);
bool qhca_host_dma_write(void *host, uint64_t addr, const void *data,
                         size_t length);

/* net.c */
void qhca_net_open(QhcaServer *s, const char *options);
bool qhca_net_send(void *host, const uint8_t *frame, size_t length);
/* A back end passes on a received frame, but never from within its send(). */
void qhca_net_receive(QhcaServer *s, const uint8_t *frame, size_t length);
/* Sends what has been gathered, and tells the card what the link has done. */
void qhca_net_flush(QhcaServer *s);

/* The back ends. Each takes from @options those that it knows. */
QhcaNetdev *qhca_stream_open(GPtrArray *options);
QhcaNetdev *qhca_tap_open(GPtrArray *options);
QhcaNetdev *qhca_user_open(GPtrArray *options);

/* pcap.c */
void qhca_pcap_open(QhcaNet *net, const char *path);
void qhca_pcap_add(QhcaNet *net, const uint8_t *frame, size_t length);
void qhca_pcap_flush(QhcaNet *net);

/* control.c; @path may be NULL. */
void qhca_control_listen(QhcaControl *control, const char *path);
void qhca_control_prepare(QhcaControl *control, QhcaWait *wait);
void qhca_control_dispatch(QhcaServer *s, const QhcaWait *wait);

/* monitor.c */
/* Gives the JSON of the command's result, or NULL. */
char *qhca_monitor_execute(QhcaServer *s, json_object *request, GError **error);

/* props.c */
/* Comes first: the face decides which properties there are. */
void qhca_props_set_face(QhcaServer *s, const char *name);
void qhca_props_set(QhcaServer *s, const char *setting);
void qhca_props_print_help(const QhcaServer *s);

/* trace.c */
void qhca_trace_enable(QhcaServer *s, const char *pattern);
bool qhca_trace_is_enabled(void *host, QhcaTraceKind kind);
void qhca_trace(void *host, QhcaTraceKind kind, const char *text);

#endif
