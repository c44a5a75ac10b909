"""OpenCL C 2.0's work-group functions."""

import numpy as np
import pytest

import clhls

SOURCE = """kernel ATTRIBUTE void k(global T *x)
{ x[get_global_linear_id()] = CALL; }""".replace("CALL", "F(x[get_global_linear_id()])")
FUNCTIONS = {
    "work_group_reduce_add": lambda x: np.cumsum(x, 1)[:, -1:],
    "work_group_reduce_min": lambda x: x.min(1, keepdims=True),
    "work_group_scan_inclusive_max": lambda x: np.maximum.accumulate(x, 1),
    "work_group_scan_exclusive_add": lambda x: np.pad(np.cumsum(x, 1)[:, :-1], ((0, 0), (1, 0))),
    "(x)=work_group_broadcast(x,2,1)": lambda x: x[:, x.shape[1] // 2 + 2, None],
    "(x)=work_group_all(x>-99)+2*work_group_any(x>99)": lambda x: (
        (x > -99).all(1, keepdims=True) + 2 * (x > 99).any(1, keepdims=True)
    ),
}


def agrees(name, element, dtype, width, backend, rng):
    attribute = f"__attribute__((max_work_group_size({width},2,1)))"
    options = ["-cl-std=CL2.0", f"-DT={element}", f"-DF{'=' * (name[0] != '(')}{name}"]
    program = clhls.compile_source(SOURCE, [*options, f"-DATTRIBUTE={attribute}"])
    x = rng.uniform(-101, 101, (3, 2 * width)).astype(dtype)
    wanted = np.broadcast_to(FUNCTIONS[name](x), x.shape).astype(dtype)
    program.run("k", x, global_size=(width, 6), local_size=(width, 2), backend=backend)
    return x.tolist() == wanted.tolist()


@pytest.mark.slow
@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize(("element", "dtype", "width"), [("long", "i8", 150), ("float", "f4", 5)])
def test_each_gives_numpy_s_result(name, element, dtype, width, rng):
    assert agrees(name, element, dtype, width, "emulator", rng)


@pytest.mark.slow
def test_a_scan_is_right_in_hardware(rng):
    assert agrees("work_group_scan_exclusive_add", "int", "i4", 150, "native", rng)


def test_a_generic_pointer_says_where_it_leads():
    source = """int where(int *p) {
        local int *near = to_local(p);
        if (near) *near += 1;
        return !!to_global(p) | !!near << 1 | !!to_private(p) << 2 | get_fence(p) << 3;
    }
    kernel void k(global int *out) {
        local int shared;
        int own = 0;
        shared = 5;
        work_group_barrier(CLK_LOCAL_MEM_FENCE, memory_scope_work_group);
        for (int i = 0; i < 3; i++) out[i] = where(i == 0 ? (int *)out : i == 1 ? (int *)&shared : &own);
        out[3] = shared;
    }"""  # noqa: E501
    program = clhls.compile_source(source, "-cl-std=CL2.0")
    program.run("k", out := np.zeros(4, np.int32), backend="emulator")
    assert out.tolist() == [1 | 16, 2 | 8, 4 | 16, 6]


@pytest.mark.parametrize(
    ("statement", "name"),
    [
        ("void (^f)(void) = ^{};", "blocks are"),
        ("get_max_sub_group_size();", "'get_max_sub_group_size' is"),
        ("atomic_work_item_fence(1, 2, 3);", "'atomic_work_item_fence' is"),
        ("work_group_reserve_read_pipe(0, 1);", "'work_group_reserve_read_pipe' is"),
        ("get_default_queue();", "'get_default_queue' is"),
    ],
)
def test_what_is_missing_is_refused_by_name(statement, name):
    with pytest.raises(clhls.CompileError, match=f"{name} not supported"):
        clhls.compile_source(f"kernel void k() {{ {statement} }}", "-cl-std=CL2.0")
