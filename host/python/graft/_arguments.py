"""The forms that the arguments of several functions may take."""

import os
from typing import Any

FilePath = str | os.PathLike[str]


def as_list(items: Any) -> list[Any]:
    """A lone name or path stands for a list of one."""
    if items is None:
        return []
    return [items] if isinstance(items, str | os.PathLike) else list(items)
