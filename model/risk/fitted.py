"""The numbers that the scenarios take from past storms. docs/scenarios.md says how they are fitted."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

FITS_FILE = Path(__file__).with_name("fits.json")


@cache
def fitted(part: str) -> dict[str, Any]:
    """One part of the file, with its lists as arrays."""
    numbers = json.loads(FITS_FILE.read_text())[part]
    return {name: np.array(value) if isinstance(value, list) else value for name, value in numbers.items()}
