/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Moves seeded data between two guests, checks every byte, and times it. */
#include <getopt.h>

#include "lib/transfer.h"

static const char usage[] =
    "Usage: qhca-verify [OPTION...]\n"
    "Run it with the same options on both sides. Sizes take K, M or G.\n"
    "\n"
    "  --op NAME         write (default), write-imm, send, send-imm, read,\n"
    "                    fetch-add, compare-swap, atomic-write or flush\n"
    "  --transport NAME  rc (default), uc or ud\n"
    "  --size N[:N]      bytes in a message, or their range (64K; on UD, the MTU)\n"
    "  --count N         messages, rounded up to whole batches (1000)\n"
    "  --seconds N       run for this long instead\n"
    "  --qps N           QPs (1)\n"
    "  --batch N         requests in one post; each QP has 4 batches in flight (8)\n"
    "  --sges N          pieces of a message (1)\n"
    "  --api NAME        post (ibv_post_send, default) or wr (ibv_wr_*)\n"
    "  --inline          post the data inline\n"
    "  --srq             receive through an SRQ\n"
    "  --events          sleep on completion events instead of spinning\n"
    "  --latency         one message at a time; report post-to-completion time\n"
    "  --lossy           UC and UD messages may go missing; needs an -imm operation\n"
    "  --no-check        do not compare the data\n"
    "  --seed N          chooses data and sizes (1)\n"
    "  --mtu N           path MTU in bytes (the port's)\n"
    "  --ack-timeout N   the QPs' timeout attribute (14)\n"
    "  --retries N       their retry_cnt (7)\n"
    "  --stall SECONDS   fail when nothing completes for this long (20)\n"
    "  --gid-index N     ($QHCA_GID_INDEX)\n"
    "  --from RANK       the initiator (0)\n"
    "  --to RANK         the target (1, or 0 if the initiator is not 0)\n"
    "  --loopback        both sides in this guest\n"
    "  --port N          TCP port of the target's address in $QHCA_ADDRS (18600)\n"
    "  --json            print the result as JSON\n";

static const struct option long_options[] = {
    { "op", required_argument, NULL, 'o' },
    { "transport", required_argument, NULL, 't' },
    { "size", required_argument, NULL, 's' },
    { "count", required_argument, NULL, 'n' },
    { "seconds", required_argument, NULL, 'D' },
    { "qps", required_argument, NULL, 'q' },
    { "batch", required_argument, NULL, 'b' },
    { "sges", required_argument, NULL, 'G' },
    { "api", required_argument, NULL, 'a' },
    { "inline", no_argument, NULL, 'I' },
    { "srq", no_argument, NULL, 'Q' },
    { "events", no_argument, NULL, 'e' },
    { "latency", no_argument, NULL, 'l' },
    { "lossy", no_argument, NULL, 'y' },
    { "no-check", no_argument, NULL, 'N' },
    { "seed", required_argument, NULL, 'S' },
    { "mtu", required_argument, NULL, 'm' },
    { "ack-timeout", required_argument, NULL, 'u' },
    { "retries", required_argument, NULL, 'r' },
    { "stall", required_argument, NULL, 'w' },
    { "gid-index", required_argument, NULL, 'x' },
    { "from", required_argument, NULL, 'F' },
    { "to", required_argument, NULL, 'T' },
    { "loopback", no_argument, NULL, 'L' },
    { "port", required_argument, NULL, 'p' },
    { "json", no_argument, NULL, 'j' },
    { "help", no_argument, NULL, 'h' },
    {},
};

static const char *const transport_names[] = {
    [IBV_QPT_RC] = "rc",
    [IBV_QPT_UC] = "uc",
    [IBV_QPT_UD] = "ud",
};

/* The text of each option that was given, by its letter; "" for a flag. */
static char *given[UINT8_MAX];

static uint64_t number(uint8_t letter, uint64_t fallback, uint64_t min,
                       uint64_t max)
{
    return given[letter] ? parse_number(given[letter], min, max) : fallback;
}

static bool is(uint8_t letter, const char *fallback, const char *name)
{
    return !strcmp(given[letter] ? given[letter] : fallback, name);
}

static void read_arguments(int argc, char **argv)
{
    int letter;

    while ((letter = getopt_long(argc, argv, "h", long_options, NULL)) != -1) {
        if (letter == 'h' || letter == '?') {
            fputs(usage, letter == 'h' ? stdout : stderr);
            exit(letter == 'h' ? 0 : 2);
        }
        given[letter] = optarg ? optarg : "";
    }
    if (optind < argc) {
        fail("unexpected argument '%s'", argv[optind]);
    }
}

