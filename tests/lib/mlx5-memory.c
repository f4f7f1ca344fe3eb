/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Device memory and page faults of an mlx5 card. */
#include "mlx5.h"

MlxCmd *mlx_dm_alloc_cmd(Drv *drv, uint64_t address, uint32_t length)
{
    MlxCmd *cmd =
        mlx_cmd(drv, MLX5_CMD_OP_ALLOC_MEMIC, MLX5_BYTES(alloc_memic_in),
                MLX5_BYTES(alloc_memic_out));

    MLX5_SET64(alloc_memic_in, cmd->in, range_start_addr, address);
    MLX5_SET(alloc_memic_in, cmd->in, range_size,
             (length + DRV_PAGE - 1) / DRV_PAGE * DRV_PAGE);
    MLX5_SET(alloc_memic_in, cmd->in, memic_size, length);
    return cmd;
}

MlxCmd *mlx_dm_free_cmd(Drv *drv, uint64_t address)
{
    MlxCmd *cmd = mlx_cmd(drv, MLX5_CMD_OP_DEALLOC_MEMIC,
                          MLX5_BYTES(dealloc_memic_in), 0);

    MLX5_SET64(dealloc_memic_in, cmd->in, memic_start_addr, address);
    return cmd;
}

MlxEq *mlx_paging_eq_new(Drv *drv)
{
    return mlx_eq_new(drv, 1U << MLX5_EVENT_TYPE_PAGE_FAULT,
                      MLX_CONTROL_VECTOR);
}

bool mlx_poll_page_fault(MlxEq *eq, MlxPageFault *fault)
{
    uint8_t eqe[MLX_ENTRY_BYTES];
    const uint8_t *data = MLX5_AT(eqe, eqe, data);
    uint32_t token;

    if (!mlx_poll_event(eq, eqe)) {
        return false;
    }
    g_assert_cmpuint(MLX5_GET(eqe, eqe, type), ==, MLX5_EVENT_TYPE_PAGE_FAULT);
    g_assert_cmpuint(MLX5_GET(eqe, eqe, sub_type), ==,
                     MLX5_PFAULT_SUBTYPE_RDMA);
    token = qhca_get_be32(data + MLX5_PFAULT_TOKEN_OFFSET);
    *fault = (MlxPageFault){
        .qpn = token & QHCA_NUMBER_MASK,
        .type = token >> 24,
        .key = qhca_get_be32(data + MLX5_PFAULT_KEY_OFFSET),
        .length = qhca_get_be32(data + MLX5_PFAULT_LENGTH_OFFSET),
        .iova = qhca_get_be64(data + MLX5_PFAULT_ADDRESS_OFFSET),
    };
    return true;
}

MlxCmd *mlx_resume_cmd(Drv *drv, const MlxPageFault *fault, bool failed)
{
    MlxCmd *cmd = mlx_cmd(drv, MLX5_CMD_OP_PAGE_FAULT_RESUME,
                          MLX5_BYTES(page_fault_resume_in), 0);
    uint8_t *info = MLX5_AT(page_fault_resume_in, cmd->in, page_fault_info);

    MLX5_SET(trans_page_fault_info, info, error, failed);
    MLX5_SET(trans_page_fault_info, info, page_fault_type, fault->type);
    MLX5_SET(trans_page_fault_info, info, fault_token, fault->qpn);
    return cmd;
}
