/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Lists of fault specs, on top of the calls for single faults in fault.h. */
#include "fault_list.h"

#include "core/card.h"

#define SEPARATOR ";"
#define ERROR_PREFIX "fault: "

GStrv qhca_fault_list_split(const char *pending)
{
    return g_strsplit(pending ? pending : "", SEPARATOR, -1);
}

static unsigned count_faults(const QhcaCard *card)
{
    QhcaFaultInfo info;
    unsigned count = 0;

    while (card && qhca_fault_get(card, count, &info)) {
        count++;
    }
    return count;
}

/* @taken of the card's QHCA_MAX_FAULTS places are not free. */
static bool check_specs(const QhcaConfig *config, GStrv specs, unsigned taken,
                        GError **error)
{
    if (!*specs) {
        g_set_error(error, QHCA_ERROR, QHCA_ERROR_INVALID,
                    ERROR_PREFIX "the spec is empty");
        return false;
    }
    if (taken + g_strv_length(specs) > QHCA_MAX_FAULTS) {
        g_set_error(error, QHCA_ERROR, QHCA_ERROR_INVALID,
                    ERROR_PREFIX "a card holds at most %d", QHCA_MAX_FAULTS);
        return false;
    }
    for (GStrv spec = specs; *spec; spec++) {
        if (!qhca_fault_check_for(config, *spec, error)) {
            g_prefix_error(error, ERROR_PREFIX);
            return false;
        }
    }
    return true;
}

bool qhca_fault_list_add(QhcaCard *card, const char *list, GError **error)
{
    g_auto(GStrv) specs = qhca_fault_list_split(list);

    if (!check_specs(&card->config, specs, count_faults(card), error)) {
        return false;
    }
    for (GStrv spec = specs; *spec; spec++) {
        if (!qhca_fault_add(card, *spec, error)) {
            g_prefix_error(error, ERROR_PREFIX);
            return false;
        }
    }
    return true;
}

bool qhca_fault_list_remove(QhcaCard *card, const char *which, GError **error)
{
    /* As with QEMU's other numbers, blanks and a sign may come first. */
    const char *digits = which + strspn(which, " \t\n+");
    guint64 id;

    if (g_str_equal(which, QHCA_ALL_FAULTS)) {
        qhca_fault_clear(card);
        return true;
    }
    if (!g_ascii_string_to_unsigned(digits, 10, 0, UINT32_MAX, &id, NULL)) {
        g_set_error(error, QHCA_ERROR, QHCA_ERROR_INVALID,
                    "clear-fault takes an id or 'all', not '%s'", which);
        return false;
    }
    return qhca_fault_remove(card, id, error);
}

static void append(char **pending, const char *list)
{
    g_autofree char *old = *pending;

    *pending = old ? g_strconcat(old, SEPARATOR, list, NULL) : g_strdup(list);
}

bool qhca_fault_list_append(char **pending, const char *list,
                            const QhcaConfig *config, const QhcaCard *card,
                            GError **error)
{
    g_auto(GStrv) earlier = qhca_fault_list_split(*pending);
    g_auto(GStrv) specs = qhca_fault_list_split(list);

    if (!check_specs(config, specs, count_faults(card) + g_strv_length(earlier),
                     error)) {
        return false;
    }
    append(pending, list);
    return true;
}

static bool has_fault(const QhcaCard *card, const char *spec)
{
    QhcaFaultInfo info;

    for (unsigned i = 0; qhca_fault_get(card, i, &info); i++) {
        if (g_str_equal(info.spec, spec)) {
            return true;
        }
    }
    return false;
}

void qhca_fault_list_drop_known(char **pending, const QhcaCard *card)
{
    g_auto(GStrv) specs = qhca_fault_list_split(*pending);

    g_clear_pointer(pending, g_free);
    for (GStrv spec = specs; *spec; spec++) {
        if (!has_fault(card, *spec)) {
            append(pending, *spec);
        }
    }
}
