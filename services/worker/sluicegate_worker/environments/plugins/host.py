"""The process that imports the plugins once, forks the children, and kills and reaps them."""

import ctypes
import gc
import json
import os
import select
import signal
import socket
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from sluicegate.config import Config
from sluicegate.core.errors import InvalidInput
from sluicegate.registry import Registry, load_registry
from sluicegate_worker.environments.plugins.child import serve

_PR_SET_PDEATHSIG = 1
_NICENESS = 10
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_prctl: Callable[..., int] | None = ctypes.CDLL(None).prctl if sys.platform == "linux" else None


class Host:
    def __init__(self, control: socket.socket, registry: Registry) -> None:
        self._control = control
        self._registry = registry
        self._lines: dict[int, int] = {}  # a child's pid → our copy of its socket
        self._poll = select.poll()
        self._woken, self._wake = socket.socketpair()

    def run(self) -> None:
        """Until the worker closes the control socket, or dies."""
        self._wake.setblocking(False)
        signal.set_wakeup_fd(self._wake.fileno(), warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, _carry_on)
        self._poll.register(self._control, select.POLLIN)
        self._poll.register(self._woken, select.POLLIN)
        try:
            while self._handle({fd for fd, _ in self._poll.poll()}):
                pass
        finally:
            for pid in self._lines:
                _kill_group(pid)

    def _handle(self, ready: set[int]) -> bool:
        for pid in [pid for pid, line in self._lines.items() if line in ready]:
            _kill_group(pid)  # the worker hung up on it
            self._release(pid).close()
        if self._woken.fileno() in ready:
            self._woken.recv(65536)
            self._reap()
        if self._control.fileno() in ready:
            request, lines, _, _ = socket.recv_fds(self._control, 1, 1)
            for line in lines:
                self._fork(line)
            return bool(request)
        return True

    def _fork(self, line: int) -> None:
        host = os.getpid()
        try:
            pid = os.fork()
        except OSError as error:
            _report_death(socket.socket(fileno=line), f"could not be forked ({error.strerror})")
            return
        if pid == 0:
            self._become_child(host, line)
        with suppress(OSError):
            os.setpgid(pid, pid)  # the child does it too: either may run first
        self._lines[pid] = line
        self._poll.register(line, select.POLLHUP)

    def _become_child(self, host: int, line: int) -> NoReturn:
        try:
            os.setpgid(0, 0)
            _on_parent_death(signal.SIGKILL)
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            os.register_at_fork(after_in_child=_obey_stop_signals)
            for ours in (self._control, self._woken, self._wake):
                ours.close()
            for sibling in self._lines.values():
                os.close(sibling)
            os.set_inheritable(line, False)
            if os.getppid() == host:
                with suppress(EOFError, ConnectionError):
                    serve(socket.socket(fileno=line), self._registry)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)

    def _reap(self) -> None:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                pid, status = ended
                if pid in self._lines:
                    _kill_group(pid)
                    _report_death(self._release(pid), _cause(os.waitstatus_to_exitcode(status)))

    def _release(self, pid: int) -> socket.socket:
        line = self._lines.pop(pid)
        self._poll.unregister(line)
        return socket.socket(fileno=line)


def _cause(code: int) -> str:
    if code >= 0:
        return f"exited with status {code}"
    return f"was killed by signal {-code} ({signal.strsignal(-code)})"


def _report_death(line: socket.socket, cause: str) -> None:
    with line, suppress(OSError):
        line.send(f"\n{json.dumps({'died': cause})}\n".encode(), socket.MSG_DONTWAIT)


def _kill_group(pid: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


def _on_parent_death(signal_number: int) -> None:
    """Have the kernel send this signal, which reaches even a process that spins. 0 turns it off."""
    if _prctl:
        _prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal_number))


def _carry_on(*_: object) -> None:
    """Unlike SIG_IGN, a handler is not passed on to the programs that a plugin runs."""


def _ignore_stop_signals() -> None:
    """A service manager may signal every process of the worker, which needs us while it drains."""
    for number in _STOP_SIGNALS:
        signal.signal(number, _carry_on)


def _obey_stop_signals() -> None:
    """For processes that a plugin forks: multiprocessing ends its own with SIGTERM."""
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_DFL)


def main() -> None:
    brief = json.loads(sys.argv.pop())
    control = socket.socket(fileno=brief["control"])
    control.set_inheritable(False)
    sys.path[:] = brief["path"]
    os.nice(_NICENESS)  # plugins that spin must not keep the worker from renewing its leases
    _ignore_stop_signals()
    _on_parent_death(signal.SIGKILL)  # nobody reads the control socket during the import
    try:
        registry = load_registry(Config(plugins=brief["plugins"]))
    except InvalidInput as error:
        control.sendall(f"{error}\n".encode(errors="replace"))
        return
    _on_parent_death(0)  # from here on we must outlive the worker, to kill the children's groups
    _ignore_stop_signals()  # again, as an import may have set handlers
    gc.freeze()  # a collection in a child would copy every page that it shares with us
    with suppress(ConnectionError):
        control.sendall(b"\n")
        Host(control, registry).run()


if __name__ == "__main__":
    main()
    os._exit(0)  # without waiting for threads that a plugin started
