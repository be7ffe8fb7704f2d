"""What a cell of text holds: a number as some locale spells it, a time stamp, or a word."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from edgetwin.progress import log
from edgetwin.recording import NUMBER

Decimal: TypeAlias = Literal[".", ","]
MISSING = frozenset({"", "nan", "NaN", "NAN", "-nan", "NA", "#N/A"})  # "None" may be a class
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")  # a spreadsheet would run such a cell

_STAMP = re.compile(
    r"(\d{1,4}[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ]\d{2,4}[T ,]*)?(\d{1,2}:\d\d[-+\d:.,\sZAPM]*)?"
)
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234: a thousand, or one and a bit


def is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell))


def is_stamp(cell: str) -> bool:
    """Whether the cell is a date, a time of day, or both."""
    return bool(cell and _STAMP.fullmatch(cell))


def is_value(cell: str) -> bool:
    return is_number(cell) or is_stamp(cell)


def decimal_mark(cells: Iterable[str], separator: str) -> Decimal:
    """The mark that most unambiguous numbers use; without any, the separator's custom."""
    votes = {".": 0, ",": 0}
    for cell in cells:
        if is_number(cell) and not _EITHER_WAY.fullmatch(cell):
            last = cell[max(cell.rfind("."), cell.rfind(","))]
            if last in votes and cell.count(last) == 1:
                votes[last] += 1
    if votes["."] == votes[","]:
        return "," if separator == ";" else "."
    return "." if votes["."] > votes[","] else ","


def tidied(column: pd.Series, decimal: Decimal, where: str) -> pd.Series:
    """A column that did not parse as plain numbers, as numbers if it can be, else as words.

    A cell that is no number stays as written, so that an error can show it.
    """
    codes, distinct = pd.factorize(column)
    texts = pd.Series([_plain(value, decimal) for value in distinct], dtype="str")
    numbers = _as_numbers(texts, decimal)
    filled = ~texts.isin(MISSING)
    counts = np.bincount(codes[codes >= 0], minlength=len(texts))
    if (unread := filled & numbers.isna()).any():
        if counts[unread].sum() * 2 >= counts.sum():
            words, names = pd.factorize(_one_spelling(texts, counts, where).where(filled))
            labels = pd.Categorical.from_codes(np.append(words, -1)[codes], names)
            return pd.Series(labels, index=column.index)
        numbers = numbers.astype(object).mask(unread, texts)
    return pd.Series(np.append(numbers.to_numpy(), np.nan)[codes], index=column.index)


def plain_text(cell: str) -> str:
    """Without padding, Unicode's look-alike forms, or the quote that guards a formula."""
    cell = unicodedata.normalize("NFKC", cell).strip().strip("\0\x1a\ufeff")
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_STARTS) else cell


def _plain(value: object, decimal: Decimal) -> str:
    # A long column is parsed in pieces, and the pieces without text arrive as numbers.
    return plain_text(value) if isinstance(value, str) else str(value).replace(".", decimal)


def _as_numbers(texts: pd.Series, decimal: Decimal) -> pd.Series:
    other = "," if decimal == "." else "."
    texts = texts.str.replace("−", "-")
    texts = texts.str.replace(r"^\(([\d.,' ]+)\)$|^([\d.,' ]+)-$", r"-\1\2", regex=True)  # accounts
    grouped = texts.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}([{other} ']\d{{3}})+([{decimal}]\d*)?")
    if not (grouped & ~texts.str.fullmatch(_EITHER_WAY.pattern)).any():
        grouped &= False  # nothing shows that this column groups its thousands
    texts = texts.mask(grouped, texts.str.replace(rf"[{other} ']", "", regex=True))
    doubtful = texts.str.contains(other, regex=False) & texts.str.fullmatch(_EITHER_WAY.pattern)
    texts = texts.mask(doubtful).str.replace(",", ".")  # 0,5 among points is still a half
    return pd.to_numeric(texts, errors="coerce").astype(np.float64)


def _one_spelling(texts: pd.Series, counts: np.ndarray, where: str) -> pd.Series:
    """Words that differ only in case or a final full stop, as their commonest spelling."""
    commonest = texts.iloc[np.argsort(-counts, kind="stable")]
    spelt = commonest.groupby(commonest.str.lower().str.rstrip(".")).transform("first").sort_index()
    for odd, usual in list(zip(texts[spelt != texts], spelt[spelt != texts], strict=True))[:3]:
        log.warning("%s: %r is read as %r.", where, odd, usual)
    return spelt
