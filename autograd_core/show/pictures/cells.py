"""Helpers that write Graphviz's HTML-like tables, of which our boxes and labels are made."""

from __future__ import annotations

import math

from .picture import FAINT

NUMBER_SIZE = 13  # points
_LINE_HEIGHT = 21
_LONGEST_NAME = 40  # characters; a longer one wraps


def font(text: str, colour: str, size: int = NUMBER_SIZE) -> str:
    return f'<FONT COLOR="{colour}" POINT-SIZE="{size}">{text}</FONT>'


def room_for(characters: int, lines: int = 1) -> str:
    """A cell that its text cannot stretch, so that a worksheet and its key are laid out alike."""
    width = math.ceil(0.64 * NUMBER_SIZE * characters) + 4  # a digit is 0.636 em wide
    return f'CELLPADDING="1" WIDTH="{width}" HEIGHT="{_LINE_HEIGHT * lines}"'


def room_for_bold(name: str) -> str:
    """Graphviz measures bold text as if it were regular, and a long name would reach the border."""
    return f'WIDTH="{math.ceil(0.62 * NUMBER_SIZE * min(len(name), _LONGEST_NAME)) + 6}"'


def frameless(rows: str) -> str:
    return f'<TABLE BORDER="0" CELLSPACING="0" CELLPADDING="0">{rows}</TABLE>'


def space_to_write(size: str) -> str:
    return f'<TD {size} BORDER="1" COLOR="{FAINT}" BGCOLOR="white"></TD>'
