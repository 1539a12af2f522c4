import polars as pl
import pytest

from markov_rca.markov.states import state_name
from markov_rca.settings.sources import NamingRules
from markov_rca.sources.naming import rename
from markov_rca.sources.opening import open_files
from markov_rca.values import DEFAULT_SCOPE
from tests.support.events import ZONE, read


def final(name, **rules):
    return rename(pl.Series([name]), NamingRules(**rules))["final"].item()


@pytest.mark.parametrize(
    ("name", "folded"),
    [
        ("/order/8841?ref=x", "/order/{id}"),
        ("/order/ORD-8841/items/2#top", "/order/{id}/items/{id}"),
        ("/u/3f2b8c1e-4d5a-4b6c-8d7e-9f0a1b2c3d4e", "/u/{id}"),
        ("/u/66b0c1e2f3a4b5c6d7e8f901", "/u/{id}"),
        ("/unsubscribe/someone@example.com", "/unsubscribe/{id}"),
        ("https://me:pw@shop.example/p/12?q=1", "https://shop.example/p/{id}"),
        ("/#/cart/7", "/#/cart/{id}"),
        ("/cart;jsessionid=1A530637289A03B07199A44E8D531427", "/cart"),
        ("www.shop.example/welcome?email=a@b.example", "www.shop.example/welcome"),
        ("/verify/eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl", "/verify/{id}"),
        ("/reset/Zk3-x_Qp9vLm2RtY8wNa4B", "/reset/{id}"),
    ],
)
def test_ids_and_queries_are_folded_out_of_urls(name, folded):
    assert final(name) == folded


def test_without_folding_only_what_is_secret_goes():
    assert final("/order/8841?ref=x", fold_urls=False) == "/order/8841?ref=x"
    assert final("/order/8841?to=a@b.example", fold_urls=False) == "/order/8841?to={email}"


def test_a_trackers_bookkeeping_is_no_step_unless_a_rule_says_so():
    assert [final("$pageleave"), final("$pageleave", rename={"$pageleave": "left"})] == [None, "left"]


@pytest.mark.parametrize(
    "name", ["order/8841", "step 12345?", "/404", "/error/500", "/v2/checkout", "/step2"]
)
def test_other_names_stay(name):
    assert final(name) == name


def test_a_pattern_has_no_special_character_but_the_star():
    assert [final(name, ignore=["a.(b)*"]) for name in ("a.(b) c", "axb c")] == [None, "axb c"]


def test_real_paths(real_data):
    source = open_files(real_data / "store_pages.parquet", ZONE, event_column="path")
    names = read(source, source.extent(DEFAULT_SCOPE))[0]["event"].unique()
    assert "/basket.html" in names
    assert not names.str.contains(r"^/.*(\?|\d{5})").any()


def test_an_accent_stored_apart_from_its_letter_is_the_same_name():
    assert final(" cafe\u0301 ") == state_name("cafe\u0301") == "caf\u00e9"
