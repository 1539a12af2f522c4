"""Whose each event is: ids are joined across a sign-in, and an id that stands for many people is no id.

Such a shared id may be a placeholder in any spelling, or a server's constant. Only its behaviour tells.
"""

from datetime import timedelta
from functools import cached_property

import polars as pl

from markov_rca.columns import EVENT, KNOWN_USER, MESSAGE_ID, OTHER_USER, SESSION, TIMESTAMP, USER
from markov_rca.quality import QualityLog
from markov_rca.values import duration_ns

_MOST_PEOPLE = 10  # on one device, or in one session
_MOST_DEVICES_AT_ONCE = 4
_OUTLIER = 20  # times the usual
_FEWEST_CROWD_EVENTS = 200
_ROWS_LOOKED_AT = 20_000
_LAST = "last"


class Identities:
    """Learns from every batch as it is read, and is then applied to the coded ones."""

    def __init__(self, quality: QualityLog, gap: timedelta) -> None:
        self._quality, self._gap = quality, gap
        schema = {USER: pl.UInt64, KNOWN_USER: pl.UInt64, TIMESTAMP: pl.Int64, _LAST: pl.Int64}
        self._seen = [pl.DataFrame(schema=schema)]

    def __len__(self) -> int:
        return self._links[0][USER].n_unique()

    def learn_from(self, batch: pl.DataFrame) -> pl.DataFrame:
        """The batch without the rows that were nothing but a link."""
        if KNOWN_USER not in batch:
            return batch
        known, time = pl.col(KNOWN_USER), pl.col(TIMESTAMP).dt.epoch("ns")
        batch = batch.with_columns(pl.when(known != pl.col(USER)).then(known))
        pairs = batch.drop_nulls(KNOWN_USER).group_by(USER, known)
        self._seen.append(pairs.agg(time.min(), time.max().alias(_LAST)))
        return batch.drop_nulls(EVENT)

    def apply_to(self, coded: pl.DataFrame) -> pl.DataFrame:
        links, shared = self._links
        if KNOWN_USER in coded:
            coded = _signed_in(coded.with_columns(_unless(KNOWN_USER, shared)), links)
        if OTHER_USER in coded:
            other = pl.col(OTHER_USER).hash()  # visitor 5 is not session 5
            is_replaced = (
                pl.col(USER).is_in(_crowds(coded, shared).implode()) & pl.col(OTHER_USER).is_not_null()
            )
            coded = coded.with_columns(pl.when(is_replaced).then(other).otherwise(USER).alias(USER))
            coded = coded.drop(OTHER_USER)
        if len(crowds := _crowds(coded, shared)):
            coded = self._without(coded, crowds)
        if MESSAGE_ID in coded:
            # Where they are each user's or session's own numbering, only a row of the same time is a repeat.
            common, are_placeholders = _of_many_users(coded, MESSAGE_ID)
            timed = pl.col(MESSAGE_ID).xor(pl.col(TIMESTAMP).hash())
            own = _unless(MESSAGE_ID, common)
            coded = coded.with_columns(own if are_placeholders else own.fill_null(timed))
        if SESSION in coded:
            coded = coded.with_columns(_unless(SESSION, _placeholders(coded, SESSION)))
            if coded[SESSION].has_nulls():  # a server's event belongs to the session around it
                coded = _from_nearest(coded, SESSION, coded.drop_nulls(SESSION), duration_ns(self._gap))
        return coded

    def _without(self, coded: pl.DataFrame, shared: pl.Series) -> pl.DataFrame:
        """Where the user's id is shared, the session's stands in. With neither, the row is nobody's."""
        user = _unless(USER, shared)
        if SESSION in coded:
            user = user.fill_null(_unless(SESSION, _placeholders(coded, SESSION)))
        kept = coded.with_columns(user).drop_nulls(USER)
        text = "rows had only an id that stands for many people, and were dropped"
        self._quality.add("shared_id", text, len(coded) - len(kept))
        return kept

    @cached_property
    def _links(self) -> tuple[pl.DataFrame, pl.Series]:
        """The pairs of a visitor id and a signed-in id that hold, and the shared ids of either sort."""
        if (seen := pl.concat(self._seen)).is_empty():
            return seen, seen[USER]
        pairs = seen.group_by(USER, KNOWN_USER)
        links = pairs.agg(pl.col(TIMESTAMP).min(), pl.col(_LAST).max())
        is_server = pl.len().over(USER) > _MOST_PEOPLE
        servers, links = links.filter(is_server)[USER].unique(), links.filter(~is_server)
        accounts = _shared_accounts(links)
        return links.filter(~pl.col(KNOWN_USER).is_in(accounts.implode())), pl.concat([servers, accounts])


