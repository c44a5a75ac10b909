"""A short run of the fuzzer, and its shrinker. `make fuzz` is the long run."""

import pytest

from tools.fuzz.__main__ import main
from tools.fuzz.pieces import render, shrink
from tools.fuzz.trial import PROFILES, Recipe, attempt, references


@pytest.mark.slow
@pytest.mark.parametrize("profile", PROFILES)
def test_random_kernels_agree_before_and_after_the_passes(profile, tmp_path):
    count = 100 if profile == "mutants" else 10
    assert main([profile, f"--count={count}", "--shrink=0", f"--out={tmp_path}"]) == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "profile",
    [
        "language",
        "loops",
        "streams",
        "rings",
        "nests",
        "ndrange",
        "channels",
        "counters",
        "handovers",
    ],
)
def test_random_kernels_agree_in_hardware(profile, tmp_path):
    options = ["--count=2", "--size=4", "--hardware=amaranth", "--shrink=0", f"--out={tmp_path}"]
    assert main([profile, *options]) == 0


@pytest.mark.slow
@pytest.mark.parametrize("profile", ["language", "floats", "ndrange"])
def test_random_kernels_agree_as_microcode(profile, tmp_path):
    options = ["--count=3", "--size=6", "--microcode", "--shrink=0", f"--out={tmp_path}"]
    assert main([profile, *options]) == 0


def test_a_run_resumes_where_the_last_one_stopped(tmp_path, capsys):
    for _ in range(2):
        main(["channels", "--count=1", f"--out={tmp_path}"])
    assert "1 of 1 from seed 1" in capsys.readouterr().out


def test_a_wrong_result_is_noticed():
    recipe = Recipe("loops", 0, 4)
    case = recipe.case()
    (want,) = references([case])
    want[-1][0] ^= 1
    assert "array" in attempt(recipe, case, render(case.source), want).message


def test_shrinking_leaves_only_what_fails():
    cases = (Recipe("language", seed, 16).case() for seed in range(100))
    source = next(case.source for case in cases if "switch" in render(case.source))
    small = render(shrink(source, lambda piece: "switch" in str(piece)))
    assert "switch (1 % 4) {\n" in small
    assert len(small.splitlines()) < 12 < len(render(source).splitlines())


@pytest.mark.slow
@pytest.mark.parametrize("profile", ["floats", "loops", "channels"])
def test_random_kernels_agree_within_small_budgets(profile, tmp_path):
    options = ["--count=2", "--size=4", "--hardware=amaranth", "--shrink=0", f"--out={tmp_path}"]
    assert main([profile, "--small", *options]) == 0
