"""Connecting to MongoDB, and its errors in our words."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from bson.errors import BSONError
from pymongo import MongoClient, errors

from markov_rca.errors import InputError, MarkovRcaError, TransientError
from markov_rca.settings.sources import MongoEvents
from markov_rca.sources.documents import Document

_WRONG_PASSWORD, _NOT_ALLOWED, _BAD_NAME, _ATLAS_REFUSAL = 18, 13, 73, 8000
# The query was cut short: a shutdown, an election, a killed cursor, a time limit or throttling.
_INTERRUPTED = {6, 7, 43, 50, 89, 91, 175, 189, 237, 262, 9001, 11600, 11601, 11602, 13435, 13436, 16500}


def connect(settings: MongoEvents) -> MongoClient[Document]:
    """Sends nothing yet. An option in the URI wins over our default for it."""
    uri = settings.uri.get_secret_value().strip()
    is_cluster = re.search(r"(?i)^mongodb\+srv:|replicaSet=|^[^?]*,", uri)  # where an election takes a while
    defaults = {
        "serverSelectionTimeoutMS": 30_000 if is_cluster else 3_000,
        "connectTimeoutMS": 3_000,
        "socketTimeoutMS": settings.timeout.total_seconds() * 1000,
        "appname": "markov-rca",
    }
    try:
        with warnings.catch_warnings(action="ignore"):  # they quote parts of the URI
            return MongoClient(
                uri,
                connect=False,
                datetime_conversion="DATETIME_AUTO",
                unicode_decode_error_handler="replace",
                **{name: value for name, value in defaults.items() if f"{name}=".lower() not in uri.lower()},  # type: ignore[arg-type]
            )
    except errors.PyMongoError, ValueError, OSError:
        raise _wrong_uri() from None


def server_name(settings: MongoEvents) -> str:
    address = settings.uri.get_secret_value().strip().partition("://")[2].rpartition("@")[2]
    return f"MongoDB at {re.split('[/?]', address)[0]}"


@contextmanager
def explained_errors(settings: MongoEvents) -> Iterator[None]:
    server = server_name(settings)
    try:
        yield
    except errors.ServerSelectionTimeoutError:
        raise TransientError(f"Cannot reach {server}: check that it is running, and events.uri.") from None
    except errors.NetworkTimeout:
        raise TransientError(
            f"{server} did not answer in time: run `markov-rca check` to see whether an index is missing, "
            "or raise events.timeout."
        ) from None
    except errors.ConnectionFailure:
        raise TransientError(f"The connection to {server} broke: check the server and try again.") from None
    except errors.ConfigurationError:
        raise _wrong_uri() from None
    except errors.OperationFailure as error:
        raise _refusal(error, server) from None
    except (errors.PyMongoError, BSONError) as error:
        raise MarkovRcaError(f"{server} failed: {str(error)[:200]}") from None


def _refusal(error: errors.OperationFailure, server: str) -> MarkovRcaError:
    reason = str((error.details or {}).get("errmsg", error.code)).partition("\n")[0][:160]
    is_from_atlas = error.code == _ATLAS_REFUSAL  # which has one code for all
    if error.code == _WRONG_PASSWORD or (is_from_atlas and re.search("(?i)bad auth|authentication", reason)):
        return InputError(f"{server} refused the user name or password: check events.uri and its authSource.")
    if error.code == _NOT_ALLOWED or (is_from_atlas and re.search("not (allowed|authorized)", reason)):
        return InputError(
            f"{server} denied access ({reason.partition(' to execute')[0]}): put in events.uri the name and "
            "password of a user with the role `read`, or `readWrite` for `load`."
        )
    if error.code == _BAD_NAME:
        return InputError(f"{server} refused a name ({reason}): check events.database and events.collection.")
    if error.code in _INTERRUPTED:
        return TransientError(f"{server} cut a query short ({reason}): try again.")
    return MarkovRcaError(f"{server} refused a command: {reason}")


def _wrong_uri() -> InputError:
    return InputError(
        "events.uri is malformed, or names a host or file that is not found: write it like "
        "mongodb://user:password@host:27017, with any of @ : / ? # % in the password percent-encoded."
    )
