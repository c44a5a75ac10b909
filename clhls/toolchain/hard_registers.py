"""Moves the flip-flops round an ECP5's multipliers and block RAMs into those cells' own registers.

Yosys never uses these, but nextpnr times them. An output register is further from the logic than a
flip-flop can be, so it is used only at clocks that could not be met without it. Input registers
are used for an operand that has a stage in which to reach the multiplier.
"""

from __future__ import annotations

from clhls.target import Target
from clhls.toolchain.netlist import Net, Netlist
from clhls.toolchain.replication import is_plain_delay

_WIDEST_PORT = 36
"""A block RAM of this width writes through port A, and reads through the outputs of both."""
_INVERTER = f"{0x00FF:016b}"
"""The LUT that Yosys makes of one. Its input is D."""


def use_hard_registers(netlist: Netlist, target: Target) -> None:
    delays = target.family.delays
    spare_ps = target.period_ps - delays.register_ps
    if (delays.product_ps or 0) + delays.lut_ps > spare_ps:
        for name in netlist.of_type("MULT18X18D"):
            _product(netlist, name)
    else:  # nextpnr would not time the path between a multiplier's two kinds of register.
        for name in netlist.of_type("MULT18X18D"):
            _operands(netlist, name)
    if delays.bram_read_ps > spare_ps:
        for name in netlist.of_type("DP16KD"):
            widths = (netlist.cells[name]["parameters"][f"DATA_WIDTH_{x}"] for x in "AB")
            is_wide = any(int(width, 2) == _WIDEST_PORT for width in widths)
            for ports in ["AB"] if is_wide else "AB":
                _ram(netlist, name, ports)


def _operands(netlist: Netlist, name: str) -> None:
    """Takes in both operands or neither, as nextpnr cannot time one alone."""
    nets = {f"{x}{bit}": netlist.net(name, f"{x}{bit}") for x in "AB" for bit in range(18)}
    drivers = {pin: netlist.driver(net) for pin, net in nets.items() if net != "0"}
    flip_flops = dict.fromkeys(drivers.values())
    if not all(_is_plain(netlist, x) and is_plain_delay(netlist, x) for x in flip_flops):
        return
    controls = {_controls(netlist, each) for each in flip_flops}
    if len(controls) != 1:
        return
    for pin, flip_flop in drivers.items():
        netlist.connect(name, pin, netlist.net(flip_flop, "DI"))
    _clock(netlist, name, ("INPUTA", "INPUTB"), *controls.pop())
    for flip_flop in flip_flops:
        if not netlist.loads[netlist.net(flip_flop, "Q")]:
            netlist.remove(flip_flop)


def _product(netlist: Netlist, name: str) -> None:
    flip_flops = _flip_flops_after(netlist, name, [f"P{bit}" for bit in range(36)])
    controls = {_controls(netlist, each) for each in flip_flops.values()}
    if len(controls) != 1:
        return
    _take_in(netlist, name, flip_flops)
    _clock(netlist, name, ("OUTPUT",), *controls.pop())


def _clock(
    netlist: Netlist, name: str, registers: tuple[str, ...], clock: Net, source: tuple[Net, bool]
) -> None:
    """Turns on some of a multiplier's registers. `source` is that of their enable."""
    enable, is_inverted = source
    if is_inverted:
        inputs, enable = {**dict.fromkeys("ABC", "0"), "D": enable}, netlist.new_net()
        netlist.add(f"{name}_enable", "LUT4", {"INIT": _INVERTER}, inputs, {"Z": enable})
    for pin, net in ("CLK", clock), ("CE", enable), ("RST", "0"):
        netlist.connect(name, f"{pin}0", net)
        for register in registers:
            netlist.cells[name]["parameters"][f"REG_{register}_{pin}"] = f"{pin}0"


def _ram(netlist: Netlist, name: str, ports: str) -> None:
    """Only if the flip-flops move when the port reads. Then it does not matter whether the port's
    own enable reaches its output register, which no simulation model here could show."""
    pins = [f"DO{port}{bit}" for port in ports for bit in range(18)]
    flip_flops = _flip_flops_after(netlist, name, pins)
    clock, enable, reset = (netlist.net(name, x + ports[-1]) for x in ("CLK", "CE", "RST"))
    controls = {_controls(netlist, each) for each in flip_flops.values()}
    if reset == "0" and controls == {(clock, _source(netlist, enable))}:
        _take_in(netlist, name, flip_flops)
        for port in ports:
            netlist.connect(name, f"OCE{port}", enable)
            netlist.cells[name]["parameters"][f"REGMODE_{port}"] = "OUTREG"


def _flip_flops_after(netlist: Netlist, name: str, pins: list[str]) -> dict[str, str]:
    """By the pin that each follows. Empty unless every pin in use feeds one plain flip-flop."""
    found = {}
    for pin in filter(netlist.cells[name]["connections"].get, pins):
        match list(netlist.loads[netlist.net(name, pin)]):
            case [(cell, "DI")] if _is_plain(netlist, cell):
                found[pin] = cell
            case [_, *_]:
                return {}
    return found


def _is_plain(netlist: Netlist, name: str) -> bool:
    """Whether it is a flip-flop on the rising edge, with no reset, which starts at zero."""
    if not netlist.is_a(name, "TRELLIS_FF") or netlist.net(name, "LSR") != "0":
        return False
    parameters = netlist.cells[name]["parameters"]
    settings = (parameters[key].strip() for key in ("CLKMUX", "LSRMUX", "REGSET"))
    return [*settings] == ["CLK", "LSR", "RESET"]


def _controls(netlist: Netlist, name: str) -> tuple[Net, tuple[Net, bool]]:
    """A flip-flop's clock, and the `_source` of its enable."""
    mode = netlist.cells[name]["parameters"]["CEMUX"].strip()
    net, is_inverted = _source(netlist, netlist.net(name, "CE") if mode != "1" else "1")
    return netlist.net(name, "CLK"), (net, is_inverted != (mode == "INV"))


def _source(netlist: Netlist, net: Net) -> tuple[Net, bool]:
    """The net before an inverter, and whether there was one."""
    name, pin = netlist.drivers.get(net, ("", ""))
    is_inverter = pin == "Z" and netlist.cells[name]["parameters"].get("INIT") == _INVERTER
    return (netlist.net(name, "D"), True) if is_inverter else (net, False)


def _take_in(netlist: Netlist, name: str, flip_flops: dict[str, str]) -> None:
    for pin, flip_flop in flip_flops.items():
        output = netlist.net(flip_flop, "Q")
        netlist.remove(flip_flop)
        netlist.connect(name, pin, output, "output")
