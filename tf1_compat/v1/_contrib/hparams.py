"""`HParams`: named hyperparameters, each of which keeps the type that it started with."""

import json
import numbers
import re
from collections.abc import Mapping
from typing import Any

__all__ = ["HParams", "parse_values"]

MAX_LENGTH = 2**20

_ASSIGNMENT = re.compile(
    r"(?P<name>[a-zA-Z][\w.]*)(?:\[\s*(?P<index>\d+)\s*\])?\s*=\s*+"
    r"(?:(?P<value>[^,\[]*)|\[(?P<values>[^\]]*)\])(?:$|,\s*)"
)
_BOOLEANS = {"true": True, "True": True, "false": False, "False": False}


def _within_limit(text: str) -> str:
    if len(text) > MAX_LENGTH:
        raise ValueError(
            f"The hyperparameters take {len(text):,} characters, and the limit is {MAX_LENGTH:,}."
        )
    return text


def _parse(name: str, kind: type, text: str) -> Any:
    try:
        if kind is bool:
            return _BOOLEANS[text] if text in _BOOLEANS else bool(int(text))
        return kind(text)
    except ValueError as error:
        raise ValueError(f"Invalid `{name}`: {text!r}. Pass a value of type {kind.__name__}.") from error


def parse_values(values: str, type_map: Mapping[str, type], ignore_unknown: bool = False) -> dict[str, Any]:
    """Parse `"rate=0.1,sizes=[8,4]"`. An indexed name, as in `sizes[0]=8`, gives a dict by index."""
    results: dict[str, Any] = {}
    position, end = 0, len(_within_limit(values))
    while position < end:
        match = _ASSIGNMENT.match(values, position)
        if not match or (match["index"] and match["values"] is not None):
            raise ValueError(
                f"Malformed hyperparameter: {values[position:][:80]!r}. Write name=value or name=[a,b]."
            )
        position, name = match.end(), match["name"]
        if name not in type_map:
            if ignore_unknown:
                continue
            raise ValueError(f"Unknown hyperparameter {name!r}. Use one of: {', '.join(sorted(type_map))}.")
        if match["values"] is None:
            value = _parse(name, type_map[name], match["value"])
        else:
            value = [_parse(name, type_map[name], text) for text in re.findall("[^ ,]+", match["values"])]
        holder: Any
        holder, key = (
            (results.setdefault(name, {}), int(match["index"])) if match["index"] else (results, name)
        )
        if not isinstance(holder, dict) or key in holder:
            raise ValueError(f"The hyperparameter {name!r} is set more than once.")
        holder[key] = value
    return results


def _cast(name: str, kind: type, value: Any) -> Any:
    """`value` as `kind`, unless that would change its meaning."""
    if kind is type(None):
        return value
    families: list[Any] = [str | bytes, numbers.Integral, numbers.Number]
    if issubclass(kind, bool) != isinstance(value, bool) or any(
        issubclass(kind, family) and not isinstance(value, family) for family in families
    ):
        raise ValueError(f"Invalid `{name}`: {value!r}. Pass a value of type {kind.__name__}.")
    return value if isinstance(value, kind) and not isinstance(value, numbers.Number) else kind(value)


class HParams:
    """Hyperparameters as attributes, which can be overridden from a string, a dict or JSON."""

    def __init__(self, hparam_def: None = None, model_structure: Any = None, **kwargs: Any) -> None:
        if hparam_def is not None:
            raise NotImplementedError("HParamDef protos are not supported. Use to_json and parse_json.")
        self._hparam_types: dict[str, tuple[type, bool]] = {}
        self._model_structure = model_structure
        for name, value in kwargs.items():
            self.add_hparam(name, value)

    def add_hparam(self, name: str, value: Any) -> None:
        if getattr(self, name, None) is not None:
            raise ValueError(f"The hyperparameter name {name!r} is taken.")
        is_list = isinstance(value, list | tuple)
        if is_list and not value:
            raise ValueError(f"Invalid `{name}`: {value!r}. A list needs an item, to give it a type.")
        self._hparam_types[name] = type(value[0] if is_list else value), is_list
        setattr(self, name, value)

    def set_hparam(self, name: str, value: Any) -> None:
        kind, is_list = self._hparam_types[name]
        if is_list != isinstance(value, list):
            raise ValueError(
                f"Invalid `{name}`: {value!r}. Pass {'a list' if is_list else 'a single value'}."
            )
        setattr(
            self, name, [_cast(name, kind, item) for item in value] if is_list else _cast(name, kind, value)
        )

    def del_hparam(self, name: str) -> None:
        if self._hparam_types.pop(name, None):
            delattr(self, name)

    def override_from_dict(self, values_dict: Mapping[str, Any]) -> "HParams":
        for name, value in values_dict.items():
            self.set_hparam(name, value)
        return self

    def set_from_map(self, values_map: Mapping[str, Any]) -> "HParams":
        return self.override_from_dict(values_map)

    def parse(self, values: str) -> "HParams":
        types = {name: kind for name, (kind, _) in self._hparam_types.items()}
        return self.override_from_dict(parse_values(values, types))

    def parse_json(self, values_json: str) -> "HParams":
        try:
            return self.override_from_dict(json.loads(_within_limit(values_json)))
        except RecursionError:
            raise ValueError("The JSON is nested more deeply than Python can parse.") from None

    def to_json(self, indent: int | None = None, separators: Any = None, sort_keys: bool = False) -> str:
        return json.dumps(self.values(), indent=indent, separators=separators, sort_keys=sort_keys)

    def set_model_structure(self, model_structure: Any) -> None:
        self._model_structure = model_structure

    def get_model_structure(self) -> Any:
        return self._model_structure

    def values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._hparam_types}

    def get(self, key: str, default: Any = None) -> Any:
        if key not in self:
            return default
        if default is not None:  # A default of the wrong type is a mistake, even where it isn't used.
            kind, is_list = self._hparam_types[key]
            if is_list != isinstance(default, list):
                raise ValueError(f"The default {default!r} doesn't fit the hyperparameter {key!r}.")
            for item in default if is_list else [default]:
                _cast(key, kind, item)
        return getattr(self, key)

    def __contains__(self, key: str) -> bool:
        return key in self._hparam_types

    def __str__(self) -> str:
        return str(sorted(self.values().items()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self})"
