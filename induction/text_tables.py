"""Finding the tables of numbers in a text file, among titles, comments and empty rows."""

import io
import re
import statistics
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from dynamics.data.labelling import is_numbering

_SEPARATORS = ("\t", ";", "|", ",", r"\s+")
"""In this order, because a comma may be a decimal mark and a space may be padding."""
_NUMBER = re.compile(r"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?)(?:/(0*[1-9]\d*))?(%?)", re.IGNORECASE)
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:(?:[ '’_\xa0\u202f]\d{3})+|(?:,\d{3}){2,}|(?:\.\d{3}){2,})")
_PERHAPS_GROUPED = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_MISSING = {"na", "nan", "<na>", "n/a", "#n/a", "#div/0!"}


@lru_cache(2**16)
def _number(cell: str) -> float | None:
    """The value of 0.25, 0,25, 2.5e-1, 1/4, 25% or 1 000, or None."""
    cell = cell.strip().replace("−", "-")
    if _GROUPED.fullmatch(cell):
        return float(re.sub(r"\D", "", cell))
    if not (parts := _NUMBER.fullmatch(cell)):
        return None
    return float(parts[1].replace(",", ".")) / float(parts[2] or 1) / (100 if parts[3] else 1)


class _Row(NamedTuple):
    """One line that is not empty, without its empty last cells."""

    line: int
    cells: list[str]
    values: list[float | None]

    @property
    def width(self) -> int:
        """Its cells up to the last that is not blank."""
        return next(index + 1 for index in reversed(range(len(self.cells))) if self.cells[index].strip())

    @property
    def lead(self) -> int:
        """Its cells before the numbers that it ends with."""
        return max((index + 1 for index, value in enumerate(self.values[: self.width]) if value is None), default=0)

    @property
    def numeric(self) -> bool:
        return self.width - self.lead >= 2


def _without_comments(text: str) -> list[str]:
    """The lines, with comments blanked. Where # heads a column, it is a state and may begin a row."""
    if re.search(r'^(?! *#).*[,;|\t]"?#"?(?:[,;|\t]|$)', text, re.MULTILINE):
        comment = re.compile(r"^ *(?:#(?![,;|\t])|//).*")
    else:
        comment = re.compile(r'^\s*(?:#(?!DIV/0|N/A)|"#[^"]|//).*|(?<=[\d%])\s+#.*')
    return [re.sub(r"(?<=\d)[ \xa0\u202f]%", "%", comment.sub("", line)) for line in text.split("\n")]


def _names_first(grid: np.ndarray) -> np.ndarray:
    """`grid` with a column of names moved before the numbers, or without later columns of words if one is there."""
    numbers = np.vectorize(lambda cell: _number(cell) is not None, otypes=[bool])(grid)
    body = numbers.sum(axis=1) >= 2
    if body.sum() < 2:
        return grid
    first = numbers[body].any(axis=0).argmax()
    later = [index for index in range(first, grid.shape[1]) if all(map(_is_word, grid[body, index]))]
    moved = later[:1] if not "".join(grid[body, :first].flat).strip() else []
    return grid[:, [*range(first), *moved, *(index for index in range(first, grid.shape[1]) if index not in later)]]


def _is_word(cell: str) -> bool:
    return cell.strip()[:1].isalpha() and cell.strip().casefold() not in _MISSING


def _rows(text: str, separator: str) -> list[_Row]:
    lines = _without_comments(text)
    most = max(len(line.split(None if len(separator) > 1 else separator)) for line in lines) + 1
    options = {"names": range(most), "dtype": object, "na_filter": False, "skip_blank_lines": False}
    grid = pd.read_csv(io.StringIO("\n".join(lines)), sep=separator, **options).to_numpy()
    grid = _names_first(grid)
    filled = np.array([[bool(cell.strip()) for cell in cells] for cells in grid]).reshape(grid.shape)
    margin = filled[filled.sum(axis=1) > 1].any(axis=0).argmax()
    rows = []
    for index in np.flatnonzero(filled[:, margin:].any(axis=1)):
        cells = [re.sub(r'^\s+"(.*)"\s*$', r"\1", cell) for cell in grid[index, margin:]]
        while cells and not cells[-1]:
            cells.pop()
        if "".join(cells).strip():
            rows.append(_Row(int(index) + 1, cells, [*map(_number, cells)]))
    return rows


def _split(text: str) -> list[_Row]:
    """The rows, cut at the first separator that makes two of them end in numbers."""
    for separator in _SEPARATORS:
        try:
            rows = _rows(text, separator)
        except pd.errors.ParserError:  # a quotation mark that only another separator closes
            continue
        if sum(row.numeric for row in rows) >= 2:
            return rows
    raise ValueError(
        "It has no two rows of numbers; give a row for each state, with a number in every cell and commas, "
        "semicolons, tabs or spaces between them."
    )


def _bad_row(row: _Row, lead: int, width: int) -> ValueError:
    cells = zip(row.cells[lead:width], row.values[lead:], strict=False)
    if (cell := next((cell.strip() for cell, value in cells if value is None), None)) is None:
        return ValueError(f"Line {row.line} has {row.width} cells, and the others {width}; give every row the same.")
    return ValueError(
        f"Line {row.line} has {repr(cell) if cell else 'an empty cell'} where a number should be; correct it, "
        "and write 0 for a transition that never happens."
    )


def _is_header(first: _Row, rest: list[_Row], above: _Row | None) -> bool:
    """Whether a row that ends in numbers names the columns, as `,0,1`, `from,1,2` and `0,1` do."""
    if not rest or not all(value.is_integer() for value in first.values[first.lead :] if value is not None):
        return False
    if above and first.cells[0] in above.cells[1:] and len(above.cells) >= first.width:
        return False
    if first.lead > statistics.mode(row.lead for row in rest) or not first.cells[0].strip():
        return True
    names = first.cells[: first.width]
    fractions = any(value % 1 for row in rest for value in row.values if value)
    distinct = len(set(names)) == len(names)
    return not first.lead and len(rest) % first.width == 0 and (_counts_up(names) or (fractions and distinct))


def _counts_up(names: Iterable[str]) -> bool:
    """Whether `names`, once sorted, only count."""
    return is_numbering(sorted(names, key=lambda name: _number(name) or 0))


def _label_columns(header: list[str], body: list[_Row]) -> int:
    """How many columns name the rows. Names that are numbers show by the header, or by counting."""
    width = body[0].width
    for lead in range(1, width - 1):
        names = {tuple(row.cells[:lead]) for row in body}
        if len(names) == len(body) and {cell for name in names for cell in name} <= set(header[lead - width :]):
            return lead
    if lead := statistics.median_high(row.lead for row in body):
        return lead
    if header and (len(header) < width or not header[0].strip()):
        return width - sum(bool(cell.strip()) for cell in header)
    return int(len(body) == width - 1 and is_numbering([row.cells[0] for row in body]))


def _refuse_pairs(body: list[_Row]) -> None:
    """Refuse rows of (from, to, count), which with three states have the shape of an order-2 kernel."""
    pairs = {(row.cells[0].strip(), row.cells[1].strip()) for row in body}
    states = {name for pair in pairs for name in pair}
    if body[0].width == 3 and _counts_up(states) and len(pairs) == len(body) == len(states) ** 2:
        raise ValueError("It lists pairs of states, one a row; pivot it into a table with a column for each state.")


def _refuse_thousands(body: list[_Row], lead: int, values: np.ndarray) -> None:
    """Refuse 1,234 or 1.234 among whole numbers, unless the rows then are probabilities or percentages."""
    marked = [(row.line, cell.strip()) for row in body for cell in row.cells[lead:] if re.search(r"[.,]", cell)]
    laws = any(np.allclose(values.sum(axis=1), total, rtol=1e-3) for total in (1, 100))
    if marked and not laws and all(_PERHAPS_GROUPED.fullmatch(cell) for _, cell in marked):
        raise ValueError(
            "Line {} has {!r}, which may have decimals or thousands; save it with no thousands mark.".format(*marked[0])
        )


def _label(cell: str) -> str:
    return cell.strip() or " "


def _frame(above: _Row | None, body: list[_Row]) -> pd.DataFrame:
    """One table. `above` is the line before its numbers, which is its header, a title, or a row with a mistake."""
    width = body[0].width
    if _is_header(body[0], body[1:], above):
        above, *body = body
    header = above.cells[:width] if above and not "".join(above.cells[width:]).strip() else []
    if len(header) < width - max(1, statistics.median_low(row.lead for row in body)) and "" not in header[:1]:
        header = []
    if len(header) == width - 1 == len(body) - 1 and not body[0].lead:  # a title, over a square table
        header = []
    _refuse_pairs(body)
    lead = _label_columns(header, body)
    for row in body:
        if row.lead > lead:
            raise _bad_row(row, lead, width)
    names = {_label(row.cells[0]).casefold() for row in body} if lead else set()
    numbers = [value for value in map(_number, header[lead:]) if value is not None]
    if above and len(header) == width and 0 < len(numbers) < width - lead and len(body) % (width - lead):
        raise _bad_row(above, lead, width)
    if above and not header and len(names & {_label(cell).casefold() for cell in above.cells}) > 1:
        raise _bad_row(above, width, width)
    if header and not lead and _counts_up(header) and not is_numbering(header):
        raise ValueError("Its columns are numbered out of order, and its rows not at all; add the rows' numbers.")
    values = np.array([row.values[lead:width] for row in body], dtype=float)
    _refuse_thousands(body, lead, values)
    index = [" ".join(map(_label, row.cells[:lead])) for row in body] if lead else None
    columns = [*map(_label, header[lead - width :])] if header else None
    frame = pd.DataFrame(values, index or (columns if len(body) == width else None), columns)
    frame.attrs["lines"] = [row.line for row in body]
    return frame


def read(text: str) -> list[pd.DataFrame]:
    """The tables in `text`. A header that stands again, with its names in any order, begins another.

    Each frame's `attrs["lines"]` lists the lines that its rows came from.
    """
    rows = _split(text)
    width = max(statistics.multimode(row.width for row in rows if row.numeric))
    first = next(index for index, row in enumerate(rows) if row.numeric and row.width == width)
    above = next((row for row in reversed(rows[:first]) if sum(bool(cell.strip()) for cell in row.cells) > 1), None)
    top = rows[first] if not rows[first].cells[0].strip() else above
    names = top and sorted(map(_label, top.cells))
    tables: list[tuple[_Row | None, list[_Row]]] = [(above, [])]
    for row in rows[first:]:
        numbers = [cell for cell, value in zip(row.cells, row.values, strict=True) if value is not None]
        missing = _MISSING & {cell.strip().casefold() for cell in row.cells}
        if tables[-1][1] and sorted(map(_label, row.cells)) == names:
            tables.append((row, []))
        elif row.numeric and row.width == width:
            tables[-1][1].append(row)
        elif row.numeric or missing or (numbers and row.width >= width) or not all(map(str.isdecimal, numbers)):
            raise _bad_row(row, rows[first].lead, width)
    return [_frame(above, body) for above, body in tables if body]
