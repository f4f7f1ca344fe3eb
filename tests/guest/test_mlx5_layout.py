# SPDX-License-Identifier: GPL-2.0-or-later
"""The mlx5 face's table of fields agrees with the headers of the guests' kernel."""

import re
import subprocess

import pytest

from qhca_launcher import paths

CARD = paths.REPO / "hw/hca"
LAYOUT = CARD / "face/mlx5/layout"
TABLES = sorted(set(LAYOUT.glob("*.h")) - {LAYOUT / "field.h"})
LINUX_HEADERS = ("driver.h", "cq.h", "device.h", "doorbell.h", "fs.h", "port.h", "qp.h", "vport.h")

# Constants that Linux has only under another name, or at another place in their word.
RENAMED = {
    "MLX5_AV_IS_WHOLE": "MLX5_EXTENDED_UD_AV",
    "MLX5_DATA_IS_INLINE": "MLX5_INLINE_SEG",
    "MLX5_LIST_END_KEY": "be32_to_cpu(MLX5_TERMINATE_SCATTER_LIST_LKEY)",
    "MLX5_LOG_BLOCK_BYTES": "__builtin_ctz(MLX5_SEND_WQE_BB)",
    "MLX5_LOG_SEGMENT_BYTES": "__builtin_ctz(MLX5_SEND_WQE_DS)",
    "MLX5_CQE_HASHED_IPV4": "CQE_RSS_IPV4 << 2",
    "MLX5_CQE_HASHED_IPV6": "CQE_RSS_IPV6 << 2",
    "MLX5_CQE_HASHED_TCP": "CQE_RSS_L4_TCP << 6",
    "MLX5_CQE_HASHED_UDP": "CQE_RSS_L4_UDP << 6",
    "MLX5_CQE_HASHED_IPSEC": "CQE_RSS_L4_IPSEC << 6",
    "MLX5_CQE_IS_TCP": "CQE_L4_HDR_TYPE_TCP_NO_ACK << 4",
    "MLX5_CQE_IS_UDP": "CQE_L4_HDR_TYPE_UDP << 4",
    "MLX5_CQE_L2_OK": "CQE_L2_OK",
    "MLX5_CQE_L3_OK": "CQE_L3_OK",
    "MLX5_CQE_L4_OK": "CQE_L4_OK",
    "MLX5_CQE_STRIDE_128_PAD": "CQE_STRIDE_128_PAD",
    "MLX5_PFAULT_KEY_OFFSET": "offsetof(struct mlx5_eqe_page_fault, rdma.r_key)",
    "MLX5_PFAULT_LENGTH_OFFSET": "offsetof(struct mlx5_eqe_page_fault, rdma.rdma_op_len)",
    "MLX5_PFAULT_ADDRESS_OFFSET": "offsetof(struct mlx5_eqe_page_fault, rdma.rdma_va)",
    "MLX5_PFAULT_TOKEN_OFFSET": "offsetof(struct mlx5_eqe_page_fault, rdma.pftype_token)",
}
# Constants for which its headers have no name at all.
NOT_IN_LINUX = {
    # These are in the driver's private headers.
    "MLX5_ASO_ADDRESS_OFFSET",
    "MLX5_ASO_ALWAYS_SETS_BITS",
    "MLX5_ASO_DATA_OFFSET",
    "MLX5_ASO_KEY_OFFSET",
    "MLX5_ASO_MASK_OFFSET",
    "MLX5_ASO_OPCODE_MODIFIER_MACSEC",
    "MLX5_ASO_OPERATION_OFFSET",
    "MLX5_ASO_READS",
    "MLX5_ASO_SEGMENT_BYTES",
    "MLX5_FLOW_TABLE_TYPE_RDMA_RX",
    "MLX5_FLOW_TABLE_TYPE_RDMA_TX",
    # These are nowhere.
    "MLX5_CQE_IS_IPV4",
    "MLX5_CQE_IS_IPV6",
    "MLX5_CQE_VLAN_STRIPPED",
    "MLX5_LOG_MTU_BASE",
}

TABLE_LINE = re.compile(r"^MLX5_(LAYOUT|FIELD|STRUCT|MEMBER)\(\s*(\w+),\s*(?:([a-z]\w*),)?", re.M)


def compile_c(source, *options):
    command = ["cc", "-x", "c", "-", *options]
    return subprocess.run(command, input=source, capture_output=True, text=True, check=False)


