/* SPDX-License-Identifier: GPL-2.0-or-later */
/* qhca-server's command line. */
#include "server.h"

static char *socket_path;
static char *face;
static char *netdev;
static char *control_path;
static char **settings;
static char *pcap_path;
static char **trace_patterns;
static char *trace_path;
static gboolean persist;
static gboolean check_only;

/* As file names, the values reach us as they are, whatever the locale. */
static const GOptionEntry entries[] = {
    { "socket", 0, 0, G_OPTION_ARG_FILENAME, &socket_path,
      "Where to wait for QEMU's vfio-user-pci device", "PATH" },
    { "face", 0, 0, G_OPTION_ARG_FILENAME, &face,
      "What the guest sees: native (the default) or mlx5", "NAME" },
    { "netdev", 0, 0, G_OPTION_ARG_FILENAME, &netdev,
      "What the port is plugged into (default: user)", "TYPE,..." },
    { "device-opt", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &settings,
      "A property of the card; 'help' lists the face's", "KEY=VALUE" },
    { "check", 0, 0, G_OPTION_ARG_NONE, &check_only,
      "Only judge the card's properties, and exit", NULL },
    { "control", 0, 0, G_OPTION_ARG_FILENAME, &control_path,
      "A QMP socket, for inspection and faults", "PATH" },
    { "persist", 0, 0, G_OPTION_ARG_NONE, &persist,
      "When QEMU has gone, wait for the next one", NULL },
    { "pcap", 0, 0, G_OPTION_ARG_FILENAME, &pcap_path, "Capture the wire",
      "FILE" },
    { "trace", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &trace_patterns,
      "Trace these events, such as 'qhca_*'", "PATTERN" },
    { "trace-file", 0, 0, G_OPTION_ARG_FILENAME, &trace_path,
      "Trace to this file, not to standard error", "FILE" },
    { NULL }
};

static const char netdev_help[] =
    "--netdev takes these of QEMU's network options:\n"
    "  user[,restrict=on][,ipv6=off][,hostfwd=tcp|udp:[ADDR]:PORT-[ADDR]:PORT]\n"
    "  tap,ifname=NAME\n"
    "  tap,fd=N\n"
    "  stream,addr.type=unix,addr.path=PATH[,server=on|,reconnect-ms=N]\n"
    "  stream,addr.type=inet,addr.host=HOST,addr.port=N[,server=on|,reconnect-ms=N]\n"
    "  stream,addr.type=fd,addr.str=N[,server=on]\n";

static void parse_arguments(int argc, char **argv)
{
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_autoptr(GError) error = NULL;

    g_option_context_set_summary(
        context, "Serves qhca, an emulated RDMA card, to QEMU's vfio-user-pci "
                 "device.\nThat came with QEMU 10.1; QEMU 11.1 is tested.");
    g_option_context_set_description(context, netdev_help);
    g_option_context_add_main_entries(context, entries, NULL);
    if (!g_option_context_parse(context, &argc, &argv, &error)) {
        qhca_die("%s; see --help", error->message);
    }
    if (argc > 1) {
        qhca_die("'%s' is no option; see --help", argv[1]);
    }
}

static void configure(QhcaServer *s)
{
    qhca_config_init(&s->config);
    if (face) {
        qhca_props_set_face(s, face);
    }
    s->first_faults = g_ptr_array_new_with_free_func(g_free);
    for (char **setting = settings; setting && *setting; setting++) {
        if (g_str_equal(*setting, "help")) {
            qhca_props_print_help(s);
            exit(EXIT_SUCCESS);
        }
        qhca_props_set(s, *setting);
    }
    if (!socket_path && !check_only) {
        qhca_die("--socket is missing; see --help");
    }
    s->client.persist = persist;
}

static void start_tracing(QhcaServer *s)
{
    s->trace_file = trace_path ? fopen(trace_path, "we") : stderr;
    if (!s->trace_file) {
        qhca_die("cannot write %s: %s", trace_path, g_strerror(errno));
    }
    for (char **pattern = trace_patterns; pattern && *pattern; pattern++) {
        qhca_trace_enable(s, *pattern);
    }
}

int main(int argc, char **argv)
{
    static QhcaServer server;

    qhca_process_init();
    parse_arguments(argc, argv);
    configure(&server);
    if (check_only) {
        qhca_host_init(&server);
        return EXIT_SUCCESS;
    }
    /*
     * This comes before we open anything else. Otherwise a wrong descriptor
     * number in --netdev could name one of our own files.
     */
    qhca_net_open(&server, netdev ? netdev : "user");
    if (pcap_path) {
        qhca_pcap_open(&server.net, pcap_path);
    }
    start_tracing(&server);
    qhca_host_init(&server);
    /*
     * The sockets come last: a script that sees one knows that all the set-up
     * before it has succeeded.
     */
    qhca_client_listen(&server, socket_path);
    qhca_control_listen(&server.control, control_path);
    qhca_host_serve(&server);
    return EXIT_SUCCESS;
}
