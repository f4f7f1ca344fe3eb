/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The host's calls that choose a face, or go straight to the card's. */
#include "control/control.h"
#include "face/mlx5/face.h"
#include "face/native/face.h"
#include "fault/spec.h"
#include "properties.h"

static const QhcaFace *face_of(const QhcaConfig *config)
{
    return config->face == QHCA_FACE_MLX5 ? &qhca_mlx5_face : &qhca_native_face;
}

QhcaCard *qhca_new(const QhcaConfig *config, const QhcaHostOps *ops, void *host,
                   GError **error)
{
    return qhca_card_new(face_of(config), config, ops, host, error);
}

bool qhca_fault_check_for(const QhcaConfig *config, const char *spec,
                          GError **error)
{
    QhcaFaultSpec parsed;

    return qhca_fault_parse(face_of(config), spec, &parsed, error);
}

bool qhca_fault_check(const char *spec, GError **error)
{
    QhcaConfig config;

    qhca_config_init(&config);
    return qhca_fault_check_for(&config, spec, error);
}

bool qhca_property_applies(const QhcaProperty *property, QhcaFaceKind face)
{
    const char *const *unused =
        face_of(&(QhcaConfig){ .face = face })->unused_properties;

    return !unused || !g_strv_contains(unused, property->name);
}

void qhca_pci_layout(const QhcaConfig *config, QhcaPciLayout *layout)
{
    face_of(config)->pci_layout(config, layout);
}

bool qhca_is_send_doorbell(const QhcaCard *card, unsigned bar, uint64_t offset)
{
    return card->face->is_send_doorbell(bar, offset);
}

uint64_t qhca_bar_size(const QhcaCard *card, unsigned bar)
{
    QhcaPciLayout layout;

    card->face->pci_layout(&card->config, &layout);
    return bar < QHCA_PCI_NUM_BARS ? layout.bars[bar].size : 0;
}

uint64_t qhca_bar_read(QhcaCard *card, unsigned bar, uint64_t offset,
                       unsigned size)
{
    return card->face->bar_read(card, bar, offset, size);
}

void qhca_bar_write(QhcaCard *card, unsigned bar, uint64_t offset,
                    uint64_t value, unsigned size)
{
    card->face->bar_write(card, bar, offset, value, size);
    qhca_reschedule(card);
}
