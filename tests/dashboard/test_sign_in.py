from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect
from pydantic import ValidationError

from markov_rca.dashboard.access import is_allowed
from markov_rca.settings.servers import DashboardSettings
from markov_rca.store.database import open_store
from markov_rca.store.reports import save_report
from tests.support.cli import markov_rca
from tests.support.dashboard import Dashboard, chromium, new_page, open_panel
from tests.support.identity import identity_provider, write_secrets
from tests.support.reports import make_report

ALLOW = DashboardSettings(allow=["@Example.com", "oncall@partner.example"]).allow
CONFIG = "events: {type: files, path: events.csv}\n"


@pytest.mark.parametrize(
    ("email", "verified", "expected"),
    [
        ("anyone@example.com", True, True),
        ("OnCall@Partner.example", "true", True),
        ("other@partner.example", True, False),
        ("anyone@example.com", False, False),
        ("anyone@example.com", None, False),
        ("anyone@notexample.com", True, False),
        ("anyone@mail.example.com", True, False),
        ("anyone@example.com.evil.example", True, False),
        ("a@example.com@evil.example", True, False),
        ("example.com", True, False),
        (None, True, False),
    ],
)
def test_only_verified_addresses_on_the_list_are_allowed(email, verified, expected):
    assert is_allowed({"email": email, "email_verified": verified}, ALLOW) is expected


@pytest.mark.parametrize("entry", ["*", "", "com", "*.example.com"])
def test_an_entry_that_is_no_account_or_domain_is_refused(entry):
    with pytest.raises(ValidationError, match="whole domains"):
        DashboardSettings(allow=[entry])


def test_half_a_set_up_does_not_start(tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text(CONFIG + "dashboard: {allow: [example.com]}")
    result = markov_rca("dashboard", "--config", config)
    assert result.returncode == 2 and "client_id" in result.stderr

    config.write_text(CONFIG)
    write_secrets(tmp_path, "http://127.0.0.1:9", "http://127.0.0.1:9")
    result = markov_rca("dashboard", "--config", config)
    assert result.returncode == 2 and "`dashboard.allow` is empty" in result.stderr


def test_signing_in_admits_the_listed_and_nobody_else(tmp_path):
    (tmp_path / "config.yaml").write_text(CONFIG + "dashboard: {allow: [example.com]}")
    with open_store(f"sqlite:///{tmp_path}/markov-rca.db") as store, store.transaction() as connection:
        save_report(connection, make_report(), datetime.now(UTC))
    dashboard = Dashboard(tmp_path / "config.yaml")

    with identity_provider() as provider, chromium() as browser:
        write_secrets(tmp_path, provider.url, dashboard.url)
        with dashboard, new_page(browser) as page:
            page.goto(f"{dashboard.url}/?incident=inc-1")
            provider.claims = {"email": "someone@elsewhere.example", "email_verified": True}
            expect(page.get_by_role("button", name="Sign in")).to_be_visible()
            expect(page.get_by_text("add_to_cart")).to_have_count(0)
            page.get_by_role("button", name="Sign in").click()
            expect(page.get_by_text("is not on the allow-list")).to_be_visible()
            expect(page.get_by_text("add_to_cart")).to_have_count(0)

            with page.expect_navigation():  # the button changes before the cookie is cleared
                page.get_by_role("button", name="Sign out").click()
            expect(page.get_by_role("button", name="Sign in")).to_be_visible()
            provider.claims = {"email": "oncall@example.com"}  # a thin ID token, as Okta's is
            provider.only_in_user_info = {"email_verified": False}
            page.get_by_role("button", name="Sign in").click()
            expect(page.get_by_text("is not on the allow-list")).to_be_visible()
            with page.expect_navigation():
                page.get_by_role("button", name="Sign out").click()
            expect(page.get_by_role("button", name="Sign in")).to_be_visible()
            provider.only_in_user_info = {"email_verified": True}
            page.goto(f"{dashboard.url}/?incident=inc-1")
            page.get_by_role("button", name="Sign in").click()
            expect(page.get_by_role("heading", level=1)).to_contain_text("add_to_cart is blocked")

            open_panel(page, "Right or wrong?")
            page.get_by_role("button", name="Diagnosis is right").click()
            expect(page.get_by_text("Confirmed by oncall@example.com")).to_be_visible()
