"""Reading numbers and prices as people and spreadsheets write them, such as `1.234,50 €`."""

import re
from collections.abc import Iterable
from contextlib import suppress
from math import isfinite
from unicodedata import normalize

lazy from price_parser import Price

_DECIMAL_MARK = re.compile(r"([.,])(\d{1,2}|\d{4,})\D*$")  # before three digits, it may mark thousands


def read_amounts(texts: Iterable[str | None]) -> dict[str, tuple[float, str | None]]:
    """The amount and the currency's sign, of each text that has one. The others settle what 1.234 is."""
    # A spreadsheet's error, such as #DIV/0!, is no amount.
    plain = {text: normalize("NFKC", text) for text in set(texts) if text and not text.startswith("#")}
    marks = {text: found[1] for text, each in plain.items() if (found := _DECIMAL_MARK.search(each))}
    usual = max(".,", key=list(marks.values()).count)
    read = ((text, *_amount(each, marks.get(text, usual))) for text, each in plain.items())
    return {text: (amount, sign) for text, amount, sign in read if amount is not None and isfinite(amount)}


def _amount(text: str, decimal_mark: str) -> tuple[float | None, str | None]:
    if decimal_mark == ".":
        with suppress(ValueError):
            return float(text), None
    price = Price.fromstring(text, decimal_separator=decimal_mark)
    return price.amount_float and price.amount_float * (-1 if "-" in text else 1), price.currency
