"""The facts of report.json, and the terminal's summary."""

import json
import re
from pathlib import Path

import pytest

import clhls
from clhls.report.summary import summary

ROOT = Path(__file__).parents[2]
HEAD = "__kernel void k(__global const {0} *restrict a, __global {0} *restrict b, int n)\n"
EACH = "for (int i = 0; i < n; i++)"
ROWS = f"""{HEAD.format("float")}{{
    float gain = a[0] + 1.0f;
    for (int row = 0; row < n; row++) {{
        float sum = 0;
        {EACH}
            sum += gain * a[row * n + i];
        if (n > 8)
            sum = -sum;
        b[row] = sum;
    }}
}}
"""


def report(text, options=""):
    return clhls.compile_source(text, options).report()


def kernel(body, type="int", ahead="", options=""):
    return report(f"{ahead} {HEAD.format(type)}{{ {body} }}", options)["kernels"]["k"]


@pytest.fixture(scope="module")
def rows():
    return report(ROWS)["kernels"]["k"]


def test_the_report_is_plain_json_with_a_version():
    facts = report(ROWS)
    assert json.loads(json.dumps(facts)) == facts == report(ROWS)
    assert facts["format"] == 1


def keys_of(value):
    if isinstance(value, dict):
        return {*value, *(key for each in value.values() for key in keys_of(each))}
    return {key for each in value for key in keys_of(each)} if isinstance(value, list) else set()


def test_every_key_is_documented():
    channels = (ROOT / "examples" / "smooth.cl").read_text()
    tile = f"int t[64]; {EACH} t[a[i] & 63] = i; *b = t[n];"
    reports = [report(ROWS), report(channels), report(f"{HEAD.format('int')}{{ {tile} }}")]
    names = {name for each in reports for name in each["kernels"]}
    documented = set(re.findall(r"`(\w+)`", (ROOT / "docs/reference/report-format.md").read_text()))
    assert keys_of(reports) - names <= documented


def test_a_feedback_fifo_says_what_it_is_for_and_why_it_is_deep(rows):
    inner = rows["loops"][1]
    (fifo,) = (each for each in inner["feedback"] if each["variable"] == "sum")
    assert (fifo["width"], fifo["depth"]) == (32, inner["interleaving"])
    assert fifo["reason"] == f"{inner['interleaving']} invocations interleave"
    assert inner["interleaving_hides"]["operations"] == ["float add"]
    purposes = {each["variable"]: each["purpose"] for each in inner["feedback"]}
    assert purposes["address in a"] == "steps through 'a', in place of a multiplication"


def test_a_variable_of_the_source_is_not_taken_for_one_of_the_compilers():
    (loop,) = kernel(f"int item = 0; {EACH} item ^= a[i]; *b = item;")["loops"]
    purposes = {each["variable"]: each["purpose"] for each in loop["feedback"]}
    assert purposes["item"] == "passes it to later iterations"


def test_the_registers_of_a_long_trip_count_say_what_they_are_for():
    source = "kernel void k(global int *a, int n) { for (int i = 0; i < n; i++) a[i] = 0; }"
    (loop,) = clhls.compile_source(source, target="icebreaker").report()["kernels"]["k"]["loops"]
    purposes = {each["variable"]: each["purpose"] for each in loop["feedback"]}
    assert purposes["trip test"] == "finds the last iteration ahead of time"
    assert not any("at hand" in each for each in purposes.values())


def test_an_incoming_value_has_its_variable_and_the_line_that_made_it(rows):
    nodes = rows["pipelines"][rows["loops"][1]["pipeline"]]["nodes"]
    (gain,) = (k for k, node in enumerate(nodes) if node["label"] == "gain")
    assert (nodes[gain]["kind"], nodes[gain]["line"]) == ("input", 3)
    assert [node["label"] for node in nodes if gain in node["from"]] == ["float multiply"]
    (feedback,) = (node for node in nodes if (node["kind"], node["label"]) == ("feedback", "sum"))
    assert [nodes[k]["label"] for k in feedback["fed_back"]] == ["float add"]


