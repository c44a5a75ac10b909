"""A call of a library's function: its C model, beside the operands for its module."""

from __future__ import annotations

from clhls.frontend import tree
from clhls.frontend.lower import values
from clhls.frontend.lower.state import Lowering
from clhls.frontend.lower.values import Value
from clhls.frontend.problems import Invalid
from clhls.frontend.types import VOID, Number, Type
from clhls.ir.opcodes import Opcode


def modelled(cx: Lowering, function: tree.Function, arguments: list[Value], model: Value) -> Value:
    library, b = function.library, cx.b
    assert library is not None
    variables = [*function.parameters, function.result]
    ports = [*library.inputs, library.output]
    if [_bits(each.type) for each in variables] != [width for _, width in ports]:
        listed = ", ".join(f"'{name}' of {width} bits" for name, width in ports)
        message = f"the parameters and result of '{function.name}' must match the ports {listed}"
        raise Invalid(function.span, message, "pass numbers, vectors or structs by value")
    *operands, result = (
        b.resize(values.pack(b, variable.type, value), width)
        for variable, value, (_, width) in zip(variables, [*arguments, model], ports, strict=True)
    )
    call = b.op(Opcode.MODELLED, result.width, [b.concat(*operands), result], library)
    type = function.result.type
    return values.unpack(b, type, b.resize(call, 8 * type.size_bytes))


def _bits(type: Type) -> int | None:
    if type == VOID or type.has_pointers:
        return None
    return type.bits if isinstance(type, Number) else 8 * type.size_bytes
