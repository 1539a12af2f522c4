import base64
import random
import uuid

import pandas as pd
import polars as pl
import pytest

import markov_rca
from markov_rca.simulation.shop import shop_events
from markov_rca.sources.frames import frame_anomalies, frame_source
from markov_rca.sources.masking import mask, masked
from tests.support.events import ZONE, at, event

JWT = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl"
SECRETS = {
    'Error: {"token":"s3cr3tvalue99"}': 'Error: {"token":"{token}"}',
    "api_key: 8f3kd9s7d6f5g4h3": "api_key: {token}",
    "sent to a.b&#64;c.example": "sent to {email}",
    "Invite sent to a@b.example": "Invite sent to {email}",
    "mailto:Zoë.o'neil+x@163.com.cn, b@x.example": "mailto:{email}, {email}",
    "shared?with=a.b%40mail.example&x=1": "shared?with={email}&x=1",
    f"verify {JWT}": "verify {token}",
    "cart;jsessionid=abcDEF12.node0": "cart;jsessionid={token}",
    "https://mail.example/in?access_token=abcd&x=1": "https://mail.example/in?access_token={token}&x=1",
    "cb?code=481516&utm_source=news": "cb?code={token}&utm_source=news",
    "account/reset-password/Xk29fLq": "account/reset-password/{token}",
    "reset/MQ/c3k2l1-0f9e8d7c6b5a49382716a5b4c3d2e1f0/": "reset/MQ/{token}/",
    "401 for Bearer abc123def": "401 for Bearer {token}",
    "postgres://me:hunter2@db/x": "postgres://{token}@db/x",
    "sk_live_abcdefghijklmnop": "{token}",
}
ORDINARY = [
    "Reset password: submitted",
    *("5.2.0", "5.2.0-rc.1+build.20260630", "app@5.2.0", "react@18.2.0.beta", "logo@2x.png", "@channel"),
    *("GGOEGAEB165313", "SKU-AB12-CD34-EF56-GH78", "TSHIRT_XL_2024_BLK_V2", "B08N5WRWNW", "4006381333931123"),
    *("mens-air-max-270-react-eng-2024-edition", "/blog/10-ways-to-reset-your-password", "/reset/password"),
    *(
        "/verify/step2",
        "/verify/2fa-setup",
        "GA4_eCom_addToCart_v2",
        "ViewPDP_AddToCart_V2_iOS",
        "/confirm/2fa",
        "/invite/friends",
        "error code=404",
        "?utm_campaign=summer2026",
    ),
    *("AddToCartButtonClickedV2", "Checkout_Step2_PaymentInfo_Entered", "onClickBuyNowInMyCart", "tokenize"),
    *(
        "com.shop.ui.MyCartAndPayActivity",
        "iPhone14,2",
        "SM-G991B",
        "exp_2026Q2_newNav_variantB",
        "has_token=true",
    ),
    *(
        "1234567890.12",
        "-19.99",
        "1e+21",
        "EUR",
        "2026-06-30T14:00:00Z",
        "/Google+Redesign/Apparel/Mens+T-Shirts",
    ),
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_4 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148 Safari/604.1",
]


@pytest.mark.parametrize("text", SECRETS)
def test_a_secret_is_masked_wherever_it_stands(text):
    assert mask(pl.Series([text]), keep_identifiers=True).item() == SECRETS[text]


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_stays(text):
    assert masked(text) == text


@pytest.mark.parametrize(
    "spell",
    [bytes.hex, lambda b: base64.urlsafe_b64encode(b).decode(), lambda b: str(uuid.UUID(bytes=b[:16]))],
    ids=["hex", "base64", "uuid"],
)
def test_random_tokens_are_masked_with_nothing_to_announce_them(spell):
    seeded = random.Random(0)
    texts = pl.Series([f"opened {spell(seeded.randbytes(24))}" for _ in range(1000)])
    assert (mask(texts) == "opened {token}").mean() >= 0.97


def test_an_attribute_that_is_one_id_stays_unless_its_name_says_secret():
    ids = ["3f2b8c1e-4d5a-4b6c-8d7e-9f0a1b2c3d4e", "web@0f9e8d7c6b5a49382716a5b4c3d2e1f0a1b2c3d4"]
    assert mask(pl.Series("release", ids), keep_identifiers=True).to_list() == ids
    assert mask(pl.Series("csrf_token", ids), keep_identifiers=True)[0] == "{token}"


def test_nothing_personal_reaches_a_report():
    log = pd.concat([shop_events(at("13:30", day), at("16:00", day), 5_000, seed=day) for day in (23, 30)])
    is_hit = (log["timestamp"] >= at("14:00")) & (log["browser"] == "Safari") & (log["event"] == "cart")
    log = log.assign(
        event=log["event"].mask(is_hit, "Invite sent to secret@b.example"),
        email=log["browser"] + ".secret@b.example",
        referrer="https://mail.example/?token=secret" + log["browser"],
        ip="secret" + log["browser"],
    )
    report = markov_rca.analyze(log.drop(columns="browser"), at("14:00"), at("16:00"))
    assert "Invite sent to {email}" in report.to_html()
    assert "secret" not in report.to_html() + report.model_dump_json()


def test_fields_named_for_a_person_are_no_attributes_unless_listed():
    private = ["first_name", "lastName", "Full Name", "address", "billing_address_1", "traits.street", "dob"]
    ordinary = ["city", "plan_name", "server_address", "address.country"]
    rows = [event("u", "a", "10:00", **dict.fromkeys(private + ordinary, "x"))]
    assert list(frame_source(pd.DataFrame(rows), ZONE).tables[0].layout.attributes) == ordinary
    assert list(frame_source(rows, ZONE, attributes=["dob"]).tables[0].layout.attributes) == ["dob"]


def test_an_alerts_name_is_masked_as_its_events_are():
    alert = {"event": "Invite sent to a@b.example", "start": "2026-06-30T14:00Z", "end": None}
    assert frame_anomalies([alert], ZONE)[0].event == "Invite sent to {email}"


def test_real_names_and_attributes_stay(real_data):
    pages = pl.read_parquet(real_data / "store_pages.parquet").drop("user", "timestamp")
    pages = pages.filter(~pl.col("path").str.contains("[0-9a-f]{16}"))  # a few do hold a token
    for column in pages:
        assert mask(column.unique().sort()).to_list() == column.unique().sort().to_list()
