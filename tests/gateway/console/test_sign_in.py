import base64
import hashlib
import json
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from playwright.async_api import expect

from tests.gateway.console.actions import ask, button, copied, export, last_answer, open_view, otlp, rows, waterfall
from tests.support.openid_provider import CLIENT, Provider

pytestmark = pytest.mark.browser


class CodeFlow(BaseHTTPRequestHandler):
    """The half of an OpenID provider that a browser meets. Its first token is about to expire."""

    def do_GET(self):
        identity, address = self.server.identity, urlsplit(self.path)
        if address.path.endswith("/authorize"):
            identity.asked = asked = dict(parse_qsl(address.query))
            back = f"{asked['redirect_uri']}?{urlencode({**identity.verdict, 'state': asked['state']})}"
            self.reply(302, {}, Location=back)
        else:
            endpoints = {
                "authorization_endpoint": f"{identity.url}/authorize",
                "token_endpoint": f"{identity.url}/token",
            }
            self.reply(200, json.loads(identity.answer(self.path)[1]) | endpoints)

    def do_POST(self):
        identity = self.server.identity
        form = dict(parse_qsl(self.rfile.read(int(self.headers["content-length"])).decode()))
        proof = base64.urlsafe_b64encode(hashlib.sha256(form.get("code_verifier", "").encode()).digest()).rstrip(b"=")
        renewing = form.get("refresh_token") == "again"
        if not (renewing or proof.decode() == identity.asked["code_challenge"]):
            return self.reply(400, {"error": "invalid_grant"})
        identity.grants.append(form["grant_type"])
        tokens = {"access_token": identity.token(), "id_token": identity.token(), "refresh_token": "again"}
        return self.reply(200, {**tokens, "token_type": "Bearer", "expires_in": 300 if renewing else 5})

    def reply(self, status, body, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Access-Control-Allow-Origin": "*", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def identity():
    with ThreadingHTTPServer(("127.0.0.1", 0), CodeFlow) as server:
        server.identity = identity = Provider(f"http://127.0.0.1:{server.server_port}/realms/team")
        identity.grants = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield identity
        server.shutdown()


async def use_key(page, key):
    await page.get_by_label("API key").fill(key)
    await page.keyboard.press("Enter")


async def test_an_api_key_signs_in_and_the_next_user_sees_nothing_of_the_last(console, page):
    await console(api_keys="ana:key-of-ana,ben:key-of-ben", daily_token_budget=5000, maintainers="key-ana")
    await expect(button(page, "Sign in")).to_be_hidden()
    await use_key(page, "wrong")
    await expect(page.get_by_role("alert")).to_have_text("That API key is not known.")
    await use_key(page, "key-of-ana")
    await ask(page, "my secret")
    await expect(last_answer(page)).to_have_text("Hello from the provider.")
    await expect(page.locator("#budget")).to_contain_text("of 5,000 tokens today")
    await expect(page.locator("#user span")).to_have_text("ana")
    await open_view(page, "Usage")
    await expect(rows(page).get_by_role("cell")).to_contain_text(["ana", "1"])

    await button(page, "Sign out").click()
    await use_key(page, "key-of-ben")
    await expect(page.locator("#log > *")).to_have_count(1)
    await expect(page.locator("#user span")).to_have_text("ben")
    await expect(page.get_by_role("link", name="Usage")).to_be_hidden()
    await expect(page.locator("#view")).to_contain_text("maintainer")
    await expect(rows(page)).to_have_count(0)


async def test_a_key_is_shown_what_its_scopes_allow_and_whose_a_mute_is(console, page):
    keys = {"api_keys": "lead:key-of-lead,ben:key-of-ben,app:key-of-app", "maintainers": "key-lead"}
    nobody = await console("interactions", api_key_scopes="ben:problems+export,app:export", **keys)
    await export(replace(nobody, token="key-of-ben"), otlp("/orders", queries=20))
    await use_key(page, "key-of-app")
    await expect(page.get_by_role("alert")).to_contain_text("This API key lacks the scope")

    await use_key(page, "key-of-ben")
    await page.locator("#problems a").click()
    await expect(page.get_by_role("navigation").get_by_role("link")).to_have_count(4)
    await expect(page.locator("#chat")).to_be_hidden()
    await button(page, "Mute for me").click()
    await expect(page.locator(".problem-title .status")).to_have_text("muted for you")
    lead = replace(nobody, token="key-of-lead")
    await lead.request("PATCH", page.url.partition("#")[2], {"status": "muted"})
    history = ["First seen", "Muted for you by ben", "Muted for everyone by lead"]
    await expect(page.locator(".history span")).to_have_text(history)
    await expect(page.locator(".problem-title .status")).to_have_text("muted for everyone")
    await expect(button(page, "Unmute")).to_be_hidden()
    await expect(page.locator("#banner")).to_be_empty()


async def test_openid_signs_in_with_pkce_renews_its_token_and_returns_to_the_view_asked_for(console, page, identity):
    client = await console(openid_url=identity.url, openid_client_id=CLIENT)
    await page.goto(f"{client.url}/#/routes?q=cart")
    identity.verdict = {"error": "access_denied", "error_description": "Not <b>you</b>."}
    await button(page, "Sign in").click()
    await expect(page.get_by_role("alert")).to_have_text("Signing in failed: Not <b>you</b>.")

    identity.verdict = {"code": "once"}
    await button(page, "Sign in").click()
    await ask(page, "hello")
    await expect(last_answer(page)).to_have_text("Hello from the provider.")
    assert identity.grants == ["authorization_code", "refresh_token"]
    assert identity.asked["redirect_uri"] == f"{client.url}/"
    assert page.url == f"{client.url}/#/routes?q=cart"
    await expect(page.locator("#user")).to_be_visible()

    await page.reload()
    await expect(page.locator(".question")).to_have_text("hello")
    await button(page, "Sign out").click()
    await expect(button(page, "Sign in")).to_be_visible()


async def test_a_key_takes_the_place_of_an_openid_token_that_is_refused(console, page, identity):
    client = await console("gateway", openid_url=identity.url, openid_client_id=CLIENT, api_keys="ana:key-of-ana")
    identity.verdict = {"code": "once"}
    await button(page, "Sign in").click()
    await expect(page.locator("#user")).to_be_visible()
    await page.route("**/routes", lambda route: route.fulfill(status=401, json={"detail": "It expired."}), times=1)
    await page.goto(f"{client.url}/#/routes")  # Problems may have asked first, and then no link is left to click
    await expect(page.get_by_role("alert")).to_have_text("It expired.")
    await page.get_by_label("API key").fill("key-of-ana")
    await page.keyboard.press("Enter")
    await expect(page.locator("#user span")).to_have_text("ana")


async def link_to_a_waterfall(client):
    uploaded = await client.post(f"/sessions/{await client.session()}/traces", otlp("/orders", queries=3).encode())
    return uploaded.json["traces"][0]["waterfall"]


async def test_a_waterfalls_link_leads_through_openid_to_the_span_that_it_names(copilot, page, identity):
    nobody = await copilot("interactions", openid_url=identity.url, openid_client_id=CLIENT)
    link = await link_to_a_waterfall(replace(nobody, token=identity.token()))
    identity.verdict = {"code": "once"}

    await page.goto(f"{link}#span-2", wait_until="commit")
    await button(page, "Sign in").click()

    await expect(waterfall(page).locator("#name")).to_have_text("GET /orders")
    await expect(waterfall(page).get_by_role("treeitem", selected=True)).to_have_attribute("data-position", "2")


async def test_a_waterfall_is_hidden_from_another_user_until_it_is_shared_and_after_that_is_taken_back(copilot, page):
    async def open_as(key):
        await page.goto(link, wait_until="commit")
        await page.get_by_label("API key").fill(key)
        await page.keyboard.press("Enter")

    nobody = await copilot("interactions", api_keys="ana:key-of-ana,ben:key-of-ben", api_key_scopes="ana:chat")
    link = await link_to_a_waterfall(ana := replace(nobody, token="key-of-ana"))
    await open_as("key-of-ben")
    await expect(page.locator("#view")).to_contain_text("Its owner can share it with you.")
    await button(page, "Sign out").click()
    await expect(page.get_by_label("API key")).to_be_visible()

    await open_as("key-of-ana")
    await button(page, "Share outside the team").click()
    await expect(button(page, "Stop sharing")).to_be_visible()
    await expect(page.get_by_role("link", name="Requests")).to_have_count(0)  # which this key may not read
    await page.reload()
    await button(page, "Copy shared link").click()
    shared = (await ana.get(f"{link.removeprefix(nobody.url)}/share")).json["url"]
    await copied(page, shared)
    outsider = await page.context.new_page()  # a sign-in is kept for one tab
    await outsider.goto(shared)
    await expect(outsider.locator("#name")).to_have_text("GET /orders")

    await button(page, "Stop sharing").click()
    await expect(button(page, "Share outside the team")).to_be_visible()
    await outsider.reload()
    await expect(outsider.get_by_role("heading")).to_have_text("This waterfall is gone")
