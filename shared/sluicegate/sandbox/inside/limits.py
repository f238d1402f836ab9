"""Limits that a process puts on itself and can't lift again."""

import _ctypes  # `ctypes` takes half as long to import as the interpreter does to start.
import errno
import posix
import resource

MOST_THREADS = 32
_MOST_OPEN_FILES = 64

_SET_PARENT_DEATH_SIGNAL, _SET_DUMPABLE, _SET_SECCOMP, _SET_NO_NEW_PRIVILEGES = 1, 4, 22, 38
_KILL_SIGNAL, _FILTER_MODE, _CLONE_THREAD = 9, 2, 0x10000
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_BITS, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16
_ALLOW, _REFUSE, _UNKNOWN = 0x7FFF0000, 0x50000 | errno.EPERM, 0x50000 | errno.ENOSYS
_X32_CALLS = 0x40000000

_MACHINES = ("x86_64", "aarch64")
_AUDIT_ARCHITECTURES = (0xC000003E, 0xC00000B7)
_CLONE, _CLONE3 = (56, 220), 435
# Each makes a process, holds memory that the limit doesn't count, or leads to more of the kernel.
_REFUSED_CALLS = {
    "fork": (57, None),
    "vfork": (58, None),
    "unshare": (272, 97),
    "memfd_create": (319, 279),
    "memfd_secret": (447, 447),
    "shmget": (29, 194),
    "semget": (64, 190),
    "msgget": (68, 186),
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "bpf": (321, 280),
    "io_uring_setup": (425, 425),
}


class _Word(_ctypes._SimpleCData):  # type: ignore[type-arg]
    _type_ = "L"


def limit_both(memory_bytes: int, seconds: int, spare_user: int) -> None:
    """Before the checker forks."""
    if posix.getuid() == 0:  # The kernel doesn't count root's threads.
        posix.setgroups([])
        posix.setgid(spare_user)
        posix.setuid(spare_user)
    _control(_SET_DUMPABLE, 0)  # Neither process can then read or write the other's memory.
    _control(_SET_NO_NEW_PRIVILEGES, 1)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_AS, (memory_bytes, memory_bytes))
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds + 1))
    resource.setrlimit(resource.RLIMIT_NOFILE, (_MOST_OPEN_FILES, _MOST_OPEN_FILES))


def limit_each() -> None:
    """After the fork. From here on there are no new processes, so the limit on memory is one on the whole."""
    _control(_SET_PARENT_DEATH_SIGNAL, _KILL_SIGNAL)
    resource.setrlimit(resource.RLIMIT_NPROC, (MOST_THREADS, MOST_THREADS))
    steps = _system_call_filter()
    program = (_Word * len(steps))(
        *(code | yes << 16 | no << 24 | value << 32 for code, yes, no, value in steps)
    )
    described = (_Word * 2)(len(steps), _ctypes.addressof(program))
    _control(_SET_SECCOMP, _FILTER_MODE, _ctypes.addressof(described))


def _system_call_filter() -> list[tuple[int, int, int, int]]:
    """Classic BPF: an operation, the steps to skip if it holds and if it doesn't, and an operand."""
    if posix.uname().machine not in _MACHINES:
        raise OSError(f"it needs Linux on {' or '.join(_MACHINES)}")
    machine = _MACHINES.index(posix.uname().machine)
    steps = [
        (_LOAD, 0, 0, _ARCHITECTURE),
        (_IF_EQUAL, 1, 0, _AUDIT_ARCHITECTURES[machine]),
        (_RETURN, 0, 0, _REFUSE),
        (_LOAD, 0, 0, _NUMBER),
        (_IF_AT_LEAST, 0, 1, _X32_CALLS),
        (_RETURN, 0, 0, _REFUSE),
        # A filter can't read clone3's flags. Told that there is no such call, libc falls back on clone.
        (_IF_EQUAL, 0, 1, _CLONE3),
        (_RETURN, 0, 0, _UNKNOWN),
    ]
    for numbers in _REFUSED_CALLS.values():
        if (number := numbers[machine]) is not None:
            steps += [(_IF_EQUAL, 0, 1, number), (_RETURN, 0, 0, _REFUSE)]
    return [
        *steps,
        (_IF_EQUAL, 0, 3, _CLONE[machine]),
        (_LOAD, 0, 0, _FIRST_ARGUMENT),
        (_IF_BITS, 1, 0, _CLONE_THREAD),
        (_RETURN, 0, 0, _REFUSE),
        (_RETURN, 0, 0, _ALLOW),
    ]


def _control(option: int, first: int, second: int = 0) -> None:
    prctl = _ctypes.dlsym(_ctypes.dlopen(None), "prctl")  # type: ignore[arg-type]
    if _ctypes.call_function(prctl, (option, *map(_Word, (first, second, 0, 0)))) != 0:
        raise OSError(f"the kernel refused prctl({option})")
