"""The package as users get it: from a wheel or a git URL, away from the checkout."""

import os
import re
import shutil
import site
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("git"), reason="git is not installed"),
]

ROOT = Path(__file__).parents[2]
PACKAGES = {"clhls": "clhls", "boards": "clhls/boards", "rtl_templates": "clhls/rtl_templates"}


def run(*words, **keywords):
    done = subprocess.run(words, capture_output=True, text=True, **keywords)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """What the checkout would be if all its changes were committed."""
    folder = tmp_path_factory.mktemp("repository")
    left_out = shutil.ignore_patterns("__pycache__")
    for package in PACKAGES:
        shutil.copytree(ROOT / package, folder / package, symlinks=True, ignore=left_out)
    for name in "pyproject.toml", "README.md", "LICENSE", ".gitignore":
        shutil.copy(ROOT / name, folder)
    git = "git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    run(*git, "init")
    run(*git, "add", ".")
    run(*git, "commit", "--no-gpg-sign", "-m", "Snapshot")
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    """Built from the sdist, so that it shows what either one lacks."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, repository, cwd=folder)
    return next(folder.glob("*.whl"))


def install(requirement, folder):
    """Makes an environment that borrows this one's libraries, and gives its `bin` folder."""
    venv.create(folder / "env", symlinks=True)
    python = folder / "env" / "bin" / "python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", requirement)
    # Folders named in a .pth file come last, and their own .pth files, which are what
    # lead to the checkout, are not read.
    libraries = next(folder.glob("env/lib/python*/site-packages"))
    (libraries / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    where = run(python, "-c", "import clhls.boards as b; print(b.__file__)", cwd=folder)
    assert where.startswith(str(libraries))
    return python.parent


def add_vectors(bin_folder, folder, *words, env=None):
    source = shutil.copy(ROOT / "examples" / "vector_add.cl", folder)
    values = "--global", "3", "a=1,2,3", "b=ones:3", "sum=zeros:3"
    out = run(bin_folder / "clhls", "run", source, *values, *words, cwd=folder, env=env)
    return re.fullmatch(r"sum = \[2, 3, 4\]\nvector_add: \d+ cycles\n", out)


def test_the_wheel_holds_every_file(repository, wheel):
    tracked = run("git", "-C", repository, "ls-files", *PACKAGES).splitlines()
    files = [name.split("/", 1) for name in tracked if not (repository / name).is_symlink()]
    with zipfile.ZipFile(wheel) as archive:
        held = [name for name in archive.namelist() if ".dist-info/" not in name]
    assert sorted(held) == sorted(f"{PACKAGES[package]}/{rest}" for package, rest in files)


@pytest.mark.skipif(not shutil.which("c++"), reason="there is no C++ compiler")
def test_run_from_the_wheel_with_a_compiler(wheel, tmp_path):
    assert add_vectors(install(wheel, tmp_path), tmp_path, "--backend", "native")


def test_run_from_a_git_url_without_a_compiler(repository, tmp_path):
    bin_folder = install(f"git+{repository.as_uri()}", tmp_path)
    bare = {name: value for name, value in os.environ.items() if name != "CXX"}
    assert add_vectors(bin_folder, tmp_path, env=bare | {"PATH": str(bin_folder)})
