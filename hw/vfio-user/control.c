/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The control socket: QMP's framing. Like QEMU, it serves one client at a
 * time. It takes one command per turn of the loop, and none while an answer
 * is unread, so no client can hold the card up or fill our memory.
 */
#include "server.h"

#define MAX_REQUEST_BYTES (64 * 1024)
#define READ_BYTES 4096

static const char greeting[] =
    "{\"QMP\": {\"version\": {\"qemu\": {\"major\": 0, \"minor\": 0, "
    "\"micro\": 0}, \"package\": \"qhca-server\"}, \"capabilities\": []}}\r\n";

void qhca_control_listen(QhcaControl *control, const char *path)
{
    control->listener = -1;
    control->fd = -1;
    control->parser = json_tokener_new();
    control->input = g_string_new(NULL);
    control->output = g_string_new(NULL);
    json_tokener_set_flags(control->parser, JSON_TOKENER_VALIDATE_UTF8);
    if (path) {
        QhcaAddress address;

        qhca_address_unix(&address, path);
        control->listener = qhca_socket_listen(&address);
        g_free(address.name);
    }
}

static void control_begin_request(QhcaControl *control)
{
    json_tokener_reset(control->parser);
    control->request_bytes = 0;
}

static void control_close(QhcaControl *control)
{
    close(control->fd);
    control->fd = -1;
    control->inspect_offset = 0;
    g_string_truncate(control->input, 0);
    g_string_truncate(control->output, 0);
    control_begin_request(control);
}

static void control_append_json(QhcaControl *control, json_object *value)
{
    g_string_append(control->output, json_object_to_json_string(value));
}

static void control_begin_error(QhcaControl *control, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    json_object *description = json_object_new_string(valid);

    g_string_append(control->output,
                    "{\"error\": {\"class\": \"GenericError\", \"desc\": ");
    control_append_json(control, description);
    g_string_append_c(control->output, '}');
    json_object_put(description);
}

static void control_answer(QhcaServer *s, json_object *request)
{
    QhcaControl *control = &s->control;
    g_autoptr(GError) error = NULL;
    g_autofree char *result = qhca_monitor_execute(s, request, &error);
    json_object *id;

    if (result) {
        g_string_append_printf(control->output, "{\"return\": %s", result);
    } else {
        control_begin_error(control, error->message);
    }
    if (json_object_object_get_ex(request, "id", &id)) {
        g_string_append(control->output, ", \"id\": ");
        control_append_json(control, id);
    }
}

static void control_parse(QhcaServer *s)
{
    QhcaControl *control = &s->control;
    GString *input = control->input;
    json_object *request =
        json_tokener_parse_ex(control->parser, input->str, input->len);
    enum json_tokener_error status = json_tokener_get_error(control->parser);
    size_t used = input->len;

    control->request_bytes += used;
    if (status == json_tokener_success) {
        used = json_tokener_get_parse_end(control->parser);
        control_answer(s, request);
        json_object_put(request);
    } else if (status != json_tokener_continue) {
        control_begin_error(control, "the request is not JSON");
    } else if (control->request_bytes > MAX_REQUEST_BYTES) {
        control_begin_error(control, "the request is too long");
    }
    g_string_erase(input, 0, used);
    if (control->output->len) {
        g_string_append(control->output, "}\r\n");
        control_begin_request(control);
    }
}

static void control_read(QhcaControl *control)
{
    char data[READ_BYTES];
    ssize_t got = read(control->fd, data, sizeof(data));

    if (got > 0) {
        g_string_append_len(control->input, data, got);
    } else if (!qhca_would_block(got)) {
        control_close(control);
    }
}

static void control_write(QhcaControl *control)
{
    GString *output = control->output;
    ssize_t sent = write(control->fd, output->str, output->len);

    if (sent >= 0) {
        g_string_erase(output, 0, sent);
    } else if (!qhca_would_block(sent)) {
        control_close(control);
    }
}

void qhca_control_prepare(QhcaControl *control, QhcaWait *wait)
{
    bool has_work = control->output->len || control->input->len;

    control->slot = qhca_wait_for_fd(
        wait, control->fd < 0 ? control->listener : control->fd,
        has_work ? POLLOUT : POLLIN);
}

void qhca_control_dispatch(QhcaServer *s, const QhcaWait *wait)
{
    QhcaControl *control = &s->control;

    if (!qhca_wait_events(wait, control->slot)) {
        return;
    }
    if (control->fd < 0) {
        control->fd = qhca_socket_accept(control->listener);
        g_string_assign(control->output, control->fd < 0 ? "" : greeting);
    }
    if (control->fd >= 0 && !control->output->len && !control->input->len) {
        control_read(control);
    }
    if (control->input->len && !control->output->len) {
        control_parse(s);
    }
    if (control->output->len) {
        control_write(control);
    }
}
