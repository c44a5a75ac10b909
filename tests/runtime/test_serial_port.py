"""The host link on serial drivers that refuse some rates, or dislike being reconfigured."""

import termios

import pytest

from clhls import ToolchainError
from clhls.runtime import serial_link


class Port:
    """A silent line, whose driver takes only some rates."""

    in_waiting = 0

    def __init__(self, rates):
        vars(self).update(rates=rates, baudrate=9600, spoken_at=[])

    def __setattr__(self, name, value):
        assert name == "baudrate", "any other change would corrupt the bytes that are leaving"
        if value not in self.rates:
            raise termios.error(22, "Invalid argument")
        vars(self)[name] = value

    def write(self, data):
        self.spoken_at.append(self.baudrate)

    def read(self, size):
        return b""

    def close(self):
        pass


@pytest.mark.parametrize(
    ("rates", "message"),
    [
        ([3_000_000, 1_500_000], "no clhls design answers.* refuses these rates: 12,000,000, 1,0"),
        ([], "cannot use the serial port stub: .*Invalid argument"),
    ],
)
def test_refused_rates_are_skipped_and_named(monkeypatch, rates, message):
    port = Port(rates)
    monkeypatch.setattr(serial_link.serial, "Serial", lambda *args, **settings: port)
    monkeypatch.setattr(serial_link, "_PROBE_SECONDS", (0,))
    with pytest.raises(ToolchainError, match=message):
        serial_link.SerialLink("stub", 12_000_000)
    assert port.spoken_at == rates
