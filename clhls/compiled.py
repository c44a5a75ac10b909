"""What a program holds. Each stage runs when it is first asked for."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from clhls.compilation import Compilation, compile_module
from clhls.cost.budget import budget
from clhls.diagnostics import Diagnostics
from clhls.driver import RESOLVE
from clhls.frontend import Token, read_tokens, translate_tokens
from clhls.garbage import seldom_collected
from clhls.interface import describe
from clhls.ir.kernel import Kernel, Module
from clhls.ir.nodes import Op, walk
from clhls.ir.opcodes import FloatMode
from clhls.manifest import Manifest
from clhls.options import Debug, Options
from clhls.passes.manager import Context, run_on_module
from clhls.probes import ProbeTable
from clhls.saved.archive import Archive, pack
from clhls.saved.source import SavedSource
from clhls.stages import for_emulation
from clhls.target import Target

_LOG = logging.getLogger("clhls")
_SOURCE_PART, _MANIFEST_PART = "source.json", "manifest.json"


@dataclass
class Compiled:
    tokens: Sequence[Token]
    """After the preprocessor."""
    source: Module
    """As the front end translated them."""
    text: str
    filename: str
    options: Options
    target: Target
    diagnostics: Diagnostics
    saved_manifest: Manifest | None = None
    """As it was when a loaded program was saved, perhaps by another release."""
    _logged: int = 0

    @staticmethod
    def from_text(text: str, filename: str, options: Options, target: Target) -> Compiled:
        text, diagnostics = text.removeprefix("\ufeff"), Diagnostics()
        tokens = read_tokens(text, filename, options, diagnostics)
        source = translate_tokens(tokens, filename, options, diagnostics, {})
        return Compiled(tokens, source, text, filename, options, target, diagnostics)

    @staticmethod
    def from_bytes(data: bytes, origin: str) -> Compiled:
        archive = Archive(data, origin)
        saved = archive.decode(_SOURCE_PART, SavedSource)
        with archive.reading(_SOURCE_PART):
            tokens, target = saved.restore(), saved.target.restore()
        manifest = Manifest.from_json(archive.text(_MANIFEST_PART))
        name, options, diagnostics = saved.filename, saved.options, Diagnostics()
        source = translate_tokens(tokens, name, options, diagnostics, {})
        return Compiled(tokens, source, saved.text, name, options, target, diagnostics, manifest)

    def to_bytes(self) -> bytes:
        saved = SavedSource.of(self.tokens, self.filename, self.text, self.options, self.target)
        return pack({_SOURCE_PART: saved, _MANIFEST_PART: self.manifest.to_json()})

    @property
    def warnings(self) -> tuple[str, ...]:
        messages = () if self.options.no_warnings else self.diagnostics.messages
        return tuple(str(each) for each in messages if each.severity == "warning")

    @cached_property
    def manifest(self) -> Manifest:
        return describe(self._resolved, self.options, self.target)

    @cached_property
    def emulated(self) -> Module:
        """As close to the source as still gives the hardware's bits."""
        module = self._resolved
        if any(map(_may_reassociate, module.kernels)):  # the optimiser then decides the bits
            return self.compilation.emulated
        return replace(module, kernels=tuple(map(for_emulation, module.kernels)))

    @cached_property
    def compilation(self) -> Compilation:
        compilation = compile_module(
            self.source, self.text, self.filename, self.options, self.target, self.diagnostics
        )
        self.log_messages()
        return compilation

    def log_messages(self) -> None:
        """Logs those that are new."""
        for message in self.diagnostics.messages[self._logged :]:
            shown = message.severity == "warning" and not self.options.no_warnings
            _LOG.log(logging.WARNING if shown else logging.INFO, "%s", message)
        self._logged = len(self.diagnostics.messages)

    def component(self) -> Any:
        from clhls.backend.top import Top

        with seldom_collected():
            return Top(self.compilation.plan, self.manifest)

    def probed(self) -> Any:
        from clhls.backend.probed import Probed

        with seldom_collected():
            return Probed(self.compilation.plan, self.manifest, monitors=self.options.monitors)

    @cached_property
    def probes(self) -> tuple[ProbeTable, list[Any]]:
        """Those of a board's design, and what each of its counters counts."""
        from amaranth import Fragment

        Fragment.get(design := self.probed(), None)  # Amaranth warns of what is never elaborated
        return design.table, design.counted

    def profile(self, kernel: str, counts: Sequence[int]) -> dict[str, Any]:
        """From what a board's counters counted during a launch."""
        from clhls.profiling.facts import profile

        totals: Counter[Any] = Counter()
        for key, count in zip(self.probes[1], counts, strict=True):
            totals[key] += count
        return profile(self.compilation.plan, self.compilation.source, 0.0, kernel, totals)

    def verilog(self) -> str:
        from clhls.backend.verilog import verilog

        return verilog(self.component(), self.manifest)

    def report(self) -> dict[str, Any]:
        from clhls.report.facts import report

        made = self.compilation
        return report(made.plan, made.source, self.manifest.design_id, made.diagnostics.messages)

    def write_report(self, folder: Path, facts: dict[str, Any]) -> None:
        from clhls.report.files import write_report

        write_report(folder, facts, self.compilation.plan, self.filename, self.text)

    @cached_property
    def _resolved(self) -> Module:
        options = replace(self.options, debug=Debug())  # the compilation prints and times its own
        context = Context(options, self.target, budget(options, self.target), self.diagnostics)
        return run_on_module(RESOLVE, self.source, context)


def _may_reassociate(kernel: Kernel) -> bool:
    modes = (node.attr for node in walk(kernel.body) if isinstance(node, Op))
    return any(isinstance(mode, FloatMode) and mode.reassociate for mode in modes)
