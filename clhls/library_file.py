"""Reads `aoc`'s XML description of a library of Verilog modules."""

from __future__ import annotations

import re
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from clhls.errors import CompileError
from clhls.libraries import File, Library, LibraryFunction
from clhls.target import Resources

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_ROLES = ("clock", "resetn", "ivalid", "iready", "ovalid", "oready")
_MOST_CYCLES = 1000
_RESOURCE_TAGS = {"luts": "ALUTS", "ffs": "FFS", "dsps": "DSPS", "brams": "RAMS"}


def read_library(path: Path) -> Library:
    try:
        root = ElementTree.parse(path).getroot()
    except OSError as cause:
        raise CompileError(f"{path}: error: cannot read the library: {cause.strerror}") from None
    except (ElementTree.ParseError, LookupError, ValueError) as cause:
        raise CompileError(f"{path}: error: a library must be its XML file: {cause}") from None
    readers = [_Reader(path, each) for each in root.iter("FUNCTION")]
    if not readers:
        raise CompileError(f"{path}: error: the library has no <FUNCTION>")
    models = dict.fromkeys(file for each in readers for file in each.files("C_MODEL"))
    return Library(tuple(each.function() for each in readers), tuple(models))


class _Reader:
    def __init__(self, path: Path, element: Element) -> None:
        self._path, self._element = path, element

    def function(self) -> LibraryFunction:
        element = self._element
        if self._is("HAS_SIDE_EFFECTS"):
            raise self._error("a module with side effects is not supported; use an io channel")
        inputs, outputs = (tuple(map(self._port, element.iter(x))) for x in ("INPUT", "OUTPUT"))
        if not inputs or len(outputs) != 1:
            raise self._error("it needs at least one <INPUT>, and exactly one <OUTPUT>")
        controls = {x.get("type", ""): self._name(x, "port") for x in element.iter("AVALON")}
        may_stall = not (self._is("IS_STALL_FREE") and self._is("IS_FIXED_LATENCY"))
        if unknown := [each for each in controls if each not in _ROLES]:
            raise self._error(f"an <AVALON> port is one of {', '.join(_ROLES)}, not '{unknown[0]}'")
        if may_stall and (missing := [each for each in _ROLES if each not in controls]):
            raise self._error(f"it may stall, so it needs the <AVALON> port '{missing[0]}'")
        sources = tuple((Path(name).name, text) for name, text in self.files("REQUIREMENTS"))
        if other := [name for name, _ in sources if not name.endswith((".v", ".sv"))]:
            raise self._error(f"only Verilog is supported, not '{other[0]}'")
        parameters = element.iter("PARAMETER")
        return LibraryFunction(
            name=self._name(element, "name"),
            module=self._name(element, "module"),
            inputs=inputs,
            output=outputs[0],
            controls=tuple(controls.items()),
            parameters=tuple((self._name(x, "name"), self._number(x, "value")) for x in parameters),
            latency_cycles=self._latency(),
            may_stall=may_stall,
            area=Resources(**{kind: self._amount(tag) for kind, tag in _RESOURCE_TAGS.items()}),
            sources=sources,
        )

    def files(self, tag: str) -> list[File]:
        paths = [
            self._path.parent / x.get("name", "") for x in self._element.findall(f"{tag}/FILE")
        ]
        if not paths:
            raise self._error(f"it needs a <FILE> in <{tag}>")
        try:
            return [(str(each), each.read_text("utf-8-sig", "replace")) for each in paths]
        except OSError as cause:
            raise self._error(f"cannot read {cause.filename}: {cause.strerror}") from None

    def _latency(self) -> int:
        found = self._element.find(".//EXPECTED_LATENCY")
        if found is None or (cycles := self._number(found, "value")) > _MOST_CYCLES:
            raise self._error(f"it needs an <EXPECTED_LATENCY> of up to {_MOST_CYCLES:,}")
        return cycles

    def _is(self, tag: str) -> bool:
        return any(each.get("value", "").lower() == "yes" for each in self._element.iter(tag))

    def _amount(self, tag: str) -> int:
        return sum(self._number(each, "value") for each in self._element.iter(tag))

    def _port(self, port: Element) -> tuple[str, int]:
        return self._name(port, "port"), self._number(port, "width")

    def _name(self, element: Element, key: str) -> str:
        if not _NAME.fullmatch(text := element.get(key, "")):
            raise self._error(f"the {key} of <{element.tag}> must be an identifier, not '{text}'")
        return text

    def _number(self, element: Element, key: str) -> int:
        if not re.fullmatch(r"[0-9]{1,9}", text := element.get(key, "")):
            raise self._error(f"the {key} of <{element.tag}> must be a whole number, not '{text}'")
        return int(text)

    def _error(self, problem: str) -> CompileError:
        return CompileError(
            f"{self._path}: error: function '{self._element.get('name')}': {problem}"
        )
