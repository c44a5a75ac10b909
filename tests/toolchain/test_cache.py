"""The cache of native builds."""

import pytest

import clhls
from clhls.toolchain.cache import cached
from clhls.toolchain.cxx import LIBRARY, cached_library, find_compiler, shared_library


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CLHLS_CACHE_DIR", str(tmp_path / "a cache"))


def test_an_entry_is_built_once_for_its_ingredients():
    built = []
    folders = [cached("kind", parts, built.append) for parts in [("a", "b"), ("ab",), ("a", "b")]]
    assert len(built) == 2
    assert folders[0] == folders[2] != folders[1]


def test_an_interrupted_build_leaves_nothing(tmp_path):
    def build(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached("kind", (), build)
    assert list((tmp_path / "a cache/kind").iterdir()) == []


def test_of_two_builds_at_once_the_first_to_finish_stays():
    def slow(folder):
        cached("kind", (), lambda other: (other / "first").touch())
        (folder / "second").touch()

    assert [path.name for path in cached("kind", (), slow).iterdir()] == ["first"]


@pytest.mark.parametrize(
    "damage", [lambda path: path.write_text("who"), lambda path: path.unlink()]
)
def test_a_damaged_library_is_built_again(damage):
    built = []

    def library():
        return cached_library(
            "kind", (), lambda to: built.append((to / LIBRARY).write_text("whole"))
        )

    damage(library())
    assert library().read_text() == library().read_text() == "whole"
    assert len(built) == 2


def test_a_cache_that_cannot_be_written_is_explained(tmp_path):
    (tmp_path / "a cache").touch()
    with pytest.raises(clhls.ToolchainError, match="set CLHLS_CACHE_DIR"):
        cached("kind", (), print)


@pytest.mark.skipif(find_compiler() is None, reason="needs a C++ compiler")
def test_a_compiler_that_fails_leaves_a_log(tmp_path):
    with pytest.raises(clhls.ToolchainError, match=r"(?s)compiler failed.*broken.*compiler\.log"):
        shared_library("#error broken\n")
    assert "broken" in (tmp_path / "a cache/compiler.log").read_text()
