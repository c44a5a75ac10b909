"""Finds the edges in an image, on simulated hardware. Needs Pillow.

python examples/sobel.py photo.png edges.png
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

import clhls


def find_edges(source: Path, destination: Path) -> int | None:
    """Gives the cycles that the kernel took."""
    with Image.open(source) as opened:
        image = np.asarray(opened.convert("L"))
    program = clhls.compile(Path(__file__).with_suffix(".cl"), f"-DCOLUMNS={image.shape[1]}")
    edges = np.empty_like(image)
    cycles = program.run("sobel", image, edges, image.size).cycles
    Image.fromarray(edges).save(destination)
    return cycles


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("destination", type=Path)
    args = parser.parse_args()
    print(f"wrote {args.destination} in {find_edges(args.source, args.destination):,} cycles")
