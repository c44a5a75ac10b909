"""Every link in the docs leads somewhere, and so does every path that they or the source name."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])
FOLDERS = ("bench", "boards", "clhls", "examples", "rtl_templates", "tests", "tools")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda x: x.relative_to(ROOT).as_posix())


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def links(page):
    """Each link's file and anchor."""
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings}


@each_page
def test_links_and_anchors_resolve(page):
    broken = [
        (path, anchor)
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert not broken


@each_page
def test_the_source_files_that_a_page_names_exist(page):
    named = re.findall(rf"`((?:{'|'.join(FOLDERS)})/[\w/.]*)`", prose(page))
    assert [path for path in named if not (ROOT / path).exists()] == []


def test_the_readme_lists_every_page():
    listed = {path for path, _ in links(ROOT / "README.md")}
    assert set((ROOT / "docs").rglob("*.md")) - listed == set()


def test_the_pages_that_the_source_names_exist():
    files = [ROOT / "Makefile", *(x for name in FOLDERS for x in (ROOT / name).rglob("*.py"))]
    named = {x for file in files for x in re.findall(r"docs/[\w/-]+\.md", file.read_text("utf-8"))}
    assert named and [path for path in sorted(named) if not (ROOT / path).exists()] == []
