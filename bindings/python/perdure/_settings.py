"""From a location and keywords to settings."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from ._errors import InvalidArgument

Location = str | os.PathLike[str]
Setting = str | int | float | bool | os.PathLike[str] | timedelta | None


@dataclass(frozen=True)
class Sources:
    file: str
    overrides: dict[str, str]


def _as_text(value: Setting) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f}s"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def sources_of(location: Location | None, settings: Mapping[str, Setting]) -> Sources:
    """A setting of None is left to the environment, the file or its default."""
    overrides = {key: _as_text(value) for key, value in settings.items() if value is not None}
    if location is None:
        return Sources("", overrides)
    text = os.fspath(location)
    if not text:
        raise InvalidArgument("the location is empty; give a folder, a URL or a settings file")
    if "://" not in text and not text.lower().startswith(("s3:/", "pool:/")):
        path = Path(text).expanduser().absolute()
        if path.is_file() or (
            not path.exists() and path.suffix.lower() in (".ini", ".cfg", ".conf")
        ):
            return Sources(str(path), overrides)
        text = str(path)
    if "persistent" in overrides:
        raise InvalidArgument(f"give either the store {text} or the setting `persistent`")
    return Sources("", overrides | {"persistent": text})
