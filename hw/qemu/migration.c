/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Migration and snapshots: the card's own stream, inside QEMU's. */
#include "qemu/osdep.h"
#include "hw/pci/msix.h"
#include "migration/qemu-file-types.h"
#include "migration/vmstate.h"
#include "qapi/error.h"
#include "qapi/qapi-commands-migration.h"
#include "qemu/error-report.h"

#include "device.h"
#include "fault_list.h"
#include "state.h"

/* The VM was stopped for a migration, not for a snapshot. */
#define QHCA_SAVED_LEAVING 0x1
/* The monitor's set_link has taken the link down. */
#define QHCA_SAVED_LINK_DOWN 0x2

static int qhca_migration_put(QEMUFile *f, void *opaque, size_t size,
                              const VMStateField *field, JSONWriter *vmdesc)
{
    QhcaDevice *s = opaque;
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) stream = qhca_state_save(s->card, &error);
    uint32_t flags = 0;

    if (!stream) {
        error_report("%s: %s", qhca_device_name(s), error->message);
        return -EFBIG;
    }
    if (runstate_check(RUN_STATE_FINISH_MIGRATE)) {
        flags |= QHCA_SAVED_LEAVING;
    }
    if (qemu_get_queue(s->net.nic)->link_down) {
        flags |= QHCA_SAVED_LINK_DOWN;
    }
    qemu_put_be32(f, flags);
    qemu_put_be32(f, g_bytes_get_size(stream));
    qemu_put_buffer(f, g_bytes_get_data(stream, NULL),
                    g_bytes_get_size(stream));
    return 0;
}

/*
 * Decides whether the card may go on sending with the saved MACsec keys. It
 * must not if the stream can be loaded twice, since packet numbers would then
 * repeat. A file can, and so can whatever is behind a pipe or a descriptor.
 * Only a source that connects to our socket is taken to be a live migration.
 */
static QhcaLoadMode qhca_migration_mode(QhcaDevice *s, uint32_t flags)
{
    g_autoptr(MigrationInfo) info = NULL;
    bool keep = s->keep_macsec_keys == ON_OFF_AUTO_ON;

    if (!(flags & QHCA_SAVED_LEAVING) || !runstate_check(RUN_STATE_INMIGRATE)) {
        return QHCA_LOAD_SNAPSHOT;
    }
    if (s->keep_macsec_keys == ON_OFF_AUTO_AUTO) {
        info = qmp_query_migrate(NULL);
        keep = info->has_socket_address;
    }
    return keep ? QHCA_LOAD_HANDOVER : QHCA_LOAD_SNAPSHOT;
}

static bool qhca_migration_load(QhcaDevice *s, const void *stream,
                                size_t length, uint32_t flags)
{
    QhcaLoadMode mode = qhca_migration_mode(s, flags);
    g_autoptr(GError) error = NULL;
    bool loaded;

    qhca_host_enter(s);
    loaded = qhca_state_load(s->card, stream, length, mode, &error);
    qhca_host_leave(s);
    if (!loaded) {
        error_report("%s: %s", qhca_device_name(s), error->message);
        return false;
    }
    qemu_get_queue(s->net.nic)->link_down = !!(flags & QHCA_SAVED_LINK_DOWN);
    /*
     * The destination's command line repeats the source's, so its faults may
     * have just come with the stream. They must not be added a second time.
     */
    qhca_fault_list_drop_known(&s->waiting_faults, s->card);
    return true;
}

static int qhca_migration_get(QEMUFile *f, void *opaque, size_t size,
                              const VMStateField *field)
{
    QhcaDevice *s = opaque;
    uint32_t flags = qemu_get_be32(f);
    uint32_t length = qemu_get_be32(f);
    g_autofree uint8_t *stream = NULL;
    size_t got;
    bool loaded;

    if (flags & ~(QHCA_SAVED_LEAVING | QHCA_SAVED_LINK_DOWN)) {
        error_report("%s: the saved state has unknown flags 0x%x",
                     qhca_device_name(s), flags);
        return -EINVAL;
    }
    if (length <= qhca_state_max_length(s->card)) {
        stream = g_try_malloc(length);
    }
    if (!stream) {
        error_report(
            "%s: a saved state of %u bytes does not fit a card with memory-mib=%u",
            qhca_device_name(s), length, s->config.memory_mib);
        return -EINVAL;
    }
    got = qemu_get_buffer(f, stream, length);
    loaded = qhca_migration_load(s, stream, got, flags);
    explicit_bzero(stream, got);
    return loaded ? 0 : -EINVAL;
}

static const VMStateInfo qhca_vmstate_card = {
    .name = "qhca-card",
    .get = qhca_migration_get,
    .put = qhca_migration_put,
};

/* Both faces have one name here, so that a mix-up gets the card's sentence. */
const VMStateDescription qhca_vmstate = {
    .name = TYPE_QHCA_NATIVE,
    .version_id = 1,
    .minimum_version_id = 1,
    .fields =
        (const VMStateField[]){
            /*
             * The card comes first. If a property differs between the two
             * sides, its error names the property; PCI's would only show a byte
             * of a BAR.
             */
            { .name = "card", .info = &qhca_vmstate_card, .flags = VMS_SINGLE },
            VMSTATE_PCI_DEVICE(parent_obj, QhcaDevice),
            VMSTATE_MSIX(parent_obj, QhcaDevice),
            VMSTATE_END_OF_LIST(),
        },
};
