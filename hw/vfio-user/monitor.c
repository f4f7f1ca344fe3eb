/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The commands of the control socket. They are QEMU's, on the properties of
 * hw/qemu/monitor.c. There is one card, so any path or name stands for it.
 */
#include "fault.h"
#include "inspect/inspect.h"
#include "server.h"

#define NOTHING "{}"
#define TABLE_PREFIX "inspect-"

#define fail(error, ...) \
    g_set_error((error), QHCA_ERROR, QHCA_ERROR_INVALID, __VA_ARGS__)

static json_object *member(json_object *object, const char *name,
                           json_type type, GError **error)
{
    json_object *value;

    if (!json_object_object_get_ex(object, name, &value) ||
        !json_object_is_type(value, type)) {
        fail(error, "'%s' must be given, of type %s", name,
             json_type_to_name(type));
        return NULL;
    }
    return value;
}

static const char *text_member(json_object *object, const char *name,
                               GError **error)
{
    json_object *value = member(object, name, json_type_string, error);
    const char *text = json_object_get_string(value);

    if (value && strlen(text) != json_object_get_string_len(value)) {
        fail(error, "'%s' has a NUL character", name);
        return NULL;
    }
    return text;
}

bool qhca_monitor_add_faults(QhcaServer *s, const char *specs, GError **error)
{
    g_auto(GStrv) list = g_strsplit(specs, ";", -1);
    unsigned count = g_strv_length(list);
    QhcaFaultInfo last;
    bool ok = true;

    if (!count) {
        fail(error, "fault: the spec is empty");
        return false;
    }
    if (count > QHCA_MAX_FAULTS ||
        qhca_fault_get(s->card, QHCA_MAX_FAULTS - count, &last)) {
        fail(error, "fault: a card holds at most %d", QHCA_MAX_FAULTS);
        return false;
    }
    for (unsigned i = 0; ok && i < count; i++) {
        ok = qhca_fault_check(list[i], error);
    }
    for (unsigned i = 0; ok && i < count; i++) {
        ok = qhca_fault_add(s->card, list[i], error);
    }
    g_prefix_error(error, "fault: ");
    return ok;
}

static bool clear_fault(QhcaServer *s, const char *which, GError **error)
{
    guint64 id;

    if (g_str_equal(which, "all")) {
        qhca_fault_clear(s->card);
        return true;
    }
    if (!g_ascii_string_to_unsigned(which, 10, 0, UINT32_MAX, &id, NULL)) {
        fail(error, "clear-fault takes an id or 'all', not '%s'", which);
        return false;
    }
    return qhca_fault_remove(s->card, id, error);
}

static bool set_offset(QhcaServer *s, json_object *arguments, GError **error)
{
    json_object *value = member(arguments, "value", json_type_int, error);
    int64_t offset = json_object_get_int64(value);

    if (offset < 0 || offset > UINT32_MAX) {
        fail(error, "inspect-offset must be from 0 to %u", UINT32_MAX);
        return false;
    }
    s->control.inspect_offset = offset;
    return value;
}

static bool set_property(QhcaServer *s, const char *name,
                         json_object *arguments, GError **error)
{
    bool adds = g_str_equal(name, "fault");
    const char *text;

    if (g_str_equal(name, "inspect-offset")) {
        return set_offset(s, arguments, error);
    }
    if (!adds && !g_str_equal(name, "clear-fault")) {
        fail(error, "there is no property '%s' to set", name);
        return false;
    }
    text = text_member(arguments, "value", error);
    return text && (adds ? qhca_monitor_add_faults(s, text, error) :
                           clear_fault(s, text, error));
}

static char *qom_set(QhcaServer *s, json_object *arguments, GError **error)
{
    const char *name = text_member(arguments, "property", error);

    return name && set_property(s, name, arguments, error) ? g_strdup(NOTHING) :
                                                             NULL;
}

static char *qom_get(QhcaServer *s, json_object *arguments, GError **error)
{
    const char *name = text_member(arguments, "property", error);
    uint32_t offset = s->control.inspect_offset;

    if (!name) {
        return NULL;
    }
    for (unsigned table = 0; qhca_inspect_name(table); table++) {
        if (g_str_has_prefix(name, TABLE_PREFIX) &&
            g_str_equal(name + strlen(TABLE_PREFIX),
                        qhca_inspect_name(table))) {
            s->control.inspect_offset = 0;
            return qhca_inspect(s->card, table, offset);
        }
    }
    fail(error, "there is no property '%s' to get; see qom-list", name);
    return NULL;
}

static char *qom_list(QhcaServer *s, json_object *arguments, GError **error)
{
    GString *list =
        g_string_new("[{\"name\": \"fault\", \"type\": \"string\"}, "
                     "{\"name\": \"clear-fault\", \"type\": \"string\"}, "
                     "{\"name\": \"inspect-offset\", \"type\": \"uint32\"}");

    for (unsigned table = 0; qhca_inspect_name(table); table++) {
        g_string_append_printf(
            list, ", {\"name\": \"" TABLE_PREFIX "%s\", \"type\": \"any\"}",
            qhca_inspect_name(table));
    }
    return g_string_free(g_string_append_c(list, ']'), false);
}

static char *set_link(QhcaServer *s, json_object *arguments, GError **error)
{
    json_object *up = member(arguments, "up", json_type_boolean, error);

    if (!up) {
        return NULL;
    }
    s->net.unplugged = !json_object_get_boolean(up);
    return g_strdup(NOTHING);
}

static char *quit(QhcaServer *s, json_object *arguments, GError **error)
{
    s->quit = true;
    return g_strdup(NOTHING);
}

static char *negotiate(QhcaServer *s, json_object *arguments, GError **error)
{
    return g_strdup(NOTHING);
}

static const struct {
    const char *name;
    char *(*run)(QhcaServer *s, json_object *arguments, GError **error);
} commands[] = {
    { "qmp_capabilities", negotiate },
    { "qom-get", qom_get },
    { "qom-list", qom_list },
    { "qom-set", qom_set },
    { "quit", quit },
    { "set_link", set_link },
};

char *qhca_monitor_execute(QhcaServer *s, json_object *request, GError **error)
{
    const char *name = text_member(request, "execute", error);
    json_object *arguments = NULL;

    if (!name) {
        return NULL;
    }
    json_object_object_get_ex(request, "arguments", &arguments);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (g_str_equal(name, commands[i].name)) {
            return commands[i].run(s, arguments, error);
        }
    }
    fail(error, "qhca-server has no command '%s'", name);
    return NULL;
}