def _shared_accounts(links: pl.DataFrame) -> pl.Series:
    """Those on far more devices than is usual, or on more at once than a person can be."""
    devices = links.group_by(KNOWN_USER).len()
    # The ones stand for ordinary accounts, of which a log may have none.
    usual = devices.select(pl.col("len").extend_constant(1, 5).median()).item()
    links = links.filter(pl.len().over(KNOWN_USER) > _MOST_DEVICES_AT_ONCE)
    edges = pl.concat(
        links.select(KNOWN_USER, time=edge, change=change) for edge, change in ((TIMESTAMP, 1), (_LAST, -1))
    )
    accounts = edges.sort("time", "change").group_by(KNOWN_USER)
    return accounts.agg(at_once=pl.col("change").cum_sum().max(), devices=pl.len() / 2).filter(
        (pl.col("at_once") > _MOST_DEVICES_AT_ONCE) | (pl.col("devices") > _OUTLIER * usual)
    )[KNOWN_USER]


def _signed_in(coded: pl.DataFrame, links: pl.DataFrame) -> pl.DataFrame:
    """A row's own signed-in id counts first, and then that of its device."""
    is_only = pl.len().over(USER) == 1
    if len(of_several := links.filter(~is_only)):
        coded = _from_nearest(coded, KNOWN_USER, of_several)
    person = pl.coalesce(KNOWN_USER, USER).alias(USER)
    only = links.filter(is_only).select(USER, KNOWN_USER)
    linked = coded.with_columns(person).drop(KNOWN_USER).join(only, on=USER, how="left")
    return linked.with_columns(person).drop(KNOWN_USER)


def _from_nearest(
    coded: pl.DataFrame, column: str, known: pl.DataFrame, within: int | None = None
) -> pl.DataFrame:
    """Where the column is null, the value of the same user's nearest row of `known`."""
    lacks = coded[column].is_null() & coded[USER].is_in(known[USER].implode())
    known = known.select(USER, TIMESTAMP, column).sort(TIMESTAMP, column)
    lacking = coded.filter(lacks).drop(column).sort(TIMESTAMP)
    filled = lacking.join_asof(
        known, on=TIMESTAMP, by=USER, strategy="nearest", tolerance=within, check_sortedness=False
    )
    return pl.concat([coded.filter(~lacks), filled], how="diagonal")


def _crowds(coded: pl.DataFrame, shared: pl.Series) -> pl.Series:
    """Ids under which many people's sessions run together: they do what everyone does.

    Unless it is known to be `shared`, such an id has the events of hundreds, from start to end. A bot or a
    server repeats few events, or comes and goes. Those stay in the counts, for the diagnosis to judge.
    """
    step = len(coded) // _ROWS_LOOKED_AT + 1
    # Chosen by a hash, as the order of rows differs from one read to the next.
    is_chosen = pl.col(USER).xor(pl.col(TIMESTAMP).reinterpret(signed=False)).hash() <= (2**64 - 1) // step
    rows = coded.select(USER, EVENT, TIMESTAMP).filter(is_chosen)
    sizes = rows.group_by(USER).len()
    is_huge = pl.col("len") > max(_FEWEST_CROWD_EVENTS / step, len(rows) / 50)
    busiest = sizes.filter(~is_huge)["len"].quantile(0.9) or len(rows)
    huge = sizes.filter(is_huge, pl.col("len") > _OUTLIER * busiest)[USER]
    suspects = sizes.filter(pl.col(USER).is_in(pl.concat([huge, shared]).implode()))[USER]
    if suspects.is_empty():
        return suspects
    others = rows.filter(~pl.col(USER).is_in(suspects.implode()))
    if others.is_empty():
        return suspects
    usual = others[EVENT].value_counts(normalize=True, name="usual")
    early, late = (others[TIMESTAMP].quantile(share) for share in (0.02, 0.98))

    def is_like_everyone(own: pl.DataFrame) -> bool:
        shares = own[EVENT].value_counts(normalize=True, name="own").join(usual, on=EVENT)
        overlap = shares.select(pl.min_horizontal("own", "usual").sum()).item()
        is_always_there = (own[TIMESTAMP] <= early).any() and (own[TIMESTAMP] >= late).any()
        return bool(overlap > 0.7 and (is_always_there or own[USER][0] in shared))

    return suspects.filter([is_like_everyone(rows.filter(rows[USER] == id_)) for id_ in suspects])


def _placeholders(coded: pl.DataFrame, column: str) -> pl.Series:
    common, are_placeholders = _of_many_users(coded, column)
    return common if are_placeholders else common.clear()


def _of_many_users(coded: pl.DataFrame, column: str) -> tuple[pl.Series, bool]:
    """Such ids, and whether they are placeholders: if most are so, they are each user's numbering."""
    ids = coded[column].drop_nulls().value_counts()
    common = ids.filter(pl.col("count") > _MOST_PEOPLE)[column]
    if len(common):
        users = coded.filter(pl.col(column).is_in(common.implode())).group_by(column)
        common = users.agg(pl.col(USER).n_unique()).filter(pl.col(USER) > _MOST_PEOPLE)[column]
    return common, len(ids) == 1 or len(ids) > _OUTLIER * len(common)


def _unless(column: str, ids: pl.Series) -> pl.Expr:
    return pl.when(~pl.col(column).is_in(ids.implode())).then(column)
