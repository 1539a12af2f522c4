"""Who may come in. Streamlit signs people in by OpenID Connect; the allow-list decides among them."""

from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import parse_qs, quote, unquote, urlencode

import streamlit as st
lazy from authlib.integrations.starlette_client import StarletteOAuth2App

from markov_rca.errors import InputError
from markov_rca.reporting.text import markdown_text

_LINK_COOKIE = "markov_rca_link"
_VOUCHING = ("email_verified", "xms_edov")
_PROVIDER_KEYS = ("redirect_uri", "cookie_secret", "client_id", "client_secret", "server_metadata_url")


def check_set_up(allow: Sequence[str]) -> None:
    """Half a set-up would leave the dashboard open while its owner believes it closed."""
    provider = st.secrets.get("auth", {}) if st.secrets.load_if_toml_exists() else {}
    if provider and not allow:
        raise InputError(
            "secrets.toml sets up sign-in, but `dashboard.allow` is empty: list who may come in."
        )
    if allow and (missing := [key for key in _PROVIDER_KEYS if not provider.get(key)]):
        raise InputError(
            f"`dashboard.allow` needs sign-in: set {', '.join(missing)} under [auth] "
            "in .streamlit/secrets.toml, beside the config."
        )


def complete_claims_at_sign_in() -> None:
    """Streamlit keeps only the ID token's claims. Okta has `email_verified` only at its UserInfo endpoint."""
    parse: Any = StarletteOAuth2App.parse_id_token

    async def with_user_info(app: Any, token: Any, *args: Any, **options: Any) -> Any:
        claims = await parse(app, token, *args, **options)
        if not claims.keys() & _VOUCHING and (await app.load_server_metadata()).get("userinfo_endpoint"):
            info = await app.userinfo(token=token)
            if info.get("sub") == claims["sub"]:
                claims.update({name: info.get(name) for name in ("email", "email_verified")})
        return claims

    StarletteOAuth2App.parse_id_token = with_user_info  # type: ignore[method-assign, assignment]


def is_allowed(claims: Mapping[str, Any], allow: Sequence[str]) -> bool:
    # Some providers let people type any address, so one that the provider does not vouch for proves nothing.
    is_verified = any(str(claims.get(claim)).lower() in ("true", "1") for claim in _VOUCHING)
    email = str(claims.get("email") or "")
    if not is_verified or not email.isascii() or email.count("@") != 1:
        return False
    return email.lower() in allow or email.lower().partition("@")[2] in allow


def is_admitted(allow: Sequence[str]) -> bool:
    return not allow or (account() is not None and is_allowed(st.user.to_dict(), allow))


def account() -> str | None:
    """Who is signed in, if anyone is."""
    return str(st.user.get("email") or "An account with no address") if st.user.get("is_logged_in") else None


def show_gate(view: str) -> None:
    st.title("markov-rca")
    if name := account():
        st.error(
            f"{markdown_text(name)} is not on the allow-list, or its provider has not verified the address. "
            "Ask whoever runs this dashboard to check `dashboard.allow`."
        )
        st.button("Sign out", on_click=st.logout)
    else:
        st.write("Sign in to see the incidents.")
        st.button("Sign in", on_click=st.login, type="primary")
        choices = {name: st.query_params.get_all(name) for name in st.query_params}
        _keep_link(f"{view}?{urlencode(choices, doseq=True)}")


def restore_link(pages: Mapping[str, Any]) -> None:
    """Signing in ends at the inbox, so go on to the link that led to it."""
    slot = st.empty()  # on every run, or the page below would shift and lose its state
    if not (kept := st.context.cookies.get(_LINK_COOKIE)):
        return
    if not st.session_state.get("is link restored") and not st.query_params:
        st.session_state["is link restored"] = True
        view, _, query = unquote(kept).partition("?")
        st.switch_page(pages.get(view, pages["incidents"]), query_params=parse_qs(query))
    st.session_state["is link restored"] = True
    with slot:
        _keep_link("")


def _keep_link(address: str) -> None:
    cookie = f"{_LINK_COOKIE}={quote(address, safe='')}; max-age=600; path=/; samesite=lax"
    st.html(f"<script>document.cookie = '{cookie}'</script>", unsafe_allow_javascript=True)
