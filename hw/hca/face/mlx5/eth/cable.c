/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The cable that `ethtool -m` and tools for inventories ask about: a passive
 * QSFP28 one, with the single page of memory that SFF-8636 gives those.
 */
#include "face/mlx5/eth/port.h"

#define NUM_LANES 4
#define LANE_SHIFT 16 /* in a lane's mapping, above its module */
#define I2C_ADDRESS 0x50
#define MEMORY_BYTES 256
#define MAX_READ_BYTES (MLX5_BYTES(mcia_reg) - MLX5_OFFSET(mcia_reg, dwords))

#define QSFP28 0x11
#define UPPER_PAGE 128
#define VENDOR_NAME 148
#define VENDOR "qhca            "
#define BASE_CHECK_CODE 191
#define EXTENDED_CHECK_CODE 223

QhcaReason qhca_mlx5_read_lanes(QhcaCard *card, uint8_t *reg)
{
    uint8_t *mapping = MLX5_AT(pmlp_reg, reg, lane0_module_mapping);

    MLX5_SET(pmlp_reg, reg, width, NUM_LANES);
    for (uint32_t lane = 0; lane < NUM_LANES; lane++) {
        mapping = qhca_put_be32(mapping, lane << LANE_SHIFT);
    }
    return QHCA_OK;
}

static void put_check_code(uint8_t *memory, unsigned first, unsigned code)
{
    for (unsigned i = first; i < code; i++) {
        memory[code] += memory[i];
    }
}

QhcaReason qhca_mlx5_read_cable(QhcaCard *card, uint8_t *reg)
{
    uint32_t offset = MLX5_GET(mcia_reg, reg, device_address);
    uint32_t size = MLX5_GET(mcia_reg, reg, size);
    uint8_t memory[MEMORY_BYTES] = {
        [0] = QSFP28,          /* the identifier */
        [2] = 0x04,            /* it has no further pages */
        [UPPER_PAGE] = QSFP28, /* the same again */
        [130] = 0x23,          /* no separable connector */
        [131] = 0x80,          /* byte 192 has the link mode */
        [147] = 0xa0,          /* unequalized copper */
        [192] = 0x0b,          /* 100GBASE-CR4 */
    };

    if (MLX5_GET(mcia_reg, reg, module) ||
        MLX5_GET(mcia_reg, reg, i2c_device_address) != I2C_ADDRESS) {
        return qhca_mlx5_lacks(card, "I2C address 0x%x of module %u",
                               MLX5_GET(mcia_reg, reg, i2c_device_address),
                               MLX5_GET(mcia_reg, reg, module));
    }
    if (size > MAX_READ_BYTES || offset + size > MEMORY_BYTES) {
        return QHCA_BAD_PARAMETER(
            card,
            "MCIA reads %u bytes at %u, but may read at most %d of the cable's %d",
            size, offset, MAX_READ_BYTES, MEMORY_BYTES);
    }
    /* As on any such cable, the number of the page has no effect. */
    qhca_put_bytes(memory + VENDOR_NAME, VENDOR, strlen(VENDOR));
    put_check_code(memory, UPPER_PAGE, BASE_CHECK_CODE);
    put_check_code(memory, BASE_CHECK_CODE + 1, EXTENDED_CHECK_CODE);
    memcpy(MLX5_AT(mcia_reg, reg, dwords), memory + offset, size);
    return QHCA_OK;
}
