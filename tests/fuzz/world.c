/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The objects and addresses of the live state, and how a step's fields choose
 * among them. A change here changes FUZZ_FORMAT_VERSION.
 */
#include "../unit/wire.h"
#include "world.h"

void side_add(Side *side, unsigned kind, Object object)
{
    Pool *pool = &side->pools[kind];

    pool->count = MIN(pool->count + 1, G_N_ELEMENTS(pool->at));
    pool->at[pool->count - 1] = object;
}

Object *side_pick(Side *side, unsigned kind, uint8_t choice)
{
    Pool *pool = &side->pools[kind];

    return &pool->at[choice < 128 ?
                         choice % pool->count :
                         pool->count - 1 - (255 - choice) % pool->count];
}

unsigned side_owner(const Side *side, const Object *object)
{
    return object->uar - side->first_uar;
}

uint64_t side_address(Side *side, uint8_t choice, uint64_t good)
{
    const DrvQp *qp = SIDE_PICK(side, QP, QP_RC)->qp;
    const uint64_t others[] = {
        good,
        SIM_NO_RAM,
        side->bars[0],
        side->bars[0] + QHCA_MSIX_TABLE_OFFSET,
        side->bars[1] + QHCA_UAR_STRIDE,
        side->bars[2],
        side->peer->bars[0],
        UINT64_MAX - DRV_PAGE + 1,
        good + 1,
        side->drv->cmdq_addr,
        qp->sq.buf->pages[0],
        qp->send_cq->ring.buf->pages[0],
    };

    return choice % 32 < G_N_ELEMENTS(others) ? others[choice % 32] : good;
}

struct qhca_av world_av(unsigned to_station, unsigned gid_index)
{
    struct qhca_av av = drv_av(to_station, gid_index);

    world_gid(to_station, gid_index, av.dgid);
    return av;
}

struct qhca_av side_av(const Side *side, unsigned choice)
{
    static const uint8_t gids[NUM_ADDRESSES] = { DRV_GID_IPV4, GID_MACSEC,
                                                 DRV_GID_IPV6, DRV_GID_IPV4,
                                                 GID_VLAN };
    unsigned which = choice % NUM_ADDRESSES;
    struct qhca_av av =
        world_av((which == 2 ? side : side->peer)->index + 1, gids[which]);

    if (which == 3) {
        world_group(0, av.dgid);
        memcpy(av.dmac, (uint8_t[6]){ 1, 0, 0x5e }, sizeof(av.dmac));
    }
    return av;
}

uint64_t side_store(Side *side, const void *data, size_t length)
{
    uint64_t addr =
        drv_mem_alloc(side->drv, (length / DRV_PAGE + 1) * DRV_PAGE, DRV_PAGE);

    drv_mem_write(side->drv, addr, data, length);
    return addr;
}

void world_gid(unsigned station, unsigned index, uint8_t gid[16])
{
    bool ipv6 = index == DRV_GID_IPV6 || index == GID_BYSTANDER;

    drv_station_gid(station, ipv6 ? DRV_GID_IPV6 : DRV_GID_IPV4, gid);
    gid[14] = index < DRV_NUM_GIDS ? 0 : index;
}

unsigned world_vlan(unsigned gid_index)
{
    return gid_index == GID_VLAN || gid_index == GID_BYSTANDER ? gid_index : 0;
}

RocePacket world_packet(const Side *from, const Side *to, unsigned gid_index)
{
    RocePacket packet = roce_packet(from->index + 1, to->index + 1, 0);

    world_gid(from->index + 1, gid_index, packet.sgid);
    world_gid(to->index + 1, gid_index, packet.dgid);
    packet.vlan_tci = world_vlan(gid_index);
    packet.tagged = packet.vlan_tci != 0;
    return packet;
}

Association world_association(unsigned station, unsigned secy, unsigned an)
{
    Association sa = association(station, secy, an);

    if (secy) {
        sa.flags = (sa.flags | QHCA_SECY_XPN) & ~QHCA_SECY_ENCRYPT;
        sa.key_length = 32;
    }
    return sa;
}

void world_group(unsigned choice, uint8_t group[16])
{
    const uint8_t ipv4[16] = { [10] = 0xff, 0xff, 239, 0, 0, choice / 2 % 4 };
    const uint8_t ipv6[16] = { 0xff, 0x0e, [15] = choice / 2 % 4 };

    memcpy(group, choice % 2 ? ipv6 : ipv4, 16);
}

uint32_t choose_length(uint8_t choice, uint64_t whole)
{
    const uint32_t edges[] = {
        64,         0,     1,         8,    7,        256,
        512,        513,   1024,      1025, 2500,     4096,
        4097,       whole, whole + 1, 40,   1U << 31, (1U << 31) + 1,
        UINT32_MAX,
    };

    return choice < G_N_ELEMENTS(edges) ? edges[choice] : choice;
}

uint32_t choose_access(uint8_t choice)
{
    return DRV_ACCESS_REMOTE ^ (choice & 0x3f) ^ (choice >> 6 << 8);
}

static const Object *span_region(Side *side, const Object *qp, const Span *span)
{
    const Object *region = SIDE_PICK(side, MR, span->key);

    if (region == SIDE_PICK(side, MR, KEY_MAIN) && qp->uar != region->uar) {
        return SIDE_PICK(side, MR,
                         side_owner(side, qp) == OWNER_BYSTANDER ?
                             KEY_BYSTANDER :
                             KEY_KERNEL);
    }
    return region;
}

static uint32_t span_key(const Object *region, const Span *span)
{
    return (region->number & ~QHCA_KEY_TAG_MASK) |
           ((region->number + span->tag % 4) & QHCA_KEY_TAG_MASK);
}

Extent span_resolve(Side *side, const Object *qp, const Span *span)
{
    const Object *region = span_region(side, qp, span);
    uint32_t length = choose_length(span->length, region->length);
    uint64_t start = region->mr->iova, end = start + region->length;
    const uint64_t places[] = {
        start,
        end - length,
        end - length + 1,
        start - 1,
        end,
        (start | (DRV_PAGE - 1)) - 7,
        0,
        -(uint64_t)length,
        start - 8,
        start + 4,
        -(uint64_t)8,
    };
    Extent extent = { .length = length, .key = span_key(region, span) };

    if (region == SIDE_PICK(side, MR, KEY_PHYSICAL)) {
        extent.addr = side_address(side, span->place, start);
    } else if (span->place < G_N_ELEMENTS(places)) {
        extent.addr = places[span->place];
    } else {
        extent.addr = start + span->place * 8;
    }
    return extent;
}

SgeList extent_split(Extent whole, uint8_t choice)
{
    static const uint8_t counts[] = { 1, 0, 2, 3, 4, 7, 12, 13, 30, 31 };
    SgeList list;

    list.count = PICK(counts, choice);
    for (unsigned i = 0; i < list.count; i++) {
        list.at[i] =
            (struct qhca_sge){ whole.addr, whole.length / (list.count - i),
                               whole.key };
        whole.addr += list.at[i].length;
        whole.length -= list.at[i].length;
    }
    return list;
}
