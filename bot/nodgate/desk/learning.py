from typing import Any

ROWS: dict[str, tuple[Any, ...]] = {}
