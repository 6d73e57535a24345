"""Python values in libconfig's syntax."""

import json
from collections.abc import Mapping
from pathlib import Path
from textwrap import indent


class Verbatim(str):
    """Text that is in libconfig's syntax already."""

    __slots__ = ()


def render(settings: Mapping[str, object]) -> str:
    """One `name = value;` for each setting that is not None."""
    return "".join(
        f"{name} = {_value(value)};\n" for name, value in settings.items() if value is not None
    )


def _value(value: object) -> str:
    match value:
        case Verbatim():
            return value
        case Mapping():
            return "{\n" + indent(render(value), "  ") + "}"
        case list() | tuple():
            items = ", ".join(map(_value, value))
            is_array = len(set(map(type, value))) == 1 and type(value[0]) in (str, int, float, bool)
            return f"[ {items} ]" if is_array else f"( {items} )"
        case Path():
            return _value(str(value))
        case _:
            return json.dumps(value, ensure_ascii=False)
