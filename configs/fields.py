"""The base class of every settings section, and the value types they share."""

import re
from datetime import timedelta
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from exobeam import storage
from exobeam.configs.missions import MISSIONS
from exobeam.errors import InputError

_SECONDS_PER_UNIT = {"s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_DURATION_PART = re.compile(r"(\d+\.?\d*|\.\d+)\s*(sec|min|[smhd])\s*")


class Section(BaseModel):
    """A frozen group of settings that refuses unknown keys.

    The string under a setting is its entry in the manual's settings reference. `make docs` reads it from the
    source. pydantic could read it too, but that would slow the start of every process.
    """

    model_config = ConfigDict(
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        extra="forbid",
        frozen=True,
    )

    # Pairs of mutually exclusive keys. Setting one of a pair clears the other's default or preset value.
    alternatives: ClassVar[tuple[tuple[str, str], ...]] = ()

    @model_validator(mode="before")
    @classmethod
    def _clear_default_alternative(cls, values: Any) -> Any:
        if isinstance(values, dict):
            for pair in cls.alternatives:
                if any(values.get(key) is not None for key in pair):
                    values = dict.fromkeys(pair) | values
        return values

    @model_validator(mode="after")
    def _check_alternatives(self) -> Self:
        for first, second in self.alternatives:
            if getattr(self, first) is not None and getattr(self, second) is not None:
                raise ValueError(f"set {first} or {second}, not both")
        return self


def _duration_in(unit_seconds: int) -> BeforeValidator:
    """Returns a validator that converts `90s`, `2h` or `1h30m` to a unit of `unit_seconds` seconds.

    A plain number is taken to be in that unit already.
    """

    def convert(value: Any) -> Any:
        if isinstance(value, timedelta):
            return value.total_seconds() / unit_seconds
        if not isinstance(value, str) or re.fullmatch(r"[-+\d.eE]+", value.strip()):
            return value
        text = value.strip().lower()
        if not text or _DURATION_PART.sub("", text):
            raise ValueError(f"expected a duration such as 90s, 10m, 2h or 1d, got {value!r}")
        seconds = sum(float(count) * _SECONDS_PER_UNIT[unit] for count, unit in _DURATION_PART.findall(text))
        return seconds / unit_seconds

    return BeforeValidator(convert)


def _canonical_path(value: str) -> str:
    try:
        return storage.canonical(value)
    except InputError as error:
        raise ValueError(str(error)) from None


def _as_list(value: Any) -> Any:
    """Lets `PC`, `PC,EB` or a single number stand for a list."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return [value] if isinstance(value, int | float) else value


def _refuse_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, got {str(value).lower()}")
    return value


def _lower_case(value: Any) -> Any:
    """Converts a name to lower case, except for a `module:name`, whose case matters."""
    return value.strip().lower() if isinstance(value, str) and ":" not in value else value


def _check_import_path(path: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][\w.]*:[A-Za-z_]\w*", path):
        raise ValueError(f"expected module:name, got {path!r}")
    return path


def one_of(*names: str, or_import_path: bool = False) -> AfterValidator:
    """Returns a validator that accepts these names and, with `or_import_path`, any `module:name`."""

    def check(value: str) -> str:
        if or_import_path and ":" in value:
            return _check_import_path(value)
        if value not in names:
            *others, last = (*names, "module:name") if or_import_path else names
            raise ValueError(f"expected {', '.join(others)} or {last}, got {value!r}")
        return value

    return AfterValidator(check)


# Annotations that make a setting lenient. `Listed` takes one value, or text with commas, for a list.
# `AnyCase` and `UpperCase` take text in any case, and store it in lower and upper case.
Listed = BeforeValidator(_as_list)
AnyCase = BeforeValidator(_lower_case)
UpperCase = BeforeValidator(lambda value: value.upper() if isinstance(value, str) else value)
_NotBoolean = BeforeValidator(_refuse_boolean)

PositiveInt = Annotated[int, Field(ge=1), _NotBoolean]
NonNegativeInt = Annotated[int, Field(ge=0), _NotBoolean]
Seed = Annotated[int, Field(ge=0, lt=2**31), _NotBoolean]
PositiveFloat = Annotated[float, Field(gt=0), _NotBoolean]
NonNegativeFloat = Annotated[float, Field(ge=0), _NotBoolean]
Fraction = Annotated[float, Field(ge=0, le=1), _NotBoolean]
Seconds = Annotated[NonNegativeFloat, _duration_in(1)]
PositiveSeconds = Annotated[PositiveFloat, _duration_in(1)]
Hours = Annotated[PositiveFloat, _duration_in(3600)]
Days = Annotated[PositiveFloat, _duration_in(86400)]
Path = Annotated[str, AfterValidator(_canonical_path)]
Names = Annotated[tuple[str, ...], Listed]
ImportPath = Annotated[str, AfterValidator(_check_import_path)]

MissionName = Annotated[str, one_of(*MISSIONS), AnyCase]
TimeSystem = Annotated[Literal["bjd", "bkjd", "btjd", "mjd", "rjd"], AnyCase]
SPLITS = ("train", "val", "test")
