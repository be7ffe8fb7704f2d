"""The text encoding of a file that does not state one."""

from charset_normalizer import from_bytes

# What instruments and spreadsheets write. A longer list only adds wrong guesses.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "cp1252", "cp1251", "gb18030", "cp932"]


def encoding_of(sample: bytes) -> str | None:
    """None if `sample` is not text."""
    matches = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=1.0)
    best = min(matches, key=lambda match: "utf_8" not in match.could_be_from_charset, default=None)
    return best.encoding if best else None
