/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The inputs of the commands for the card as a whole, its port and MACsec. */
#include "../../unit/wire.h"
#include "draft.h"

static void draft_set_port(Draft *draft)
{
    static const uint16_t mtus[] = { DRV_PORT_MTU, 1500, 68,
                                     67,           600,  QHCA_ETH_MAX_MTU };
    struct qhca_cmd_set_port cmd = {
        .mtu = PICK(mtus, draft->choice[0]),
        .flags = QHCA_PORT_ENABLED ^ draft->choice[1] % 4,
    };

    drv_station_mac(draft->side->index + 1 + draft->choice[2] % 2 * 8, cmd.mac);
    draft_input(draft, &cmd, sizeof(cmd));
}

/* It may give an entry another's address, so that two entries share one. */
static void draft_set_gid(Draft *draft)
{
    struct qhca_cmd_set_gid cmd = world_gid_entry(
        draft->side->index + 1, (draft->object + draft->choice[0]) % 8);

    cmd.index = draft->object % 8;
    cmd.flags ^= draft->choice[1] % 4;
    cmd.vlan_id = cmd.flags & QHCA_GID_VLAN ? MAX(cmd.vlan_id, 1) : 0;
    cmd.secy =
        cmd.flags & QHCA_GID_MACSEC ? cmd.secy ^ draft->choice[2] % 4 : 0;
    cmd.mac[4] = draft->choice[3] % 2;
    draft_input(draft, &cmd, sizeof(cmd));
}

static void start_ethernet(Draft *draft)
{
    Side *side = draft->side;

    side->eth->tx_producer = side->eth->rx_producer = 0;
    DRAFT(draft, cmd_start_eth,
          side_address(side, draft->choice[0], side->eth->tx_addr),
          side_address(side, draft->choice[1], side->eth->rx_addr),
          ETH_ENTRIES >> draft->choice[2] % 7,
          ETH_ENTRIES >> draft->choice[3] % 7);
}

static void change_association(Draft *draft, unsigned secy, unsigned level,
                               Association sa)
{
    static const uint64_t pns[] = {
        1, 0, UINT32_MAX, UINT32_MAX - 1, UINT64_MAX, 0x80000400, 700
    };
    struct qhca_macsec_path path = macsec_path(secy, level, &sa);
    struct qhca_cmd_set_sa cmd;

    sa.pn = PICK(pns, draft->choice[3]);
    cmd = sa_cmd(secy, level, &sa);
    cmd.flags ^= draft->choice[4] % 8;
    if (draft->opcode == QHCA_CMD_SET_SA) {
        draft_input(draft, &cmd, sizeof(cmd));
    } else {
        draft_input(draft, &path, sizeof(path));
    }
}

static void change_macsec(Draft *draft)
{
    Side *side = draft->side;
    unsigned secy = draft->object % 4;
    unsigned level = (draft->choice[0] + QHCA_MACSEC_TX_SA) % 4;
    bool receives = level >= QHCA_MACSEC_RX_SC ||
                    draft->opcode == QHCA_CMD_SET_RX_SC ||
                    draft->opcode == QHCA_CMD_DELETE_RX_SC;
    Association sa =
        world_association((receives ? side->peer : side)->index + 1,
                          (secy + draft->choice[1]) % 4, draft->choice[2] % 4);
    struct qhca_cmd_rx_sc channel = { secy };
    struct qhca_cmd_set_secy entity;

    switch (draft->opcode) {
    case QHCA_CMD_SET_SECY:
        sa.flags ^= draft->choice[3] % 128;
        entity = secy_cmd(side->drv, secy, &sa);
        entity.replay_window = draft->choice[4];
        draft_input(draft, &entity, sizeof(entity));
        break;
    case QHCA_CMD_SET_RX_SC:
    case QHCA_CMD_DELETE_RX_SC:
        channel.active =
            draft->opcode == QHCA_CMD_SET_RX_SC && draft->choice[3] % 2 == 0;
        memcpy(channel.sci, sa.sci, sizeof(channel.sci));
        draft_input(draft, &channel, sizeof(channel));
        break;
    default:
        change_association(draft, secy, level, sa);
        break;
    }
}

void draft_port_command(Draft *draft)
{
    switch (draft->opcode) {
    case QHCA_CMD_ENABLE:
        DRAFT(draft, cmd_enable,
              draft->side->drv->caps.features ^ draft->choice[0] ^
                  draft->choice[1] << 8,
              QHCA_HW_VERSION);
        break;
    case QHCA_CMD_QUERY_COUNTERS:
        DRAFT(draft, cmd_query_counters, draft->object % 4, draft->choice[0],
              1 + draft->choice[1] * 3);
        break;
    case QHCA_CMD_SET_PORT:
        draft_set_port(draft);
        break;
    case QHCA_CMD_SET_GID:
        draft_set_gid(draft);
        break;
    case QHCA_CMD_CLEAR_GID:
    case QHCA_CMD_DELETE_SECY:
        DRAFT(draft, cmd_object, draft->object);
        break;
    case QHCA_CMD_START_ETH:
        start_ethernet(draft);
        break;
    case QHCA_CMD_SET_SECY:
    case QHCA_CMD_SET_RX_SC:
    case QHCA_CMD_DELETE_RX_SC:
    case QHCA_CMD_SET_SA:
    case QHCA_CMD_DELETE_SA:
    case QHCA_CMD_QUERY_MACSEC:
        change_macsec(draft);
        break;
    default:
        break; /* no input */
    }
}
