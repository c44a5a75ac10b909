"""The driver's server: it answers the host's calls, and between them it runs the kernels."""

from __future__ import annotations

import gc
import io
import logging
import os
import select
import signal
import socket
import sys
import threading
import time
import traceback
import warnings
from contextlib import suppress
from typing import NoReturn

from clhls.boards import find_target
from clhls.errors import Error
from clhls.icd.calls import Blocked
from clhls.icd.contexts import complain
from clhls.icd.dispatch import ENTRIES
from clhls.icd.host import Call, Host, HostGone
from clhls.icd.objects import Session
from clhls.icd.platform import Device, Platform
from clhls.icd.settings import Settings
from clhls.icd.status import Refusal, Status

_SOCKET = 3
_WATCH_SECONDS = 0.1
_GRACE_SECONDS = 3
"""For a board to be reset, once the host has gone."""


class Server:
    def __init__(self, cl: Session) -> None:
        self._cl = cl
        self._blocked: list[tuple[Call, Blocked]] = []
        self._stuck: tuple[float, int] | None = None
        """Since when no kernel has moved, and the host's processor time then."""
        Platform(cl, handle=cl.host.platform)
        Device(cl, handle=cl.host.device)

    def serve(self) -> NoReturn:
        patience: float | None = None
        while True:
            # Calls come first, but a host that polls must not starve the kernels.
            if call := self._cl.host.next_call(patience):
                self._answer(call)
                self._settle()
                self._cl.host.flush()
            patience = self._run_kernels()
            self._settle()

    def _answer(self, call: Call) -> None:
        entry = ENTRIES[call.entry]
        try:
            result = entry(self._cl, call.words)
        except Refusal as refusal:
            if refusal.reason:
                complain(f"{entry.name}: {refusal.reason}")
            self._cl.host.finish_call(call, 0, refusal.status)
        except (Error, MemoryError) as error:
            complain(f"{entry.name}: {str(error) or 'out of memory'}")
            self._cl.host.finish_call(call, 0, Status.OUT_OF_RESOURCES)
        else:
            at_once = Blocked(lambda: Status.SUCCESS, result) if isinstance(result, int) else result
            self._blocked.append((call, at_once))

    def _settle(self) -> None:
        """Runs the commands that are ready, and returns from the calls that they held."""
        while self._cl.ready:
            self._cl.ready.popleft()()
            self._stuck = None
        blocked, self._blocked = self._blocked, []
        for call, each in blocked:
            if (status := each.status()) is None:
                self._blocked.append((call, each))
            else:
                self._cl.host.finish_call(call, each.result, status)

    def _run_kernels(self) -> float | None:
        """Gives how long to wait for a call before running them again; None is for ever."""
        if not (busy := [each for each in self._cl.instances if each.is_busy]):
            return None
        moved = [each.step() for each in busy]
        if any(moved):
            self._stuck = None
        elif self._is_deadlock():
            for each in busy:
                each.give_up()
        else:
            return _WATCH_SECONDS
        return 0

    def _is_deadlock(self) -> bool:
        """Stuck kernels are no error until the host waits for them and will launch no partner.

        That is certain when all its threads are blocked. If one is not, it is given time for as
        long as it works, and `patience_seconds` more.
        """
        cl, now = self._cl, time.monotonic()
        if cl.host.is_calling_back or not (self._blocked or cl.is_watched):
            self._stuck = None
            return False
        threads, ticks = cl.host.activity()
        if not self._stuck or (ticks != self._stuck[1] and self._blocked):
            self._stuck = now, ticks
        return len(self._blocked) >= threads or now - self._stuck[0] > cl.settings.patience_seconds


class _HostOutput(io.TextIOBase):
    """Takes what kernels print to the host's own standard output."""

    def __init__(self, host: Host) -> None:
        self._host = host

    def write(self, text: str) -> int:
        self._host.print(text.encode(errors="replace"))
        return len(text)


def _end_with_host(connection: socket.socket) -> None:
    """Interrupts whatever the server and its tools are doing, once the socket has closed."""
    poller = select.poll()
    poller.register(connection, select.POLLHUP)
    poller.poll()
    os.killpg(os.getpid(), signal.SIGTERM)
    time.sleep(_GRACE_SECONDS)
    os.killpg(os.getpid(), signal.SIGKILL)


def _interrupt(*_: object) -> NoReturn:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise HostGone


def main() -> NoReturn:
    os.closerange(_SOCKET + 1, os.sysconf("SC_OPEN_MAX"))  # the host's files
    connection = socket.socket(fileno=_SOCKET)
    connection.set_inheritable(False)
    gc.freeze()
    gc.set_threshold(100_000)
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # it writes to the terminal from the background
    logging.getLogger("clhls").setLevel(logging.ERROR)  # the compiler's warnings go to build logs
    warnings.showwarning = lambda text, *_: print(f"clhls: warning: {text}", file=sys.stderr)
    cl = None
    with suppress(HostGone):
        try:
            signal.signal(signal.SIGTERM, _interrupt)
            threading.Thread(target=_end_with_host, args=[connection], daemon=True).start()
            settings, host = Settings.from_environment(), Host(connection)
            sys.stdout = _HostOutput(host)
            Server(cl := Session(host, settings, find_target(settings.target))).serve()
        except Error as error:
            complain(str(error))
        except Exception:
            traceback.print_exc()
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
    for instance in list(cl.instances) if cl else ():
        with suppress(Error):
            instance.close(keep_buffers=False)
    os.killpg(os.getpid(), signal.SIGKILL)
    raise SystemExit
