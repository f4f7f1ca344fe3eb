/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The card as a PCI Express function. Part of the public interface: a host
 * builds the configuration space from this, and needs to know no register.
 */
#ifndef QHCA_HCA_PCI_LAYOUT_H
#define QHCA_HCA_PCI_LAYOUT_H

#include "hca.h"

#define QHCA_PCI_NUM_BARS 6
/* So that a host can keep a set of vectors in a uint64_t. */
#define QHCA_PCI_MAX_VECTORS 64

/* A memory BAR. */
typedef struct QhcaPciBar {
    /* A power of two. 0 if the BAR is absent, or the upper half of another. */
    uint64_t size;
    const char *name;
    bool is_64bit;
    bool prefetchable;
    /*
     * The host passes accesses on to qhca_bar_read() and qhca_bar_write(), but
     * for those to the MSI-X structures. False if the BAR holds only those.
     */
    bool reaches_card;
    /*
     * Accesses of these sizes are passed on whole, aligned or not. Both are
     * powers of two, from 1 to 8 bytes.
     */
    unsigned min_access_size;
    unsigned max_access_size;
} QhcaPciBar;

/* The host emulates the table and the pending bit array (PBA). */
typedef struct QhcaPciMsix {
    unsigned vectors;
    uint8_t cap_offset; /* in the configuration space */
    unsigned bar;       /* holds both the table and the PBA */
    uint32_t table_offset;
    uint32_t pba_offset;
} QhcaPciMsix;

typedef struct QhcaPciLayout {
    /* These six are the same whatever the card's properties. */
    uint16_t vendor_id;
    uint16_t device_id;
    uint16_t subsystem_vendor_id;
    uint16_t subsystem_id;
    uint16_t class_id; /* base class and subclass */
    uint8_t revision;

    QhcaPciBar bars[QHCA_PCI_NUM_BARS]; /* by index */
    QhcaPciMsix msix;
    /* Of the PCI Express capability: an endpoint with function level reset. */
    uint8_t express_cap_offset;
} QhcaPciLayout;

/* @config must pass qhca_config_check(). */
void qhca_pci_layout(const QhcaConfig *config, QhcaPciLayout *layout);

/*
 * Whether a write to this place is a send doorbell. A host that uses
 * qhca_set_batching() measures their rate.
 */
bool qhca_is_send_doorbell(const QhcaCard *card, unsigned bar, uint64_t offset);

#endif
