/* SPDX-License-Identifier: GPL-2.0-or-later */
/* ACCESS_REG, and the registers of the port. */
#include "face/mlx5/eth/port.h"
#include "port/link.h"
#include "verbs/port.h"

#define PORT_REGISTERS 0x50  /* the high byte of their ids */
#define LINK_MODE (1U << 20) /* 100GBASE-CR4 */
#define TROUBLESHOOTING_PAGE 1
/* What that page says of a link that is down. */
#define CLOSED_BY_COMMAND 1
#define CABLE_UNPLUGGED 1024

G_STATIC_ASSERT(QHCA_PORT_SPEED_MBPS == 100000);

/*
 * A write is answered with what a read would give. The argument of a read
 * starts as a copy of the input, which says what is wanted.
 */
typedef struct Register {
    uint16_t id;
    const char *name;
    size_t bytes;
    QhcaReason (*read)(QhcaCard *card, uint8_t *reg);
    QhcaReason (*write)(QhcaCard *card, const uint8_t *reg);
} Register;

static QhcaReason read_description(QhcaCard *card, uint8_t *reg)
{
    memcpy(reg, qhca_mlx5(card)->eth.vport.node_description,
           QHCA_MLX5_NODE_DESCRIPTION_BYTES);
    return QHCA_OK;
}

static QhcaReason write_description(QhcaCard *card, const uint8_t *reg)
{
    memcpy(qhca_mlx5(card)->eth.vport.node_description, reg,
           QHCA_MLX5_NODE_DESCRIPTION_BYTES);
    return QHCA_OK;
}

static QhcaReason read_status(QhcaCard *card, uint8_t *reg)
{
    MLX5_SET(paos_reg, reg, admin_status,
             card->port->flags & QHCA_PORT_ENABLED ? MLX5_PORT_UP :
                                                     MLX5_PORT_DOWN);
    MLX5_SET(paos_reg, reg, oper_status,
             qhca_mlx5_port_is_up(card) ? MLX5_PORT_UP : MLX5_PORT_DOWN);
    return QHCA_OK;
}

static QhcaReason write_status(QhcaCard *card, const uint8_t *reg)
{
    uint32_t status = MLX5_GET(paos_reg, reg, admin_status);
    bool was_up = qhca_mlx5_port_is_up(card);
    QhcaReason reason;

    if (!MLX5_GET(paos_reg, reg, ase)) {
        return QHCA_OK;
    }
    reason = qhca_check_range(card, "the port's status", status, MLX5_PORT_UP,
                              MLX5_PORT_DOWN);
    if (reason) {
        return reason;
    }
    qhca_mlx5_port_enable(card, status == MLX5_PORT_UP);
    if (qhca_mlx5_port_is_up(card) != was_up) {
        qhca_event_raise(card, &card->port->events, QHCA_EVENT_PORT_CHANGE);
    }
    return QHCA_OK;
}

static QhcaReason read_mtu(QhcaCard *card, uint8_t *reg)
{
    MLX5_SET(pmtu_reg, reg, max_mtu, QHCA_ETH_MAX_MTU + QHCA_MLX5_MTU_OVERHEAD);
    MLX5_SET(pmtu_reg, reg, admin_mtu, qhca_mlx5_port_mtu(card));
    MLX5_SET(pmtu_reg, reg, oper_mtu, qhca_mlx5_port_mtu(card));
    return QHCA_OK;
}

static QhcaReason write_mtu(QhcaCard *card, const uint8_t *reg)
{
    return qhca_mlx5_port_set_mtu(card, MLX5_GET(pmtu_reg, reg, admin_mtu));
}

static QhcaReason read_speed(QhcaCard *card, uint8_t *reg)
{
    if (MLX5_GET(ptys_reg, reg, proto_mask) != MLX5_PTYS_EN) {
        return qhca_mlx5_lacks(card, "the speeds of link protocols 0x%x",
                               MLX5_GET(ptys_reg, reg, proto_mask));
    }
    MLX5_SET(ptys_reg, reg, eth_proto_capability, LINK_MODE);
    MLX5_SET(ptys_reg, reg, eth_proto_admin, LINK_MODE);
    MLX5_SET(ptys_reg, reg, eth_proto_oper,
             qhca_mlx5_port_is_up(card) ? LINK_MODE : 0);
    return QHCA_OK;
}

static QhcaReason write_speed(QhcaCard *card, const uint8_t *reg)
{
    uint32_t modes = MLX5_GET(ptys_reg, reg, eth_proto_admin);

    if (MLX5_GET(ptys_reg, reg, an_disable_admin)) {
        return qhca_mlx5_lacks(card, "a link without negotiation");
    }
    return modes & LINK_MODE ? QHCA_OK :
                               qhca_mlx5_lacks(card, "link modes 0x%x", modes);
}

