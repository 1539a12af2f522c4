"""The typed table that every event source returns, as batches of a Polars DataFrame.

Batches come in any order, and may differ in which optional columns they have. Ids that come
through the cache are UInt64 hashes instead of text.
"""

# Required. Never null, but for the event of a row that only links USER to KNOWN_USER.
USER = "user"  # String
EVENT = "event"  # String, already folded, renamed and filtered by the naming rules
TIMESTAMP = "timestamp"  # Datetime in UTC, of any time unit

# Optional, and may be null.
KNOWN_USER = "known_user"  # String: the signed-in id that this row says USER belongs to
OTHER_USER = "other_user"  # String: from the next id column, for rows whose USER stands for many people
SESSION = "session"  # String
SEQUENCE = "sequence"  # Float64
MESSAGE_ID = "message_id"  # String

# Any other column is a String attribute, named with this prefix so that it cannot clash with the above.
ATTRIBUTE_PREFIX = "@"
