"""The kinds of value that a setting can hold.

Files are read as text, and each field reads that text as its own kind. So `5e5` is a count where a count is
due, and `007` stays `007` in a name.
"""

import dataclasses
import math
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any, TypeVar, dataclass_transform

import pydantic
from pydantic import BeforeValidator, Field
from pydantic_core import PydanticCustomError

FOREVER = 2**62
"""What `Infinity` means as a number of steps. It leaves room to add to it in 64 bits."""

DERIVED: Any = None
"""The default of a field that `__post_init__` works out from the others."""

T = TypeVar("T")


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(dataclasses.field,))
def settings(cls: type[T]) -> type[T]:
    """A frozen dataclass that validates its arguments."""
    config = pydantic.ConfigDict(extra="forbid", coerce_numbers_to_str=True, defer_build=True)
    return pydantic.dataclasses.dataclass(frozen=True, kw_only=True, config=config)(cls)  # type: ignore[return-value]


def no_effect(default: Any) -> Any:
    """A key of the official trainers that changes nothing here. Any value but `default` gets a warning."""
    return dataclasses.field(default=default, metadata={"no_effect": True})


def usually(default: Any, low: float, high: float = math.inf) -> Any:
    """The official trainers train with any value, so one outside this range only gets a warning."""
    return dataclasses.field(default=default, metadata={"usual": (low, high)})


def if_too_low(default: Any, *, use: Any) -> Any:
    """The official trainers accept a value below the field's bound, so it becomes `use`, with a warning."""
    return dataclasses.field(default=default, metadata={"if_too_low": use})


def fill(instance: object, **values: Any) -> None:
    """From `__post_init__`, give a value to each of these fields that has none."""
    for name, value in values.items():
        if getattr(instance, name) is None:
            object.__setattr__(instance, name, value)


def _number(value: Any) -> Decimal:
    text = str(value).lower().replace(".inf", "inf")
    try:
        number = Decimal(int(text, 16) if text.startswith("0x") else text)
    except (InvalidOperation, ValueError):
        raise ValueError("should be a number, written like 500000, 0.0003 or 3e-4") from None
    if number.is_nan():
        raise ValueError("should be a number")
    return number


def _real(value: Any) -> float:
    return float(_number(value))


def _finite(value: Any) -> float:
    if math.isinf(number := _real(value)):
        raise ValueError("should be a finite number")
    return number


def _integer(value: Any) -> int:
    number = _number(value)
    if not -FOREVER <= number <= FOREVER:
        raise ValueError("is too large")
    if number != int(number):
        raise PydanticCustomError("fractional", "should be a whole number", {"whole": int(number)})
    return int(number)


def _steps(value: Any) -> int:
    return FOREVER if _number(value) > FOREVER else _integer(value)


def _word(value: Any) -> Any:
    return str(value).strip().lower() if isinstance(value, str | float) else value


Integer = Annotated[int, BeforeValidator(_integer)]
Count = Annotated[int, Field(ge=0), BeforeValidator(_integer)]
Size = Annotated[int, Field(ge=1), BeforeValidator(_integer)]
Steps = Annotated[int, Field(ge=0), BeforeValidator(_steps)]
Interval = Annotated[int, Field(ge=1), BeforeValidator(_steps)]
Real = Annotated[float, BeforeValidator(_finite)]
Threshold = Annotated[float, BeforeValidator(_real)]
NonNegative = Annotated[float, Field(ge=0), BeforeValidator(_finite)]
Positive = Annotated[float, Field(gt=0), BeforeValidator(_finite)]
Fraction = Annotated[float, Field(ge=0, le=1), BeforeValidator(_finite)]
WORD = BeforeValidator(_word)
"""Marks a choice among words: case does not matter, and `0.15` needs no quotes."""
