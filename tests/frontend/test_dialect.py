"""Intel's pragmas, attributes, channels, pipes and types."""

import numpy as np
import pytest

from clhls.diagnostics import Diagnostics
from clhls.ir.kernel import KernelAttributes
from clhls.ir.nodes import TRUE, Access, ChannelAccess, ChannelRead, Fence, Load, Loop, Op, Store
from clhls.ir.objects import Ivdep, LoopHints, MemoryHints
from clhls.ir.opcodes import Opcode
from tests.frontend.support import module_of, nodes_of, run


def quietly(source):
    """The module of a program that must give no warning."""
    diagnostics = Diagnostics()
    module = module_of(source, diagnostics=diagnostics)
    assert diagnostics.messages == []
    return module


def loops_of(body):
    (kernel,) = quietly(f"#define N 4\nkernel void k(global int *p, int n) {{\n{body}\n}}").kernels
    return nodes_of(kernel, Loop)


LOOP = "for (int i = 0; i < n; i++) p[i] = 0;"


@pytest.mark.parametrize(
    ("pragma", "hints"),
    [
        ("#pragma unroll", {"unroll": "full"}),
        ("#pragma unroll N * 2", {"unroll": 8}),
        ("#pragma unroll(N)", {"unroll": 4}),
        ("#pragma unroll 1", {"rolled": True}),
        ("#pragma nounroll", {"rolled": True}),
        ("#pragma clang loop unroll_count(2)", {"unroll": 2}),
        ("__attribute__((opencl_unroll_hint(N)))", {"unroll": 4}),
        ("__attribute((opencl_unroll_hint)) name:", {"unroll": "full"}),
        ("const int two = 2; if (n)\n#pragma ii two\n#pragma unroll 3", {"ii": 2, "unroll": 3}),
        ("#pragma ivdep", {"ivdep": (Ivdep(),)}),
        ("#pragma ivdep safelen(N)", {"ivdep": (Ivdep(4),)}),
        ("#pragma loop_coalesce", {"coalesce": 0}),
        ("#pragma loop_coalesce 2", {"coalesce": 2}),
        ("#pragma max_concurrency 2", {"max_concurrency": 2}),
        ("#pragma max_interleaving 1", {"max_interleaving": 1}),
        ("#pragma speculated_iterations 0", {"speculated_iterations": 0}),
        ("#pragma disable_loop_pipelining", {"max_concurrency": 1}),
        ("#pragma nofusion", {"fuse": False}),
        ('int unused __attribute__((memory("MLAB")));', {}),
    ],
)
def test_loop_pragmas(pragma, hints):
    assert [loop.hints for loop in loops_of(f"{pragma}\n{LOOP}")] == [LoopHints(**hints)]


def test_ivdep_names_every_array_that_a_pointer_may_lead_to():
    (loop,) = loops_of(
        f"int a[4], b[4], *c = n ? a : b;\n#pragma ivdep array(c) safelen(2)\n{LOOP}"
    )
    (promise,) = loop.hints.ivdep
    assert (promise.safelen, [memory.name for memory in promise.memories]) == (2, ["a", "b"])


def test_the_storage_of_a_scalar_goes_to_the_loops_that_carry_it():
    (loop,) = loops_of('int __attribute__((memory("MLAB"))) sum = 0; while (n--) sum += p[n];')
    assert loop.hints.feedback_storage == "lutram"
    assert [value.name for value in loop.carried] == ["n", "sum"]


def test_loop_fuse_marks_the_outermost_loops_of_its_block():
    loops = loops_of(f"#pragma loop_fuse\n{{ {LOOP} while (n--) {LOOP} }} {LOOP}")
    assert [loop.hints.fuse for loop in loops] == [True, True, None, None]


