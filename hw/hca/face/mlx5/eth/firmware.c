/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The registers by which `devlink dev info` learns the firmware's version. */
#include "face/mlx5/eth/port.h"

#define BOOT_IMAGE 1 /* the only component, which has index 0 */
#define VERSION_INFO 1

QhcaReason qhca_mlx5_read_catalogue(QhcaCard *card, uint8_t *reg)
{
    uint8_t *registers = MLX5_AT(mcam_reg, reg, mng_access_reg_cap_mask);

    memset(registers, 0, reg + MLX5_BYTES(mcam_reg) - registers);
    if (!MLX5_GET(mcam_reg, reg, access_reg_group)) {
        MLX5_SET(mcam_access_reg, registers, mcqs, 1);
        MLX5_SET(mcam_access_reg, registers, mcqi, 1);
    }
    return QHCA_OK;
}

QhcaReason qhca_mlx5_read_component(QhcaCard *card, uint8_t *reg)
{
    uint32_t index = MLX5_GET(mcqs_reg, reg, component_index);

    memset(reg, 0, MLX5_BYTES(mcqs_reg));
    MLX5_SET(mcqs_reg, reg, last_index_flag, 1);
    MLX5_SET(mcqs_reg, reg, identifier, BOOT_IMAGE);
    return index ?
               qhca_mlx5_lacks(card, "component %u of its firmware", index) :
               QHCA_OK;
}

QhcaReason qhca_mlx5_read_version(QhcaCard *card, uint8_t *reg)
{
    if (MLX5_GET(mcqi_reg, reg, component_index) ||
        MLX5_GET(mcqi_reg, reg, read_pending_component) ||
        MLX5_GET(mcqi_reg, reg, info_type) != VERSION_INFO ||
        MLX5_GET(mcqi_reg, reg, offset)) {
        return qhca_mlx5_lacks(card,
                               "more of its firmware than the running version");
    }
    MLX5_SET(mcqi_version, MLX5_AT(mcqi_reg, reg, data), version,
             QHCA_MLX5_FIRMWARE_MAJOR << 24 | QHCA_MLX5_FIRMWARE_MINOR << 16 |
                 QHCA_MLX5_FIRMWARE_SUBMINOR);
    return QHCA_OK;
}