static void choose_by_name(struct transfer_options *options)
{
    const struct operation *operation =
        operation_named(given['o'] ? given['o'] : "write");

    for (int type = IBV_QPT_RC; type <= IBV_QPT_UD; type++) {
        if (is('t', "rc", transport_names[type])) {
            options->transport = type;
        }
    }
    options->operation = operation;
    options->wr_api = is('a', "post", "wr");
    if (!options->transport || !(options->wr_api || is('a', "post", "post"))) {
        fail("unknown --transport or --api; see --help");
    }
    /* ibv_post_send() cannot express these. */
    options->wr_api |= operation->opcode == IBV_WR_FLUSH ||
                       operation->opcode == IBV_WR_ATOMIC_WRITE;
    if (options->lossy && !operation->immediate) {
        fail("--lossy needs --op send-imm or write-imm");
    }
}

static void choose_sizes(struct transfer_options *options, enum ibv_mtu mtu)
{
    char *largest = given['s'];
    char *smallest = strsep(&largest, ":");

    if (options->operation->one_word) {
        options->min_size = sizeof(uint64_t);
        options->sges = 1;
        largest = NULL;
    } else if (smallest) {
        options->min_size = parse_number(smallest, 0, 2 * GiB);
    } else {
        options->min_size =
            options->transport == IBV_QPT_UD ? (size_t)128 << mtu : 64 * KiB;
    }
    options->max_size = largest ?
                            parse_number(largest, options->min_size, 2 * GiB) :
                            options->min_size;
}

static struct transfer_options choose_options(enum ibv_mtu port_mtu)
{
    struct transfer_options options = {
        .path = default_path,
        .qps = number('q', 1, 1, 65536),
        .batch = number('b', 8, 1, MAX_BATCH),
        .sges = number('G', 1, 1, MAX_SGES),
        .count = number('n', 1000, 1, UINT32_MAX),
        .duration = number('D', 0, 1, 86400) * SECOND,
        .seed = number('S', 1, 0, UINT32_MAX),
        .patience = number('w', PATIENCE / SECOND, 1, 86400) * SECOND,
        .inline_data = given['I'],
        .srq = given['Q'],
        .events = given['e'],
        .one_at_a_time = given['l'],
        .lossy = given['y'],
        .unchecked = given['N'],
    };
    uint64_t mtu = number('m', 128U << port_mtu, 256, 4096);

    if (!powerof2(mtu)) {
        fail("--mtu must be a power of two");
    }
    options.path.mtu = __builtin_ctzll(mtu / 128);
    options.path.timeout = number('u', default_path.timeout, 0, 31);
    options.path.retry_count = number('r', default_path.retry_count, 0, 7);
    if (options.one_at_a_time) {
        options.qps = 1;
        options.batch = 1;
    }
    choose_by_name(&options);
    choose_sizes(&options, port_mtu);
    return options;
}

static void report(const struct transfer_options *options,
                   const struct transfer_result *result)
{
    double seconds = (double)result->elapsed / SECOND;
    double bandwidth = (double)result->bytes / MiB / seconds;
    double rate = (double)result->messages / seconds;
    double latency = (double)result->median_latency / 1000;

    if (given['j']) {
        printf("{\"op\": \"%s\", \"transport\": \"%s\", \"verified\": %s, "
               "\"messages\": %" PRIu64 ", \"received\": %" PRIu64
               ", \"bytes\": %" PRIu64 ", \"seconds\": %.6f, "
               "\"mib_per_s\": %.2f, \"messages_per_s\": %.0f, "
               "\"latency_us\": %.1f}\n",
               options->operation->name, transport_names[options->transport],
               options->unchecked ? "false" : "true", result->messages,
               result->received, result->bytes, seconds, bandwidth, rate,
               latency);
        return;
    }
    printf("%s %s: %" PRIu64 " messages, %" PRIu64 " bytes %s in %.2f s: ",
           transport_names[options->transport], options->operation->name,
           result->messages, result->bytes,
           options->unchecked ? "moved" : "verified", seconds);
    if (options->one_at_a_time) {
        printf("median latency %.1f us", latency);
    } else {
        printf("%.1f MiB/s, %.0f messages/s", bandwidth, rate);
    }
    if (options->lossy) {
        printf("; %" PRIu64 " arrived", result->received);
    }
    printf("\n");
}

int main(int argc, char **argv)
{
    struct transfer_options options;
    struct transfer_result result;
    unsigned int from, to;
    struct peer peer;
    struct nic nic;

    read_arguments(argc, argv);
    from = number('F', 0, 0, UINT16_MAX);
    to = number('T', from == 0, 0, UINT16_MAX);
    if (given['L']) {
        peer = peer_fork();
    } else if (from == to) {
        fail("--from and --to are the same; use --loopback");
    } else if (own_rank() == from || own_rank() == to) {
        peer = peer_meet(from, to, number('p', PEER_DEFAULT_PORT, 1, 65535));
    } else {
        return 0;
    }

    nic = nic_open();
    nic_use_gid(&nic, (int)number('x', nic.gid_index, 0, UINT8_MAX));
    options = choose_options(nic.mtu);
    result = transfer_run(&nic, &peer, &options);
    peer_finish(&peer);
    if (peer.leads) {
        if (options.lossy && !result.received) {
            fail("no message arrived");
        }
        report(&options, &result);
    }
    return 0;
}
