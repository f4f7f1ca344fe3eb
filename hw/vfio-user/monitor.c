/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The commands of the control socket. They are QEMU's, on the properties of
 * hw/qemu/monitor.c. There is one card, so any path or name stands for it.
 */
#include "fault_list.h"
#include "inspect/inspect.h"
#include "properties.h"
#include "server.h"

#define NOTHING "{}"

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
    bool adds = g_str_equal(name, QHCA_MONITOR_ADD_FAULTS);
    const char *text;

    if (g_str_equal(name, QHCA_MONITOR_TABLE_OFFSET)) {
        return set_offset(s, arguments, error);
    }
    if (!adds && !g_str_equal(name, QHCA_MONITOR_REMOVE_FAULTS)) {
        fail(error, "there is no property '%s' to set", name);
        return false;
    }
    text = text_member(arguments, "value", error);
    return text && (adds ? qhca_fault_list_add(s->card, text, error) :
                           qhca_fault_list_remove(s->card, text, error));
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
        if (g_str_has_prefix(name, QHCA_MONITOR_TABLE_PREFIX) &&
            g_str_equal(name + strlen(QHCA_MONITOR_TABLE_PREFIX),
                        qhca_inspect_name(table))) {
            s->control.inspect_offset = 0;
            return qhca_inspect(s->card, table, offset);
        }
    }
    fail(error, "there is no property '%s' to get; see qom-list", name);
    return NULL;
}

static void list_property(GString *list, const char *prefix, const char *name,
                          const char *type)
{
    g_string_append_printf(list, "%s{\"name\": \"%s%s\", \"type\": \"%s\"}",
                           list->len ? ", " : "[", prefix, name, type);
}

static char *qom_list(QhcaServer *s, json_object *arguments, GError **error)
{
    GString *list = g_string_new(NULL);

    list_property(list, "", QHCA_MONITOR_ADD_FAULTS, "string");
    list_property(list, "", QHCA_MONITOR_REMOVE_FAULTS, "string");
    list_property(list, "", QHCA_MONITOR_TABLE_OFFSET, "uint32");
    for (unsigned table = 0; qhca_inspect_name(table); table++) {
        list_property(list, QHCA_MONITOR_TABLE_PREFIX, qhca_inspect_name(table),
                      "any");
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
