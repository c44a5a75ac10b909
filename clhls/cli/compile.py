"""Compile kernels to Verilog, with a manifest and reports."""

from __future__ import annotations

import argparse
import json

from clhls.cli import common


def configure(parser: argparse.ArgumentParser) -> None:
    common.add_source_arguments(parser)
    common.add_output_argument(parser)


def execute(args: argparse.Namespace) -> None:
    from clhls.report.summary import summary

    program = common.compile_program(args)
    folder = common.output_folder(args)
    with common.step("writing Verilog"):
        names = program.save(folder)
    compiled = program.compilation
    facts = json.loads((folder / "report.json").read_text("utf-8"))
    print(summary(compiled.plan, compiled.source, facts))
    print(f"wrote {', '.join(names)}, report.json and report.html to {folder}")
