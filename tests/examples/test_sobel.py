"""The Sobel example keeps its rows in block RAM, and takes a pixel a cycle."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import clhls

EXAMPLE = Path(__file__).parents[2] / "examples" / "sobel.py"


def test_the_rows_are_in_block_ram():
    kernel = clhls.compile(EXAMPLE.with_suffix(".cl")).report()["kernels"]["sobel"]
    assert [loop["ii"] for loop in kernel["loops"]] == [1]
    assert {memory["storage"] for memory in kernel["memories"]} == {"bram"}
    assert kernel["area"]["ffs"] < 4000


@pytest.mark.slow
def test_an_image_file_becomes_its_edges_at_a_pixel_a_cycle(tmp_path, rng):
    rows, columns = 6, 1920
    image = rng.integers(0, 70, (rows, columns), np.uint8)
    Image.fromarray(image).save(tmp_path / "a photo.png")
    find_edges = runpy.run_path(str(EXAMPLE))["find_edges"]
    cycles = find_edges(tmp_path / "a photo.png", tmp_path / "edges.png")

    flat = np.pad(image.ravel().astype(int), columns + 1)
    window = [[flat[y * columns + x :][: image.size] for x in range(3)] for y in range(3)]
    across = sum(w * (row[2] - row[0]) for w, row in zip((1, 2, 1), window, strict=True))
    down = sum(w * (window[2][x] - window[0][x]) for x, w in enumerate((1, 2, 1)))
    with Image.open(tmp_path / "edges.png") as edges:
        assert np.array_equal(np.ravel(edges), np.minimum(abs(across) + abs(down), 255))
    assert cycles - (image.size + columns + 1) < 130
