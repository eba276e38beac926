"""Reduce questions, names and stored values to comparable words: no case, no accents, no plurals."""

import re
import threading
import unicodedata

import Stemmer

_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]+")  # scripts without spaces: by sign
_ACCENT = re.compile(r"[\u0300-\u036f]")
_APOSTROPHE = re.compile(r"['\u2019]s\b|['\u2019]")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=[^\W\d])(?=\d)")
_NO_DECOMPOSITION = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "\u0131": "i"})
_threads = threading.local()  # a stemmer has state


def folded(text: str) -> str:
    """Without case and accents."""
    text = text.casefold()
    return text if text.isascii() else _ACCENT.sub("", unicodedata.normalize("NFKD", text)).translate(_NO_DECOMPOSITION)


def stems(text: str) -> list[str]:
    if not hasattr(_threads, "stemmer"):
        _threads.stemmer = Stemmer.Stemmer("english", 0)  # its cache would grow by megabytes in each thread
    found: list[str] = _threads.stemmer.stemWords(_WORD.findall(_APOSTROPHE.sub("", folded(text))))
    return found


def name_stems(name: str) -> list[str]:
    """`InvoiceLine` and `invoice_lines` give the same."""
    return stems(_HUMP.sub(" ", name))


FILLER = frozenset(
    stems(
        "a about all also an and any are as at be been both but by can did different distinct do does each either "
        "every find for from give had has have how i if in into is it its least list many me more most much my no "
        "not of on or our please return show some tell than that the their them there these they this those to us "
        "was we were what when where which who whose why with you"
    )
)
