"""Reads values as the types that hints name, in the forms that Rust's serde reads."""

import dataclasses
import functools
import types
import typing
from collections import abc
from collections.abc import Callable
from decimal import Decimal
from enum import Enum
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

from ._native import Message, dumps, parse
from ._values import Quoted, Some, Word

Reader = Callable[[Any], Any]

SEQUENCES = (list, set, frozenset, abc.Sequence, abc.Iterable, abc.Collection)
MAPPINGS = (dict, abc.Mapping)
UNIONS = (Union, types.UnionType)
# An error quotes no more of a value than this.
MAX_QUOTED = 60


class Mismatch(ValueError):
    """A value is not of the type that was wanted."""


def mismatch(wanted: str, value: Any) -> Mismatch:
    text = dumps(value)
    found = text if len(text) <= MAX_QUOTED else f"{text[:MAX_QUOTED]}…"
    return Mismatch(f"wanted {wanted}, found `{found}`")


def read_at(place: str, read: Reader, value: Any) -> Any:
    try:
        return read(value)
    except Mismatch as error:
        raise Mismatch(f"{place}: {error}") from None


def is_word(value: Any, *words: str) -> bool:
    return isinstance(value, Word) and value.lower() in words


def folded(name: str) -> str:
    """`UnitPrice`, `unit_price` and `unit-price` are the same name."""
    return name.lower().replace("-", "").replace("_", "")


def bare(hint: Any) -> Any:
    """The type behind an `Annotated`, a `NewType` or an alias."""
    if get_origin(hint) is Annotated:
        return bare(get_args(hint)[0])
    if isinstance(hint, typing.NewType):
        return bare(hint.__supertype__)
    return bare(hint.__value__) if type(hint).__name__ == "TypeAliasType" else hint


def allows_none(hint: Any) -> bool:
    hint = bare(hint)
    if get_origin(hint) in UNIONS:
        return any(map(allows_none, get_args(hint)))
    return hint in (Any, object, None, types.NoneType)


def resolve(hint: Any, names: dict[str, Any]) -> Any:
    """Evaluates a hint that is written as text."""
    holder = types.SimpleNamespace(__annotations__={"it": hint})
    try:
        return typing.get_type_hints(holder, names)["it"]
    except NameError as error:
        raise TypeError(f"{error}; a hint's type must be at the top level of its module") from None


def find_hints(kind: type) -> dict[str, Any]:
    try:
        return typing.get_type_hints(kind, localns={kind.__name__: kind})
    except NameError as error:
        raise TypeError(f"a hint in {kind.__name__} cannot be read: {error}") from None


hints_of: Callable[[Any], dict[str, Any]] = functools.lru_cache(maxsize=1024)(find_hints)


def reader(hint: Any) -> Reader:
    """The function that reads a value as `hint`. Raises `TypeError` if KQML has no such value."""
    hint = bare(hint)
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if hint in (Any, object) or isinstance(hint, TypeVar):
        return lambda value: value
    if origin in LEAVES:
        return LEAVES[origin]
    if origin in UNIONS:
        return functools.partial(read_union, {each: reader(each) for each in arguments})
    if origin is Literal:
        return functools.partial(read_literal, arguments)
    if origin is tuple and arguments and arguments[-1] is not ...:
        return functools.partial(read_tuple, [reader(each) for each in arguments])
    if origin is tuple or origin in SEQUENCES:
        read = reader(arguments[0] if arguments else Any)
        build = origin if origin in (tuple, set, frozenset) else list
        return lambda value: build(read_at(f"[{n}]", read, x) for n, x in enumerate(items(value)))
    if origin in MAPPINGS:
        return functools.partial(read_dict, *map(reader, arguments or (Any, Any)))
    if isinstance(origin, type) and issubclass(origin, Enum):
        return functools.partial(read_enum, origin)
    if isinstance(origin, type) and dataclasses.is_dataclass(origin):
        return functools.partial(read_dataclass, origin)
    raise TypeError(f"KQML cannot be read as {hint!r}; use str, a number, an enum or a dataclass")


def read_as(hint: Any, value: Any) -> Any:
    return reader(hint)(value)


def read_bool(value: Any) -> bool:
    if not is_word(value, "t", "true", "nil", "false"):
        raise mismatch("t or nil", value)
    return bool(value)


def read_decimal(value: Any) -> Decimal:
    # Rust's decimal types write their digits as a string.
    try:
        number = Decimal(value if isinstance(value, str) else dumps(value))
    except ArithmeticError:
        raise mismatch("a number", value) from None
    if not number.is_finite():
        raise mismatch("a number", value)
    return number


def read_number(kind: type[int] | type[float], wanted: str, value: Any) -> Any:
    text = dumps(value)
    try:
        number = kind(text)
    except ValueError:
        raise mismatch(wanted, value) from None
    # Python also reads `1_000`, `inf` and `nan`, which are ordinary words here.
    if "_" in text or not abs(number) < float("inf"):
        raise mismatch(wanted, value)
    return number


def read_str(value: Any) -> str:
    if isinstance(value, list | Quoted):
        raise mismatch("a word or a string", value)
    return str(value) if isinstance(value, str) else dumps(value)


def read_word(value: Any) -> Word:
    if not isinstance(value, Word | int | float):
        raise mismatch("a word", value)
    return Word(dumps(value))


def read_none(value: Any) -> None:
    if not is_word(value, "nil", "null"):
        raise mismatch("nil", value)


def read_quoted(value: Any) -> Quoted:
    if not isinstance(value, Quoted):
        raise mismatch("a quotation", value)
    return value


