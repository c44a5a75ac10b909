"""`K.h`: a driver in portable C, written from the manifest."""

from __future__ import annotations

from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from string import Template
from textwrap import indent

from clhls.manifest import (
    GLOBAL_REGISTERS,
    KERNEL_REGISTERS,
    ArgumentInfo,
    KernelInfo,
    Manifest,
    identifier,
)

_FIRST_LINE = "/* A driver that clhls generated. */\n"

_C_TYPES = {("float32", 4): "float", ("float64", 8): "double"} | {
    (f"{kind}{8 * n}", n): f"{kind}{8 * n}_t" for kind in ("int", "uint") for n in (1, 2, 4, 8)
}
_ANY = 0xFFFF_FFFF


def c_driver(manifest: Manifest) -> str:
    """One header, with no library behind it. Several of them can share a program."""
    addresses = {name: f"{at:#x}" for name, at in (GLOBAL_REGISTERS | KERNEL_REGISTERS).items()}
    launchable = [each for each in manifest.kernels if each.registers]
    return _FIRST_LINE + Template(files(__package__).joinpath("driver.h").read_text()).substitute(
        addresses,
        name=manifest.name,
        design_id=f"{manifest.design_id:#010x}",
        kernels="".join(line + "\n" for each in launchable for line in _kernel(manifest, each)),
    )


def driver_file(folder: Path, stem: str) -> str:
    """`K.h`, unless that is a header of the user's own, as it may be beside `K.c`."""
    path = folder / f"{stem}.h"
    is_taken = path.exists() and not path.read_text("latin-1").startswith(_FIRST_LINE)
    return f"{stem}_clhls.h" if is_taken else path.name


def _kernel(manifest: Manifest, kernel: KernelInfo) -> Iterator[str]:
    name, block = f"{manifest.name}_{identifier(kernel.name)}", kernel.registers["control"]
    passed = [each for each in kernel.arguments if each.register is not None]
    has_range = kernel.kind == "ndrange"
    parameters = ["uintptr_t base", *["const clhls_range *range"] * has_range, "int distinct"]
    yield f"/* Kernel {identifier(kernel.name)}. */"
    yield ""
    yield f"#define {name}_INTERRUPT (1u << {kernel.interrupt_bit})"
    for each in passed:
        if each.role != "given":
            yield from _own_buffer(name, each)
    yield ""
    yield f"static inline int {name}_start("
    yield indent(",\n".join([*parameters, *map(_parameter, passed)]), "    ") + ")"
    yield "{"
    yield from (f"    {line}" for line in _start(manifest, kernel, passed))
    yield "}"
    for result, verb, call in (
        ("int", "busy", f"CLHLS_READ(base, {block:#x}) & 1"),
        ("int", "wait", f"clhls_wait(base, {block:#x})"),
        ("uint64_t", "cycles", f"clhls_cycles(base, {kernel.registers['cycles']:#x})"),
    ):
        yield ""
        yield f"static inline {result} {name}_{verb}(uintptr_t base)\n{{\n    return {call};\n}}"
    yield ""


def _start(manifest: Manifest, kernel: KernelInfo, passed: list[ArgumentInfo]) -> Iterator[str]:
    at = kernel.registers
    block = f"{at['control']:#x}"
    if kernel.kind == "ndrange":
        yield f"static const clhls_limits limits = {_limits(kernel)};"
        yield "if (!clhls_allows(&limits, range)) return CLHLS_BAD_RANGE;"
    else:
        yield "static const clhls_range one = {1, {1, 1, 1}, {1, 1, 1}, {0, 0, 0}}, *range = &one;"
    # Bit 0 marks a null pointer.
    mask = (manifest.buffer_align_bytes - 2) | _ANY & _ANY << manifest.address_bits
    for each in passed:
        if each.kind == "buffer":
            yield f"if ({_name(each)} & {mask:#x}u) return CLHLS_BAD_ADDRESS;"
    yield f"if (CLHLS_READ(base, {block}) & 1) return CLHLS_BUSY;"
    yield f"clhls_write_range(base, {block}, range);"
    yield f"CLHLS_WRITE(base, {at['distinct']:#x}, distinct != 0);"
    for each in passed:
        if each.kind == "buffer":
            yield f"CLHLS_WRITE(base, {each.register:#x}, {_name(each)});"
        else:
            data = f"&{_name(each)}" if _scalar(each) else _name(each)
            yield f"clhls_write_bytes(base, {each.register:#x}, {data}, {each.size_bytes});"
    yield f"CLHLS_WRITE(base, {block}, 1);"
    yield "return CLHLS_OK;"


def _limits(kernel: KernelInfo) -> str:
    most = kernel.reqd_work_group_size or kernel.max_work_group_size or (_ANY,) * 3
    least = kernel.reqd_work_group_size or (1, 1, 1)
    sizes = ("{" + ", ".join(f"{n}u" for n in each) + "}" for each in (least, most))
    rest = f"{kernel.most_group_items or _ANY}u, {kernel.max_work_dim}"
    return f"{{{', '.join(sizes)}, {rest}, {int(kernel.uses_global_offset)}}}"


def _own_buffer(prefix: str, argument: ArgumentInfo) -> Iterator[str]:
    """What the host must provide for a static variable or a returned value."""
    name = f"{prefix}_{identifier(argument.name)}"
    initial = ", ".join(map(str, bytes.fromhex(argument.initial))) or "0"
    yield f"#define {name}_BYTES {argument.declared_bytes}"
    yield f"#define {name}_INITIAL {{{initial}}}"


def _name(argument: ArgumentInfo) -> str:
    return f"arg_{identifier(argument.name)}"


def _scalar(argument: ArgumentInfo) -> str | None:
    """The C type of a value that has one on every host."""
    return _C_TYPES.get((argument.scalar or "", argument.size_bytes))


def _parameter(argument: ArgumentInfo) -> str:
    if argument.kind == "buffer":
        return f"uint32_t {_name(argument)} /* a bus address */"
    if scalar := _scalar(argument):
        return f"{scalar} {_name(argument)}"
    return f"const void *{_name(argument)} /* {argument.size_bytes} bytes */"
