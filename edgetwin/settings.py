"""The TOML files that users write, validated key by key."""

import tomllib
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from edgetwin.errors import InputError, suggestion

MAX_BYTES = 4_000_000


class Settings(BaseModel):
    """A table of a settings file. A misspelt key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in table if isinstance(table, dict) else ():
            if key not in known:
                raise ValueError(f"unknown key {key!r}. {suggestion(key, known)}")
        return table

    @field_validator("*", mode="before")
    @classmethod
    def _keyword_in_any_case(cls, value: Any, info: ValidationInfo) -> Any:
        if not isinstance(value, str):
            return value
        keywords = _keywords(cls.model_fields[str(info.field_name)].annotation)
        return next((word for word in keywords if word.casefold() == value.casefold()), value)


def _keywords(annotation: object) -> list[str]:
    """The strings that a `Literal`, or a union of them, allows."""
    if isinstance(annotation, str):
        return [annotation]
    return [word for part in get_args(annotation) for word in _keywords(part)]


S = TypeVar("S", bound=BaseModel)


def read_toml(path: Path) -> dict[str, Any]:
    """The tables of a TOML file."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES:,} bytes: is it really a TOML file?")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not UTF-8 text, which TOML needs. Save it as UTF-8."
        ) from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error


def validated(model: type[S], tables: Any, path: Path) -> S:
    """`tables` as a `model`; the error names each bad key of the file at `path`."""
    try:
        return model.model_validate(tables)
    except ValidationError as error:
        reasons = []
        for problem in error.errors()[:5]:
            key = " ".join(f"#{p + 1}" if isinstance(p, int) else p for p in problem["loc"])
            reason = problem["msg"].removeprefix("Value error, ")
            reasons.append(f"{path}: {key}: {reason}" if key else f"{path}: {reason}")
        raise InputError("\n".join(reasons)) from error


def read_settings(model: type[S], path: Path) -> S:
    """The TOML file at `path` as a `model`."""
    return validated(model, read_toml(path), path)
