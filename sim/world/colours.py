"""Colours, as a scenario names them."""

import re
from typing import Annotated

from pydantic import AfterValidator

from slewbench.tracker.core.errors import suggest
from slewbench.tracker.core.settings import AnyCase

COLOURS = {
    "red": "#d8231f",
    "orange": "#f07818",
    "yellow": "#f2cc1c",
    "green": "#2f9e44",
    "blue": "#1f5fd0",
    "purple": "#7a3fb5",
    "white": "#eeeeea",
    "grey": "#8b8f94",
    "black": "#24262a",
    "brown": "#a87d4f",
}


def _colour(text: str) -> str:
    if text not in COLOURS and not re.fullmatch("#[0-9a-f]{6}", text):
        raise ValueError(f"'{text}' is not a colour's name or #rrggbb. {suggest(text, COLOURS)}")
    return text


Colour = Annotated[str, AnyCase, AfterValidator(_colour)]
