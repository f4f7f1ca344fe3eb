/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The properties that every host offers its user, under the same names. Part
 * of the public interface. A host parses numbers and switches in its own
 * syntax; qhca_config_check() then checks their ranges.
 */
#ifndef QHCA_HCA_PROPERTIES_H
#define QHCA_HCA_PROPERTIES_H

#include "config.h"

typedef enum QhcaPropertyKind {
    /* Fields of QhcaConfig, whose defaults qhca_config_init() sets. */
    QHCA_PROPERTY_MAC,     /* uint8_t[6] */
    QHCA_PROPERTY_NUMBER,  /* uint32_t */
    QHCA_PROPERTY_PERCENT, /* uint32_t, in parts per million */
    QHCA_PROPERTY_SWITCH,  /* bool */
    QHCA_PROPERTY_FEATURE, /* one bit of a uint64_t */
    /* The host keeps the values of these. */
    QHCA_PROPERTY_SEED,   /* see seed.h */
    QHCA_PROPERTY_FAULTS, /* see fault_list.h */
} QhcaPropertyKind;

typedef struct QhcaProperty {
    const char *name;
    QhcaPropertyKind kind;
    const char *help;
    size_t offset; /* of its field in QhcaConfig */
    unsigned bit;  /* of a feature */
} QhcaProperty;

/* Properties are numbered from 0. NULL after the last. */
const QhcaProperty *qhca_property_at(unsigned index);
/* NULL if there is none of this name. */
const QhcaProperty *qhca_property_find(const char *name);

/* A host offers a property only with the faces that it has an effect on. */
bool qhca_property_applies(const QhcaProperty *property, QhcaFaceKind face);

/* For a number, percentage, switch or feature. On is 1, and off is 0. */
uint32_t qhca_property_get(const QhcaProperty *property,
                           const QhcaConfig *config);
void qhca_property_set(const QhcaProperty *property, QhcaConfig *config,
                       uint32_t value);

/*
 * Takes "2" or "0.5%", and rounds to the nearest part per million. The error
 * is a sentence without its subject: put the property's name in front.
 */
bool qhca_percent_parse(const char *text, uint32_t *ppm, GError **error);
/* As in "0.5%". The caller frees it. */
char *qhca_percent_format(uint32_t ppm);

/* The properties that a host's monitor offers on a running card. */
#define QHCA_MONITOR_ADD_FAULTS "fault"
#define QHCA_MONITOR_REMOVE_FAULTS "clear-fault"
#define QHCA_MONITOR_TABLE_PREFIX "inspect-" /* then a qhca_inspect_name() */
#define QHCA_MONITOR_TABLE_OFFSET "inspect-offset"

#endif
