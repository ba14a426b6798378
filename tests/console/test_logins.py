"""A pasted token, an OpenID provider, and an authenticating proxy."""

import re
from urllib.parse import parse_qs, urlencode, urlsplit

from playwright.sync_api import expect

from rig import demo, replicas, runs, site, users
from rig.case import ConsoleTest
from rig.proxy import Proxy

WANTED = f"ui/runs?namespace={demo.NAMESPACE}&state=FAILED"


class LoginTest(ConsoleTest):
    def token_cookies(self) -> list[str]:
        return [cookie["name"] for cookie in self.context.cookies() if cookie["name"].startswith("sparkgate-token")]

    def assert_user(self, name: str) -> None:
        expect(self.page.locator(".user")).to_have_text(name)

    def assert_private_cookies(self) -> None:
        cookies = [cookie for cookie in self.context.cookies() if cookie["name"].startswith("sparkgate")]
        self.assertEqual({(cookie["httpOnly"], cookie["sameSite"]) for cookie in cookies}, {(True, "Lax")})

    def assert_logged_out(self) -> None:
        self.assertEqual(self.token_cookies(), [])
        self.visit(WANTED)
        self.assert_heading("Log in")


class PastedToken(LoginTest):
    def setUp(self) -> None:
        super().setUp()
        self.base = replicas.guarded()

    def test_a_bad_one_is_refused_and_a_good_one_leads_to_the_page_that_was_asked_for(self) -> None:
        self.visit(WANTED)
        self.assert_heading("Log in")
        self.paste_token("not-a-token")
        expect(self.page.locator("main [role=alert]")).to_contain_text("The cluster does not accept the token")
        self.assertEqual(self.token_cookies(), [])
        self.assert_accessible()
        with self.page.expect_response(lambda response: response.request.method == "POST") as answer:
            self.paste_token(f" Bearer {users.token(users.ADMIN)} ")
        self.assert_at(WANTED)
        self.assert_user(users.user_name(users.ADMIN))
        self.assert_private_cookies()
        # The browser also reports Lax for a cookie that says nothing.
        for line in answer.value.header_values("set-cookie"):
            self.assertIn("SameSite=Lax", line)
        self.assertEqual(self.page.evaluate("document.cookie"), "")
        self.assert_accessible()

    def test_logging_out_ends_the_session_in_every_tab(self) -> None:
        self.log_in(users.ADMIN)
        self.visit(WANTED)
        other = self.context.new_page()
        other.goto(f"{self.base}/{runs.latest('lake-compaction').page}")
        expect(other.locator("h1")).to_have_text("lake-compaction")
        self.follow(self.button("Log out"))
        self.assert_logged_out()
        expect(other.locator("h1")).to_have_text("Log in")

    def test_a_login_for_a_link_to_the_spark_ui_goes_on_to_it(self) -> None:
        run, self.other_origins = runs.latest("orders-enrich"), {site.elsewhere()}
        self.visit(f"v1/{run.application}/runs/{run.id}/ui")
        self.paste_token(users.token(users.ADMIN))
        expect(self.page).to_have_url(f"{site.elsewhere()}/history/{run.id}")
        self.assert_heading("Elsewhere")

    def test_a_login_does_not_lead_to_another_site(self) -> None:
        self.visit("ui/login?" + urlencode({"next": demo.console()}))
        self.paste_token(users.token(users.ADMIN))
        self.assert_at("ui/")


class Provider(LoginTest):
    def setUp(self) -> None:
        super().setUp()
        self.sso = replicas.single_sign_on()
        self.base, self.other_origins = self.sso.ingress.url, {self.sso.issuer}
        self.visit(WANTED)

    def begin(self) -> None:
        self.follow(self.link("Log in with single sign-on"))
        self.assert_heading("Provider")

    def sign_in(self) -> None:
        self.page.get_by_label("User").fill("ada")
        self.follow(self.button("Sign in"))

    def test_a_login_begins_on_one_replica_and_ends_on_another_with_a_token_in_several_cookies(self) -> None:
        self.assert_accessible()
        self.begin()
        self.assert_private_cookies()
        self.sign_in()
        self.assert_at(WANTED)
        self.assert_heading("Runs")
        self.assert_user("oidc:ada")
        prefix, upstreams = self.sso.ingress.prefix, dict(self.sso.ingress.passed)
        self.assertEqual(
            (upstreams[f"{prefix}/login"], upstreams[f"{prefix}/callback"]), (self.sso.first, self.sso.second)
        )
        self.assertGreater(len(self.token_cookies()), 1)
        self.assert_private_cookies()
        self.follow(self.button("Log out"))
        self.assert_logged_out()
        expect(self.link("Log in with single sign-on")).to_be_visible()

    def test_a_session_that_has_ended_is_renewed_unasked(self) -> None:
        self.begin()
        self.sign_in()
        self.page.goto("about:blank")
        self.context.clear_cookies(name=re.compile("^sparkgate-token"))
        self.page.goto(f"{self.base}/ui/jobs?namespace={demo.NAMESPACE}", wait_until="commit")
        self.assert_heading("Jobs")
        self.assert_user("oidc:ada")

    def test_a_good_code_with_a_wrong_state_is_refused(self) -> None:
        self.begin()
        # Redirects are followed by hand, to stop short of the callback.
        answer = self.context.request.post(self.page.url, form={"user": "ada"}, max_redirects=0)
        callback = self.context.request.get(answer.headers["location"], max_redirects=0).headers["location"]
        (state,) = parse_qs(urlsplit(callback).query)["state"]
        self.assertEqual(self.page.goto(callback.replace(state, "another-state")).status, 401)
        expect(self.page.locator("main [role=alert]")).to_contain_text("was not begun in this browser")
        self.assertEqual(self.token_cookies(), [])
        self.page.goto(callback)
        self.assert_user("oidc:ada")

    def test_the_providers_refusal_is_shown(self) -> None:
        self.begin()
        self.follow(self.button("Refuse"))
        expect(self.page.locator("main [role=alert]")).to_contain_text("has refused the login: access_denied")
        self.assert_logged_out()


class AuthenticatingProxy(LoginTest):
    def test_its_user_needs_no_login_and_acts_under_that_name(self) -> None:
        self.base, run = Proxy(replicas.guarded(), user="grace").url, runs.succeeded("by-proxy")
        self.visit(run.page)
        self.assert_user(users.PROXY_USER)
        expect(self.button("Log out")).to_have_count(0)
        self.button("Rerun").click()
        self.follow(self.button("Start the run"))
        expect(self.page.locator("#facts div", has_text="Submitted by")).to_contain_text(users.PROXY_USER)
        self.visit("ui/runs?namespace=etl", status=403)

    def test_its_header_counts_for_nothing_from_elsewhere(self) -> None:
        self.base = replicas.guarded()
        self.page.set_extra_http_headers({"X-Forwarded-User": "grace"})
        self.assert_logged_out()
