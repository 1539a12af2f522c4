"""How much input is accepted. All are far above real use, and docs/data.md lists them."""

from markov_rca.errors import InputError

BATCH_ROWS = 250_000

MAX_ROWS = 1_000_000_000  # in one window, or in text files all told
MAX_NAMES = 1_000_000  # different event names in one window, after folding
MAX_FIELD_BYTES = 65_536  # an id or an event name
MAX_LINE_BYTES = 16 * 2**20  # a row of text or a JSON object: MongoDB's own limit
MAX_COLUMNS = 5_000
MAX_UNPACKED_RATIO = 200  # logs shrink 10 to 50 times
MAX_WORKBOOK_BYTES = 2**30  # unpacked; a workbook cannot be read in parts
MAX_ANOMALIES = 1_000_000


def line_too_long(name: str) -> InputError:
    return InputError(
        f"{name} has a row of over {MAX_LINE_BYTES // 2**20} MB, the limit: "
        "look for a quote that is never closed, or remove the row."
    )
