"""A mistake in a board's addresses or clocks is named before anything is built or sent."""

import re
import socket

import pytest

import clhls
from clhls.cli import main

SOURCE = "kernel void nothing() {}"
BOARD = "colorlight-5a-75b"
HOST = "--host=192.0.2.1"


@pytest.mark.parametrize(
    ("board", "words", "message"),
    [
        (BOARD, [], "give it a free IPv4 address with --address"),
        (BOARD, [HOST], "--address and --host go together"),
        (BOARD, ["--address=192.0.2", HOST], "--address takes an IPv4 address .* not '192.0.2'"),
        (BOARD, ["--address=192.0.2.5", "--host=my-pc"], "--host takes an IPv4 .* not 'my-pc'"),
        (BOARD, ["--address=192.0.2.5", "--host=192.0.2.255"], "--host must be one machine's"),
        (BOARD, ["--address=224.0.0.1", HOST], "--address must be one .* not 224.0.0.1"),
        (BOARD, ["--address=192.0.2.1", HOST], "both 192.0.2.1"),
        (BOARD, ["--address=192.0.2.5", HOST, "--memory-clock=20"], "runs at 40 to .* not 20"),
        ("icebreaker", ["--address=192.0.2.5", HOST], "icebreaker is not on Ethernet"),
        ("icebreaker", ["--memory-clock=20"], "leave out --memory-clock"),
    ],
)
def test_a_build_is_refused(board, words, message, tmp_path, capsys):
    (source := tmp_path / "k.cl").write_text(SOURCE)
    try:
        assert main(["build", str(source), "--target", board, "-o", str(tmp_path / "o"), *words])
    except SystemExit as usage:
        assert usage.code == 2
    assert re.search(message, capsys.readouterr().err) and not (tmp_path / "o").exists()


@pytest.mark.parametrize(
    "port", [None, "", "/dev/ttyUSB0", "board.example", "0.0.0.0", "255.255.255.255", "127.0.0.1:0"]
)
def test_no_socket_is_opened_but_for_one_machines_address(port, monkeypatch):
    monkeypatch.setattr(socket, "socket", lambda *_: pytest.fail("a socket was opened"))
    with pytest.raises(
        clhls.LaunchError, match=f"not '{port}'" if port is not None else "an address"
    ):
        clhls.compile_source(SOURCE, target=BOARD).open("board", port=port)