def read_message(value: Any) -> Message:
    try:
        return parse(dumps(value))
    except ValueError:
        raise mismatch("a message", value) from None


LEAVES: dict[Any, Reader] = {
    bool: read_bool,
    int: functools.partial(read_number, int, "a whole number"),
    float: functools.partial(read_number, float, "a number"),
    Decimal: read_decimal,
    str: read_str,
    Word: read_word,
    Quoted: read_quoted,
    Message: read_message,
    types.NoneType: read_none,
}


def read_union(readers: dict[Any, Reader], value: Any) -> Any:
    if types.NoneType in readers and is_word(value, "nil"):
        return None
    # `str | int` gives 5 as a number, though a `str` could hold it too.
    kinds = sorted(readers, key=lambda kind: kind is not type(value))
    errors = []
    for kind in kinds:
        try:
            return readers[kind](value)
        except Mismatch as error:
            if kind is not types.NoneType:
                errors.append(str(error))
    raise Mismatch("; or ".join(errors))


def read_literal(choices: tuple[Any, ...], value: Any) -> Any:
    for choice in choices:
        is_same_word = isinstance(choice, str) and is_word(value, choice.lower())
        if is_same_word or dumps(choice) == dumps(value):
            return choice
    raise mismatch(" or ".join(map(str, choices)), value)


def items(value: Any) -> list[Any]:
    if is_word(value, "nil"):
        return []
    if not isinstance(value, list):
        raise mismatch("a list", value)
    return value


def read_tuple(readers: list[Reader], value: Any) -> tuple[Any, ...]:
    if len(items(value)) != len(readers):
        raise mismatch(f"{len(readers)} values", value)
    return tuple(read_at(f"[{n}]", read, value[n]) for n, read in enumerate(readers))


def is_keyword(value: Any) -> bool:
    return isinstance(value, Word) and value.startswith(":")


def keyword_pairs(rest: list[Any]) -> list[tuple[str, Any]]:
    if len(rest) % 2 or not all(map(is_keyword, rest[::2])):
        raise mismatch("keywords, each with a value", rest)
    return [(key[1:], value) for key, value in zip(rest[::2], rest[1::2], strict=True)]


def read_dict(read_key: Reader, read: Reader, value: Any) -> dict[Any, Any]:
    rest = items(value)
    if rest and isinstance(rest[0], list):
        return dict(read_tuple([read_key, read], pair) for pair in rest)
    return {read_key(key): read_at(f":{key}", read, item) for key, item in keyword_pairs(rest)}


def read_enum(kind: type[Enum], value: Any) -> Enum:
    name = value[0] if isinstance(value, list) and len(value) == 1 else value
    if isinstance(name, str):
        found = [member for key, member in kind.__members__.items() if folded(key) == folded(name)]
        # `BIG_CAT` and `BIGCAT` both fit `bigcat`, but only the second is written so.
        exact = [member for member in found if dumps(member) == name.lower()]
        if found:
            return (exact or found)[0]
    raise mismatch(" or ".join(map(dumps, kind)), value)


def read_dataclass(kind: type[Any], value: Any) -> Any:
    rest = value if isinstance(value, list) else [value]
    if rest and not is_keyword(rest[0]):
        if not isinstance(rest[0], Word) or folded(rest[0]) != folded(kind.__name__):
            raise mismatch(f"a {kind.__name__}", value)
        rest = rest[1:]
    given: dict[str, Any] = {}
    for key, item in keyword_pairs(rest):
        if folded(key) in given:
            raise Mismatch(f":{key} is given twice")
        given[folded(key)] = item

    hints, arguments = hints_of(kind), {}
    for field in dataclasses.fields(kind):
        hint, key = hints[field.name], folded(field.name)
        place = ":" + field.name.rstrip("_").replace("_", "-")
        is_required = field.default is field.default_factory is dataclasses.MISSING
        if not field.init:
            continue
        if key in given:
            arguments[field.name] = read_at(place, reader(hint), given[key])
        elif is_required and allows_none(hint):
            arguments[field.name] = None
        elif is_required:
            raise Mismatch(f"{place} is missing")
    return kind(**arguments)


def fields_of(value: Any) -> list[tuple[str, Any]]:
    """The names and values that the native module writes for a dataclass."""
    hints, fields = hints_of(type(value)), []
    for field in dataclasses.fields(value):
        item = getattr(value, field.name)
        # A field that is left out would read back as its default.
        has_default = field.default not in (None, dataclasses.MISSING)
        if item is None and (has_default or field.default_factory is not dataclasses.MISSING):
            item = Word("nil")
        fields.append((field.name.rstrip("_"), as_hinted(item, hints[field.name])))
    return fields


def as_hinted(value: Any, hint: Any) -> Any:
    """Adds what only a hint can say: that a `False` is optional, or that a number is a float."""
    hint = bare(hint)
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in UNIONS and types.NoneType in arguments:
        others = [each for each in arguments if each is not types.NoneType]
        if value is False:
            return Some(value)
        return as_hinted(value, others[0]) if len(others) == 1 else value
    if hint is float and type(value) is int:
        return float(value)
    if origin is tuple and isinstance(value, tuple) and ... not in arguments:
        fits = len(value) == len(arguments)
        return list(map(as_hinted, value, arguments)) if fits else value
    if origin in (tuple, *SEQUENCES) and arguments and isinstance(value, abc.Set | list | tuple):
        return [as_hinted(item, arguments[0]) for item in value]
    if origin in MAPPINGS and arguments and isinstance(value, dict):
        return {key: as_hinted(item, arguments[1]) for key, item in value.items()}
    return value