/* The card neither sends pause frames nor heeds them. */
static QhcaReason read_pause(QhcaCard *card, uint8_t *reg)
{
    memset(reg + sizeof(uint32_t), 0, MLX5_BYTES(pfcc_reg) - sizeof(uint32_t));
    return QHCA_OK;
}

static QhcaReason write_pause(QhcaCard *card, const uint8_t *reg)
{
    if (MLX5_GET(pfcc_reg, reg, pptx) || MLX5_GET(pfcc_reg, reg, pprx) ||
        MLX5_GET(pfcc_reg, reg, pfctx) || MLX5_GET(pfcc_reg, reg, pfcrx)) {
        return qhca_mlx5_lacks(card, "pause frames");
    }
    return QHCA_OK;
}

static QhcaReason read_diagnosis(QhcaCard *card, uint8_t *reg)
{
    uint32_t page = MLX5_GET(pddr_reg, reg, page_select);

    if (page != TROUBLESHOOTING_PAGE) {
        return qhca_mlx5_lacks(card, "page %u of PDDR", page);
    }
    MLX5_SET(pddr_troubleshooting_page, MLX5_AT(pddr_reg, reg, page_data),
             status_opcode,
             qhca_mlx5_port_is_up(card) ? 0 :
             qhca_link_is_up(card)      ? CLOSED_BY_COMMAND :
                                          CABLE_UNPLUGGED);
    return QHCA_OK;
}

static const Register registers[] = {
    { MLX5_REG_NODE_DESC, "NODE_DESC", QHCA_MLX5_NODE_DESCRIPTION_BYTES,
      read_description, write_description },
    { MLX5_REG_PAOS, "PAOS", MLX5_BYTES(paos_reg), read_status, write_status },
    { MLX5_REG_PMTU, "PMTU", MLX5_BYTES(pmtu_reg), read_mtu, write_mtu },
    { MLX5_REG_PTYS, "PTYS", MLX5_BYTES(ptys_reg), read_speed, write_speed },
    { MLX5_REG_PFCC, "PFCC", MLX5_BYTES(pfcc_reg), read_pause, write_pause },
    { MLX5_REG_PDDR, "PDDR", MLX5_BYTES(pddr_reg), read_diagnosis },
    { MLX5_REG_PMLP, "PMLP", MLX5_BYTES(pmlp_reg), qhca_mlx5_read_lanes },
    { MLX5_REG_MCIA, "MCIA", MLX5_BYTES(mcia_reg), qhca_mlx5_read_cable },
    { MLX5_REG_MCAM, "MCAM", MLX5_BYTES(mcam_reg), qhca_mlx5_read_catalogue },
    { MLX5_REG_MCQS, "MCQS", MLX5_BYTES(mcqs_reg), qhca_mlx5_read_component },
    { MLX5_REG_MCQI, "MCQI", MLX5_BYTES(mcqi_reg), qhca_mlx5_read_version },
    { MLX5_REG_PPCNT, "PPCNT", MLX5_BYTES(ppcnt_reg),
      qhca_mlx5_read_port_counters },
};

static const Register *find_register(uint32_t id)
{
    for (size_t i = 0; i < G_N_ELEMENTS(registers); i++) {
        if (registers[i].id == id) {
            return &registers[i];
        }
    }
    return NULL;
}

static QhcaReason access_register(QhcaCard *card, const QhcaMlx5Call *call)
{
    const uint8_t *in = MLX5_AT(access_register_in, call->in, register_data);
    uint8_t *out = MLX5_AT(access_register_out, call->out, register_data);
    uint32_t id = MLX5_GET(access_register_in, call->in, register_id);
    const Register *reg = find_register(id);
    QhcaReason reason;

    if (!reg) {
        return qhca_mlx5_lacks(card, "register 0x%x", id);
    }
    reason = qhca_check_range(card, "the modifier of ACCESS_REG", call->op_mod,
                              0, MLX5_ACCESS_REGISTER_IN_OP_MOD_READ);
    /* Linux calls its own port 0 in some registers, and 1 in others. */
    if (!reason && id >> 8 == PORT_REGISTERS) {
        reason = qhca_check_range(card, "a register's port",
                                  MLX5_GET(paos_reg, in, local_port), 0,
                                  QHCA_PORT_NUMBER);
    }
    if (!reason && call->op_mod == MLX5_ACCESS_REGISTER_IN_OP_MOD_WRITE) {
        reason = reg->write ? reg->write(card, in) :
                              qhca_mlx5_lacks(card, "a writable %s", reg->name);
    }
    memcpy(out, in, reg->bytes);
    return reason ? reason : reg->read(card, out);
}

const QhcaMlx5Command qhca_mlx5_register_commands[] = {
    { MLX5_CMD_OP_ACCESS_REG, access_register },
    { 0 },
};