@pytest.mark.parametrize(
    ("attributes", "body", "kind", "fields"),
    [
        ("", "", "task", {}),
        ("", "helper();", "ndrange", {}),
        ("", "barrier(0);", "ndrange", {}),
        ("reqd_work_group_size(1, 1, 1)", "", "task", {"reqd_work_group_size": (1, 1, 1)}),
        (
            "reqd_work_group_size(8, 2, 1), num_simd_work_items(4), num_compute_units(3)",
            "",
            "ndrange",
            {"reqd_work_group_size": (8, 2, 1), "simd": 4, "compute_units": 3},
        ),
        ("max_work_group_size(64)", "helper();", "ndrange", {"max_group_items": 64}),
        ("max_work_group_size(8, 4, 2)", "", "task", {"max_work_group_size": (8, 4, 2)}),
        ("max_global_work_dim(0)", "helper();", "task", {"max_work_dim": 0}),
        ("task", "", "task", {"max_work_dim": 0}),
        ("uses_global_work_offset(0)", "", "task", {"uses_global_offset": False}),
        ("__num_compute_units__(1)", "", "task", {}),
    ],
)
@pytest.mark.parametrize(
    "form", ["{} kernel void k()", "void __kernel {} k(void)", "kernel void k() {}"]
)
def test_kernel_attributes(attributes, body, kind, fields, form):
    head = form.format(f"__attribute__(({attributes}))")
    (kernel,) = quietly(f"int helper() {{ return get_local_id(0); }} {head} {{ {body} }}").kernels
    assert (kernel.kind, kernel.attributes) == (kind, KernelAttributes(**fields))


@pytest.mark.parametrize(
    ("attributes", "hints"),
    [
        ("register", {"storage": "registers"}),
        ("memory", {"storage": "ram"}),
        ('memory("MLAB"), max_replicates(2)', {"storage": "lutram", "max_replicas": 2}),
        ('memory("BLOCK_RAM"), private_copies(3)', {"storage": "bram", "private_copies": 3}),
        ("numbanks(4), bankwidth(2 * sizeof(uint))", {"banks": 4, "bank_width_bytes": 8}),
        ("bank_bits(3, 2)", {"bank_bits": (3, 2)}),
    ],
)
@pytest.mark.parametrize(
    "form", ["{} int a[16]", "local int {} a[16]", "int a[16] {}", "int b, {} a[16]"]
)
def test_memory_attributes(attributes, hints, form):
    declaration = form.format(f"__attribute__(({attributes}))")
    (kernel,) = quietly(f"kernel void k(int n) {{ {declaration}; a[n] = 0; }}").kernels
    assert nodes_of(kernel, Store)[0].memory.hints == MemoryHints(**hints)


def test_an_attribute_after_a_comma_is_for_one_declarator():
    declaration = "int a[8], __attribute__((memory)) b[8], c[8]"
    text = f"kernel void k(int n) {{ {declaration}; a[n] = b[n] = c[n] = 0; }}"
    stores = nodes_of(quietly(text).kernels[0], Store)
    assert [each.memory.name for each in stores if each.memory.hints.storage] == ["b"]


def test_arguments():
    (kernel,) = quietly("""
        typedef struct { char c; int i; } pair;
        kernel void k(global const float4 *restrict a, constant pair b[], short2 c, pair d,
                      local int *e, __attribute__((local_mem_size(64))) local void *f) {}
    """).kernels
    assert [(a.kind, a.type_name, a.size_bytes, a.scalar) for a in kernel.arguments] == [
        ("buffer", "__global const float4 *", 16, "float32"),
        ("buffer", "__constant pair *", 8, None),
        ("value", "short2", 4, "int16"),
        ("value", "pair", 8, None),
        ("local", "__local int *", 4, "int32"),
        ("local", "__local void *", 1, None),
    ]
    memories = [argument.memory for argument in kernel.arguments if argument.memory]
    assert [(memory.restrict, memory.size_bytes) for memory in memories] == [
        (True, None),
        (False, None),
        (False, 16384),
        (False, 64),
    ]


def test_each_copy_of_an_autorun_kernel_has_its_own_channels():
    module = quietly("""
        channel short3 grid[2][3] __attribute__((depth(8))), port __attribute__((io("in")));
        void forward(channel short3 to) { write_channel_intel(to, read_channel_altera(port)); }
        __attribute__((autorun, num_compute_units(2, 3)))
        kernel void cell() { forward(grid[get_compute_id(0)][get_compute_id(1)]); }
    """)
    assert [(c.name, c.width, c.count, c.depth, c.io, c.scalar) for c in module.channels] == [
        ("grid", 64, 6, 8, None, "int16"),
        ("port", 64, 1, 0, "in", "int16"),
    ]
    assert [nodes_of(k, ChannelAccess)[1].index.value for k in module.kernels] == list(range(6))
    assert module.kernels[-1].compute_id == (1, 2, 0)


def test_channel_and_pipe_are_also_ordinary_names():
    run(
        "kernel void k(global int *pipe, int channel) { *pipe = channel; }", out := np.int32([0]), 7
    )
    assert out[0] == 7