def test_an_unrolled_operator_is_one_node_with_a_count():
    body = 'float s = 0; _Pragma("unroll") for (int k = 1; k < 4; k++) s += a[3 * i + k];'
    nodes = kernel(f"{EACH} {{ {body} b[i] = s; }}", "float")["pipelines"][1]["nodes"]
    assert "3 \N{MULTIPLICATION SIGN} float add" in [node["label"] for node in nodes]
    assert len(nodes) < 15


def test_the_area_is_in_plain_words_and_adds_up(rows):
    parts = {row["line"]: [part["what"] for part in row["parts"]] for row in rows["area_by_line"]}
    assert {"float add", "float multiply"} <= set(parts[7])
    assert any(what.startswith("select") and "'sum'" in what for what in parts[8])
    for key, whole in rows["area"].items():
        assert sum(part[key] for row in rows["area_by_line"] for part in row["parts"]) == whole


def test_work_items_in_flight_are_lanes_times_latency():
    lanes = "__attribute__((reqd_work_group_size(16, 1, 1), num_simd_work_items(4)))"
    facts = kernel("b[get_global_id(0)] = a[get_global_id(0)];", ahead=lanes)
    (loop,) = facts["item_loops"]
    assert (loop["ii"], loop["bus_cycles"], loop["work_items"]) == (1, 0.5, 4 * loop["latency"])
    assert [(lsu["width"], lsu["accesses"]) for lsu in facts["lsus"]] == [(128, 4), (128, 4)]


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("b[i] = a[i] + a[i + n];", "do not differ by a constant"),
        ("b[i] = a[i] + a[i + 100];", "too far apart"),
        ('_Pragma("unroll") for (int k = 0; k < 64; k++) b[i] += a[64 * i + k];', "too wide"),
        ("b[i] = a[2 * i]; mem_fence(CLK_GLOBAL_MEM_FENCE); b[i] += a[2 * i + 1];", "a fence"),
    ],
)
def test_accesses_that_stay_apart_say_why(statement, reason):
    loads = [x for x in kernel(f"{EACH} {{ {statement} }}")["lsus"] if x["buffer"] == "a"]
    assert len(loads) == 2
    assert all(reason in each["not_merged"] for each in loads)


def test_a_stride_gives_its_share_of_the_bus():
    load, store = kernel(f"{EACH} b[i] = a[4 * i];")["lsus"]
    assert (load["stride"], load["bus_use"], load["not_merged"]) == (16, 0.25, None)
    assert (store["bus_use"], store["reason"]) == (1, "one access is near the next")


@pytest.mark.parametrize(
    ("group", "lanes", "index", "stride"),
    [
        (8, 1, "y * n + x", 4),
        (6, 1, "y * n - 3 * x", -12),
        (8, 4, "y * n + x", 16),
        (8, 1, "x * n + y", "scattered"),
        (8, 1, "y * n + (x ^ y)", "unknown"),
    ],
)
def test_a_stride_in_a_square_group_is_that_along_its_rows(group, lanes, index, stride):
    shape = f"__attribute__((reqd_work_group_size({group}, 8, 1), num_simd_work_items({lanes})))"
    ids = "int x = get_global_id(0), y = get_local_id(1);"
    load, _ = kernel(f"{ids} b[y * n + x] = a[{index}];", ahead=shape)["lsus"]
    assert load["stride"] == stride


def test_where_invocations_take_turns_the_stride_is_between_them():
    rows = f"for (int r = 0; r < n; r++) {{ float s = 0; {EACH} s += a[i * n + r]; b[r] = s; }}"
    load, _ = kernel(rows, "float")["lsus"]
    assert (load["stride"], load["bus_use"]) == (4, 1)


def test_what_only_a_bounds_check_needs_is_not_counted():
    (row,) = kernel(f"{EACH} b[i] = a[i * i];")["area_by_line"][-1:]
    assert [part["what"] for part in row["parts"] if part["dsps"]] == ["multiply"]