def output_of(source, *options):
    done = compile_c(source, *options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def names_in(source, *options):
    """Each enumerator and each macro without parameters, as the compiler sees them."""
    code = output_of(source, "-E", "-P", *options)
    macros = output_of(source, "-E", "-dM", *options)
    return {*re.findall(r"\bMLX5_\w+", code), *re.findall(r"^#define (MLX5_\w+) ", macros, re.M)}


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    """The value of each name that the tables define."""
    source = "".join(f'#include "{table}"\n' for table in TABLES)
    glib = subprocess.check_output(["pkg-config", "--cflags", "glib-2.0"], text=True).split()
    options = [f"-I{CARD}", f"-I{paths.REPO / 'include'}", *glib]
    names = sorted(names_in(source, *options))
    prints = "".join(f'printf("%lld\\n", (long long){name});' for name in names)
    program = tmp_path_factory.mktemp("layout") / "values"
    output_of(f"{source}#include <stdio.h>\nint main(void) {{ {prints} }}", *options, "-o", program)
    return dict(zip(names, map(int, subprocess.check_output([program]).split()), strict=True))


@pytest.fixture(scope="module")
def linux():
    """A source that includes Linux's headers, and the options that compile it."""
    [common] = (paths.KERNEL_TREE / "usr/src").glob("linux-headers-*-common")
    [generated] = (paths.KERNEL_TREE / "usr/src").glob("linux-headers-*-amd64")
    folders = [
        common / "arch/x86/include",
        generated / "arch/x86/include/generated",
        common / "include",
        generated / "include",
        common / "arch/x86/include/uapi",
        generated / "arch/x86/include/generated/uapi",
        common / "include/uapi",
        generated / "include/generated/uapi",
    ]
    headers = ["kconfig.h", "compiler_types.h", *(f"mlx5/{name}" for name in LINUX_HEADERS)]
    source = "".join(f"#include <linux/{header}>\n" for header in headers)
    options = ["-nostdinc", "-w", "-D__KERNEL__", '-DKBUILD_MODNAME="qhca"', "-DCC_USING_FENTRY"]
    return source, [*options, *(f"-I{folder}" for folder in folders)]


def table_expressions(ours):
    """For each name that a line of a table defines, Linux's value as an expression."""
    expressions = {}
    for kind, layout, field in TABLE_LINE.findall("".join(file.read_text() for file in TABLES)):
        # The structs of mlx5_ifc.h have a byte for each bit.
        in_bits = kind in ("LAYOUT", "FIELD")
        struct = f"struct mlx5_ifc_{layout}_bits" if in_bits else f"struct mlx5_{layout}"
        scale = 1 if in_bits else 8
        name = f"MLX5_{layout}_{field}"
        if not field:
            expressions[f"MLX5_{layout}_BYTES"] = f"sizeof({struct}) * {scale} / 8"
            continue
        offset = f"__builtin_offsetof({struct}, {field})"
        # An open array has no size, and nothing follows it.
        is_open = ours[f"{name}_BITS"] == 0
        size = f"sizeof({struct}) - {offset}" if is_open else f"sizeof((({struct} *)0)->{field})"
        expressions |= {f"{name}_AT": f"{offset} * {scale}", f"{name}_BITS": f"({size}) * {scale}"}
    return expressions


def disagreements(ours, linux):
    """What the compiler says of one assertion for each name. It rejects one that Linux lacks."""
    source, options = linux
    expressions = table_expressions(ours) | RENAMED
    assertions = "".join(
        f'_Static_assert(({expressions.get(name, name)}) == {value}, "{name} is {value:#x}");\n'
        for name, value in ours.items()
        if name not in NOT_IN_LINUX
    )
    done = compile_c(source + assertions, "-fsyntax-only", *options)
    errors = re.findall(r"error: (.*)", done.stderr)
    assert bool(errors) == bool(done.returncode), done.stderr
    return errors


def test_each_name_has_the_value_that_linux_gives_it(ours, linux):
    assert disagreements(ours, linux) == []


def test_the_exceptions_are_all_needed(ours, linux):
    source, options = linux
    exceptions = NOT_IN_LINUX | RENAMED.keys()
    assert exceptions - ours.keys() == set()
    assert exceptions & names_in(source, *options) == set()


def test_a_wrong_or_unknown_name_is_found(ours, linux):
    wrong = [
        "MLX5_qpc_BYTES",
        "MLX5_qpc_fre_AT",
        "MLX5_qpc_pd_BITS",
        "MLX5_cqe64_BYTES",
        "MLX5_cqe64_op_own_AT",
        "MLX5_av_rmac_BITS",
        "MLX5_CMD_OP_2ERR_QP",
        "MLX5_OPCODE_UMR",
        "MLX5_BF_OFFSET",
        "MLX5_UNHEARD_OF",
    ]
    errors = "\n".join(disagreements(ours | {name: ours.get(name, 0) + 1 for name in wrong}, linux))
    assert [name for name in wrong if name not in errors] == []
