"""How values pass between the test's process and the reply's: data as copies, and the rest as stand-ins."""

import _pickle
import io
import operator
import sys
import types

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_PLAIN = {type(None), bool, int, float, str, bytes, bytearray, list, tuple, dict, set, frozenset}
_COPIED = {
    "builtins": {"complex", "range", "slice", *(kind.__name__ for kind in _PLAIN - {type(None)})},
    "collections": {"Counter", "OrderedDict", "defaultdict", "deque"},
    "datetime": {"date", "datetime", "time", "timedelta", "timezone"},
    "decimal": {"Decimal"},
    "fractions": {"Fraction"},
}
# Through these, the reply could reach the test's variables.
_NEVER_LENT = (types.FrameType, types.TracebackType, types.CodeType, types.ModuleType)
_BASES = (int, float, str, bytes, list, tuple, dict, set, frozenset)
_ARITHMETIC = ("add", "mul", "matmul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor")
# An object that got to see the expected value could claim to equal it, or to lie no distance from it.
_JUDGING = ("eq", "ne", "lt", "le", "gt", "ge", "sub")


def _base_of(value: object) -> "Any":
    return next((base for base in _BASES if isinstance(value, base)), None)


def _as_data(value: object) -> object:
    """A named tuple as a tuple, and so on."""
    base = _base_of(value)
    return str.__str__(value) if base is str else base and base(value)


def _awaited(coroutine: "Any") -> object:
    import asyncio

    return asyncio.run(coroutine)


def _public(name: str) -> str:
    if name.startswith("__"):
        raise AttributeError(name)
    return name


OPERATIONS: "dict[str, Callable[..., Any]]" = {
    "call": lambda function, /, *arguments, **named: function(*arguments, **named),
    "getattr": lambda owner, name: getattr(owner, _public(name)),
    "setattr": lambda owner, name, value: setattr(owner, _public(name), value),
    "instancecheck": lambda kind, value: isinstance(value, kind),
    "enter": lambda manager: manager.__enter__(),
    "exit": lambda manager, error: manager.__exit__(error and type(error), error, None),
    "await": _awaited,
    "data": _as_data,
    **{each.__name__: each for each in (len, iter, next, reversed, bool, int, float, str, repr, hash, abs)},
    **{
        name: getattr(operator, f"__{name}__")
        for name in ("getitem", "setitem", "delitem", "contains", "neg", *_ARITHMETIC, *_JUDGING)
    },
}
"""All that one process may ask the other to do."""


class StandIn:
    """An object that lives in the other process."""

    def __init__(self, ask: "Callable[..., Any]", number: int, base: type | None) -> None:
        vars(self).update(_stand_in_ask=ask, _stand_in_number=number, _stand_in_base=base)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self._stand_in_base or StandIn

    def __getattr__(self, name: str) -> "Any":
        return self._stand_in_ask("getattr", self, _public(name))

    def __exit__(self, _kind: object, error: object, _traceback: object) -> None:
        self._stand_in_ask("exit", self, error)  # Its answer is dropped, or it could swallow a failure.


def _passed_on(operation: str) -> "Callable[..., Any]":
    return lambda self, /, *arguments, **named: self._stand_in_ask(operation, self, *arguments, **named)


def _reflected(operation: str) -> "Callable[..., Any]":
    return lambda self, other: self._stand_in_ask(operation, other, self)


def _judged_here(operation: str, *, reflected: bool = False) -> "Callable[..., Any]":
    def judge(self: StandIn, other: object) -> "Any":
        if type(other) is StandIn:
            return self._stand_in_ask(operation, self, other)
        data = self._stand_in_ask("data", self)
        if type(data) not in _BASES:
            return NotImplemented
        return OPERATIONS[operation](*((other, data) if reflected else (data, other)))

    return judge


for _name in OPERATIONS.keys() - {"getattr", "exit", "await", "data"}:
    setattr(StandIn, f"__{_name}__", _judged_here(_name) if _name in _JUDGING else _passed_on(_name))
for _name in _ARITHMETIC:
    setattr(StandIn, f"__r{_name}__", _reflected(_name))
setattr(StandIn, "__rsub__", _judged_here("sub", reflected=True))  # noqa: B010


def _is_copied(kind: type) -> bool:
    return kind.__name__ in _COPIED.get(kind.__module__, ())


