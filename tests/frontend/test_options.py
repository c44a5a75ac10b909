"""The compiler's options, from a string or a list."""

import pytest

from clhls.errors import CompileError
from clhls.options import Options, parse_options


def test_a_string_is_split_as_by_a_shell():
    assert parse_options(
        '-DN=16 -D "F(x)=x + 1" -I "my headers" -Iother --ram-budget 8'
    ) == Options(defines=("N=16", "F(x)=x + 1"), include_dirs=("my headers", "other"), ram_budget=8)


def test_a_list_is_taken_as_it_is(tmp_path):
    assert parse_options(["-I", tmp_path, "-DA=b c", "--ram-budget=0"]) == Options(
        defines=("A=b c",), include_dirs=(str(tmp_path),), ram_budget=0
    )


@pytest.mark.parametrize(
    ("flag", "fields"),
    [
        ("-fp-relaxed", "reassociate"),
        ("-ffp-reassociate", "reassociate"),
        ("-fpc", ""),
        ("-ffp-contract=fast", ""),
        ("-cl-denorms-are-zero", "flush_denormals"),
        ("-cl-fast-relaxed-math", "reassociate finite_only fast_relaxed_math"),
        ("-w", "no_warnings"),
        ("-Werror", "warnings_are_errors"),
        ("-cl-std=CL1.2", ""),
    ],
)
def test_flags(flag, fields):
    assert parse_options(flag) == Options(**dict.fromkeys(fields.split(), True))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-fp-relax", "unknown option '-fp-relax'; did you mean '-fp-relaxed'"),
        ("-D", "'-D' needs a value"),
        ("--ram-budget many", "takes a number of block RAMs, not 'many'"),
        ("--limit gates=4", "takes one of luts, ffs, dsps, brams, not 'gates'"),
        ("--limit luts=101%", "takes a whole number or a share up to 100%, not '101%'"),
        ("--limit luts", "takes a whole number or a share up to 100%, not ''"),
        ('-I "open', "cannot split the options"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(CompileError, match=message):
        parse_options(options)
