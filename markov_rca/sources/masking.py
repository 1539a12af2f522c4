"""Masking e-mail addresses and tokens, which must reach no report."""

import re

import polars as pl

EMAIL, TOKEN = "{email}", "{token}"

_AT = "@|%40|%2540|&#64;|\uff20"
# Neither logo@2x.png nor react@18.2.0 is an address.
_EMAIL = re.compile(
    rf"(?<![\w.%+'-])[\w.%+'-]{{1,200}}?(?:{_AT})(?!\dx\.|v?\d+\.\d)(?:[\w-]+\.)+[^\W\d_]{{2,}}"
)
_SECRET_NAME = r"token|secret|passw(?:or)?d|pwd|sess(?:ion)?_?id|api[_-]?key|signature|jwt|otp"
_QUERY_NAME = r"code|key|sig|sid|session|auth|ticket|state"  # secret in a URL, and harmless elsewhere
_LINK = r"/(?:reset|verify|confirm|activate|invite|magic|token|unsubscribe)[a-z_-]{0,20}/"
# What stands before a secret is kept.
_SECRET = re.compile(
    "|".join(
        (
            r"(?<![\w-])()eyJ[\w-]{8,}(?:\.[\w-]*)+",
            r"(?<![\w-])()(?:[sr]k_(?:live|test)_|gh[pousr]_|xox[abp]-|AKIA)[\w-]{12,}",
            r"(://)[^/\s:@]+:[^/\s@]+(?=@)",
            r"(\bBearer )(?=\S{0,200}\d)[\w.~+/=-]{8,}",
            rf"(?i:((?:{_SECRET_NAME})(?:=|%3D))(?!(?:true|false)\b)[^\s&;#,]{{4,}})",
            rf"""(?i:((?:{_SECRET_NAME})"?: ?"?)(?=[^\s"]{{0,200}}\d)[^\s",;]{{8,}})""",
            rf"(?i:([?&;#](?:{_QUERY_NAME})=)(?=[^\s&;#]{{0,200}}\d)[^\s&;#]{{6,}})",
            rf"(?i:({_LINK}))"
            r"(?=[\w-]*(?:\d[a-z]+\d|\d\d[a-z]|\d[a-z]*[A-Z]|[a-z][A-Z]{2}|\d{5}))[\w.-]{6,}",
        )
    )
)
_RUN = re.compile(r"[A-Za-z0-9_+-]{16,}")
_HEX = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|[0-9a-fA-F]{16,}"
# An attribute that is one id, such as a shop's or a release's commit, says for whom something broke.
_IDENTIFIER = rf"^(?:[\w.-]+[@+:_-])?(?:{_HEX})$|^[a-z]{{2,8}}_[A-Za-z0-9]{{14,24}}$"
# All that `masked` may change fits this, and Polars finds it a hundred times faster.
_SUSPECT = (
    rf"{_AT}|eyJ|Bearer |k_live_|k_test_|gh[pousr]_|xox[abp]-|AKIA"
    rf"|(?i:({_SECRET_NAME}|{_QUERY_NAME})(=|%3D|\"?:)|{_LINK})"
    rf"|{_HEX}|([0-9]+[A-Za-z]+){{2}}[0-9]|([a-z][A-Z0-9][A-Za-z0-9_+-]*){{3}}"
)


def masked(text: str) -> str:
    text = _SECRET.sub(lambda match: match[match.lastindex or 0] + TOKEN, text)
    text = _EMAIL.sub(EMAIL, text)
    return _RUN.sub(lambda run: TOKEN if _is_random(run[0]) else run[0], text)


def mask(texts: pl.Series, keep_identifiers: bool = False) -> pl.Series:
    """The same series if there is nothing to mask."""
    distinct = texts.gather(texts.hash().arg_unique())  # faster than unique()
    suspects = distinct.filter(distinct.str.contains(_SUSPECT))
    if len(suspects) and keep_identifiers and not re.search(f"(?i){_SECRET_NAME}|session", texts.name):
        suspects = suspects.filter(~suspects.str.contains(_IDENTIFIER))
    changes = {text: new for text in suspects if (new := masked(text)) != text}
    return texts.replace(changes) if changes else texts


def _is_random(run: str) -> bool:
    """Slugs, SKUs, versions and camelCase names are made of words and numbers, and a token is not."""
    if any(re.search("[a-fA-F]", each) and re.search(r"\d", each) for each in re.findall(_HEX, run)):
        return True
    in_words = sum(map(len, re.findall(r"[A-Za-z][a-z]{2,}", run))) / len(run)
    has_few_breaks = len(run) >= 20 and len(re.findall(r"[_+-]", run)) <= 1 + len(run) / 14
    is_mixed = len(re.findall(r"[a-z][A-Z]|\d[A-Za-z]", run)) >= 4 and run not in (run.lower(), run.upper())
    if has_few_breaks and is_mixed and in_words < (0.65 if re.search(r"\d", run) else 0.5):
        return True
    return any(len(re.findall(r"\d+", piece)) >= 4 for piece in re.findall(r"[A-Za-z0-9]{20,}", run))