def _standard_error(module: str, name: str) -> "type[Exception] | None":
    """Not unittest's, with which a reply could have a test skipped."""
    package = module.partition(".")[0]
    if package not in sys.stdlib_module_names or package == "unittest":
        return None
    found = getattr(sys.modules.get(module), name, None)
    return found if isinstance(found, type) and issubclass(found, Exception) else None


class _Writer(_pickle.Pickler):
    describe: "Callable[[object], object]"

    def persistent_id(self, value: object) -> object:
        return None if type(value) in _PLAIN else self.describe(value)


class _Reader(_pickle.Unpickler):
    rebuild: "Callable[..., object]"

    def persistent_load(self, description: "Any") -> object:
        return self.rebuild(*description)

    def find_class(self, module: str, name: str) -> "Any":
        if name not in _COPIED.get(module, ()):
            raise TypeError(f"{module}.{name} can't be passed")
        kind = getattr(__import__(module), name)
        # A pickle could assign to the methods of a class that it got hold of.
        return kind if module == "builtins" else lambda *arguments: kind(*arguments)


class Values:
    """One process's end. `ask` has the other do one of the `OPERATIONS`."""

    def __init__(self, ask: "Callable[..., Any]") -> None:
        self._ask = ask
        self._lent: dict[int, object] = {}
        self._borrowed: dict[int, Any] = {}
        self._numbers_of_borrowed: dict[int, int] = {}

    def perform(self, operation: str, arguments: "Any", named: "Any") -> object:
        # On a copy, these would run our own code for the other side: `str.format` can read any variable.
        if operation in ("call", "getattr", "setattr") and id(arguments[0]) not in self._lent:
            raise TypeError("that object wasn't passed")
        return OPERATIONS[operation](*arguments, **named)

    def dump(self, value: object) -> bytes:
        written = io.BytesIO()
        writer = _Writer(written, protocol=5)
        writer.describe = self._describe
        writer.dump(value)
        return written.getvalue()

    def load(self, written: bytes) -> "Any":
        reader = _Reader(io.BytesIO(written))
        reader.rebuild = self._rebuild
        return reader.load()

    def _describe(self, value: "Any") -> "tuple[Any, ...] | None":
        kind = type(value)
        if id(value) in self._numbers_of_borrowed:
            return "yours", self._numbers_of_borrowed[id(value)]
        if _is_copied(value if kind is type else kind):
            return None
        if kind.__module__ == "numpy" and hasattr(value, "tolist"):
            return "array", value.tolist(), value.dtype.str
        if isinstance(value, Exception):
            return "error", kind, value.args, str(value), vars(value)
        if isinstance(value, _NEVER_LENT):
            return ("nothing",)
        self._lent[id(value)] = value
        if isinstance(value, type) and issubclass(value, Exception):
            bases = tuple(base for base in value.__bases__ if issubclass(base, Exception))
            return "error class", id(value), value.__module__, value.__name__, bases
        return "coroutine" if kind is types.CoroutineType else "object", id(value), _base_of(value)

    def _rebuild(self, sort: str, *parts: "Any") -> object:
        if sort == "nothing":
            return None
        if sort == "yours":
            return self._lent[parts[0]]
        if sort == "array":
            return __import__("numpy").array(*parts)[()]
        if sort == "error":
            return _error(*parts)
        if sort == "error class" and (standard := _standard_error(*parts[1:3])):
            return standard
        number = parts[0]
        if number not in self._borrowed:
            borrowed = _error_class(*parts[2:]) if sort == "error class" else StandIn(self._ask, *parts)
            self._borrowed[number], self._numbers_of_borrowed[id(borrowed)] = borrowed, number
        return self._result_of(self._borrowed[number]) if sort == "coroutine" else self._borrowed[number]

    async def _result_of(self, coroutine: StandIn) -> object:
        return self._ask("await", coroutine)


def _error_class(name: str, bases: "tuple[type, ...]") -> type:
    return type(name, bases or (Exception,), {"__str__": lambda error: error._text})


def _error(kind: "Any", arguments: "tuple[Any, ...]", text: str, attributes: "dict[str, Any]") -> Exception:
    if not issubclass(kind, Exception):
        raise TypeError("that is no exception")
    error: Exception = kind.__new__(kind, *arguments)
    error.args = arguments
    vars(error).update(attributes, _text=text)
    return error