def test_channels_that_do_not_block():
    source = """
        typedef struct { char tag; long value; } item;
        channel item c __attribute__((depth(2)));
        kernel void k(global int *out) {
            for (int i = 0; i < 3; i++) *out++ = write_channel_nb_intel(c, (item){-i, 10 * i});
            for (int i = 0; i < 3; i++) {
                bool valid;
                item got = read_channel_nb_intel(c, &valid);
                *out++ = valid ? got.tag + got.value : -1;
            }
        }
    """
    run(source, out := np.zeros(6, np.int32))
    assert out.tolist() == [1, 1, 0, 0, 9, -1]


def test_pipes_are_joined_by_name():
    module = quietly("""
        kernel void a(write_only pipe int __attribute__((depth(4))) p, int v) { write_pipe(p, &v); }
        kernel void b(__attribute__((blocking)) read_only pipe int p,
                      __attribute__((intel_host_accessible)) read_only pipe float host) {
            int v; float f;
            read_pipe(p, &v); read_pipe(host, &f);
        }
    """)
    assert [(c.name, c.depth, c.io) for c in module.channels] == [
        ("p", 4, None),
        ("host", 0, "host"),
    ]
    a, b = module.kernels
    assert nodes_of(a, ChannelAccess)[0].channel is nodes_of(b, ChannelRead)[0].channel
    assert [read.blocking for read in nodes_of(b, ChannelRead)] == [True, False]
    assert [store.pred is TRUE for store in nodes_of(b, Store)] == [
        True,
        False,
    ]


def test_only_a_fence_on_global_memory_is_kept():
    flags = ["CLK_CHANNEL_MEM_FENCE", "CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE", "n"]
    body = "".join(f"\nmem_fence({flag});" for flag in flags)
    (kernel,) = quietly(f"kernel void k(int n) {{ {body} }}").kernels
    assert [fence.span.line for fence in nodes_of(kernel, Fence)] == [3, 4]


def test_load_store_units_and_registers():
    (kernel,) = quietly("""kernel void k(global int *p, volatile global int *q) {
        __pipelined_store(p, __fpga_reg(__prefetching_load(p + 1)));
        __burst_coalesced_store(p, __burst_coalesced_cached_load(p + 2, 1024) + *q);
    }""").kernels
    assert [(type(a), a.lsu, a.cache_bytes, a.volatile) for a in nodes_of(kernel, Access)] == [
        (Load, "prefetching", None, False),
        (Store, "pipelined", None, False),
        (Load, "cached", 1024, False),
        (Load, None, None, True),
        (Store, "burst-coalesced", None, False),
    ]
    assert Opcode.REG in [node.code for node in nodes_of(kernel, Op)]


def test_integers_of_any_width():
    source = """
        #include "ihc_apint.h"
        kernel void k(global long *out, int n) {
            int10_t a = n, row[2] = {-1, 512};
            uint3_t b = 7;
            int20_t product = a * a;
            long all[] = {a, product, (int20_t)a * a, ++b, row[n & 1], a + 1000, sizeof(uint17_t),
                          (uint40_t)1 << 39, (uint1_t)2, min(a, row[0])};
            for (int i = 0; i < 10; i++) out[i] = all[i];
        }
    """
    run(source, out := np.zeros(10, np.int64), 601)
    assert out.tolist() == [-423, -271, 178929, 0, -512, 577, 4, 2**39, 0, -423]


@pytest.mark.parametrize("count", [0, 1, 45, 46, 47, 64, 93, 1000])
def test_a_shift_count_wraps_at_any_width(count):
    source = """
        #include "ihc_apint.h"
        kernel void k(global long *out, int n) {
            out[0] = (uint46_t)1 << n;
            out[1] = (int46_t)-0x123456789abL >> n;
            out[2] = (uint3_t)1 << n;
            out[3] = (uint8_t)1 << n;
            out[4] = (uint1_t)1 << n;
            out[5] = (uint46_t)1 << 47;
            out[6] = (uint46_t)1 << (uint2_t)n;
        }
    """
    run(source, out := np.zeros(7, np.int64), count)
    wrapped = [1 << count % 46, -0x123456789AB >> count % 46, 1 << count % 3, 1 << count % 8]
    assert out.tolist() == [*wrapped, 1, 2, 1 << count % 4]
