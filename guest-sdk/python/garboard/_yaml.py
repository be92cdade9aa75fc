"""YAML, which the standard library lacks and the host reads."""

import json
from typing import Any

from .secrets import transform


def yaml_documents(text: str | bytes) -> list[Any]:
    """The documents of a YAML stream that aren't empty."""
    return list(json.loads(transform(text, "documents")))