FILL = "for (int k = 0; k < 256; k++) t[k] = a[k];"


@pytest.mark.parametrize(
    ("body", "key", "count", "reason"),
    [
        (
            f"int t[256]; {FILL} {EACH} b[i] = t[2 * i] + t[2 * i + 1];",
            "banks",
            2,
            "saves replicas",
        ),
        (f"int __attribute__((numbanks(4))) t[256]; {FILL} *b = t[n];", "banks", 4, "attributes"),
        (f"int t[256]; {FILL} {EACH} b[i] = t[i] + t[i * n];", "replicas", 2, "in one cycle"),
        (f"int t[256]; {FILL} *b = t[n];", "copies", 1, "the whole launch"),
        (f"{EACH} {{ int t[256]; {FILL} b[i] = t[n]; }}", "copies", 4, "4 iterations of the loop"),
    ],
)
def test_a_memory_gives_its_reasons(body, key, count, reason):
    (memory,) = kernel(body)["memories"]
    assert memory[key] == count
    assert reason in memory["reasons"][key]


def test_channels_count_toward_the_designs_area():
    facts = clhls.compile(ROOT / "examples" / "systolic.cl").report()
    across = facts["channels"][0]
    assert (across["name"], across["count"], across["depth"]) == ("across", 16, 16)
    assert [end["kernel"] for end in across["writes"]] == ["feed", "cell"]
    parts = [*facts["kernels"].values(), *facts["channels"]]
    assert facts["area"]["luts"] == sum(each["area"]["luts"] for each in parts)


def test_the_summary_gives_each_loops_pace_and_the_fit():
    program = clhls.compile_source(f"{HEAD.format('int')}{{\n{EACH} b[i] = a[i];\n}}")
    compiled = program.compilation
    first, loop, fit = summary(compiled.plan, compiled.source, program.report()).splitlines()
    assert first.startswith("kernel k (task): about ")
    assert loop.startswith("  loop at kernel.cl:3: II=1, latency ")
    assert re.fullmatch(r"in all about [\d,]+ of the 83,640 [\w-]+ of target 'generic'", fit)


@pytest.mark.parametrize(
    "path", sorted((ROOT / "examples" / "guide").glob("*.cl")), ids=lambda x: x.stem
)
def test_a_page_can_be_written_for(path, tmp_path):
    clhls.compile(path).save_report(tmp_path)
    assert f'id="pipeline-{path.stem}-1"' in (tmp_path / "report.html").read_text("utf-8")


def test_measurements_last_only_as_long_as_the_design(tmp_path):
    def saved(step, **measured):
        program = clhls.compile_source(f"{HEAD.format('int')}{{ *b = *a ^ {step}; }}")
        program.save_report(tmp_path, **measured)
        return json.loads((tmp_path / "report.json").read_text()).get("synthesis")

    (tmp_path / "report.json").write_bytes(b"\xff not JSON")
    counts = {"luts": 5, "ffs": 6, "dsps": 0, "brams": 0, "fmax_mhz": None, "critical_path": []}
    assert saved(1, synthesis=counts) == saved(1) == counts
    assert saved(2) is None


def test_a_renumbered_line_is_listed_under_its_new_number(tmp_path):
    text = "__kernel void k(__global int *a) {\n#line 2\n*a = 1234;\n#line 70\na[5] = 5678; }"
    clhls.compile_source(text).save_report(tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    lines = dict(re.findall(r'<div id="L(\d+)" class="code(.*?)</div>', page, re.DOTALL))
    assert "1234" in lines["2"] and "5678" in lines["70"]


def test_a_file_whose_name_is_not_utf_8_gets_its_page(tmp_path):
    clhls.compile_source("__kernel void k() {}", filename="caf\udce9.cl").save_report(tmp_path)
    assert "caf?.cl" in (tmp_path / "report.html").read_text("utf-8")
