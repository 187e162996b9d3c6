"""The gateway as a resource server, with an issuer on loopback."""

import time

import httpx2
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from mcp.server.auth.provider import AccessToken
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from scripted_tool import Pause
from scripted_tool.server import OAuth, asgi_app
from tests.support.cli import http_gateway
from tests.support.gateway_kit import OlderClient, ask, post, round_trip, serving, with_headers
from tests.support.kit import single
from tests.support.serving import served

KEY, OTHER_KEY = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
RESOURCE = "https://tools.example/mcp"


@pytest.fixture(scope="module")
def issuer():
    key = jwt.algorithms.ECAlgorithm.to_jwk(KEY.public_key(), as_dict=True) | {"kid": "one"}
    routes = [
        Route("/realm/.well-known/openid-configuration", lambda _: JSONResponse({"issuer": name, "jwks_uri": keys})),
        Route("/keys", lambda _: JSONResponse({"keys": [key]})),
    ]
    with served(Starlette(routes=routes)) as url:
        name, keys = f"{url}/realm", f"{url}/keys"
        yield name


def bearer(issuer, key=KEY, algorithm="ES256", **changes):
    claims = {"iss": issuer, "aud": RESOURCE, "sub": "ann", "exp": time.time() + 600, "scope": "a run"} | changes
    claims = {name: value for name, value in claims.items() if value is not None}
    return {"Authorization": f"Bearer {jwt.encode(claims, key, algorithm, {'kid': 'one'})}"}


def test_only_the_issuers_tokens_for_this_gateway_are_taken(issuer):
    wrong = [{"aud": "https://other.example/mcp"}, {"aud": None}, {"iss": "https://other.example"}, {"exp": 1}]
    wrong += [
        {"exp": None},
        {"key": OTHER_KEY},
        {"key": None, "algorithm": "none"},
        {"key": "k" * 32, "algorithm": "HS256"},
    ]
    with serving("http", single(), oauth=OAuth(issuer, RESOURCE, scopes=["run"])) as url:
        assert ask(with_headers(url, **bearer(issuer, aud=["x", RESOURCE])), "echo in") == ["in\n"]
        assert [post(url, **bearer(issuer, **changes)).status_code for changes in wrong] == [401] * len(wrong)
        assert post(url, Authorization="Bearer junk").status_code == 401
        assert post(url, **bearer(issuer, scope="a")).status_code == 403
        path = "/.well-known/oauth-protected-resource/mcp"
        assert f'resource_metadata="https://tools.example{path}"' in post(url).headers["www-authenticate"]
        assert httpx2.get(url.replace("/mcp", path), trust_env=False).json()["authorization_servers"] == [issuer]
        assert httpx2.delete(url, headers={"Mcp-Session-Id": "x" * 32}, trust_env=False).status_code == 401


@pytest.mark.parametrize("subjects", [("ann", "bob"), (None, None)])
def test_a_run_belongs_to_the_user_and_not_to_their_oauth_client(issuer, subjects):
    tool = single(lambda args: "made").to_builder().approve(lambda request: Pause()).build()
    ann, bob = (bearer(issuer, sub=subject, client_id="editor") for subject in subjects)
    with serving("http", tool, oauth=OAuth(issuer, RESOURCE)) as url:
        asked = round_trip(with_headers(url, **ann), "t")
        assert "no such run" in round_trip(with_headers(url, **bob), "t", asked).content[0].text
        assert round_trip(with_headers(url, **ann), "t", asked).content[0].text == "made\n"
        client = OlderClient(url, **ann)
        with client.call(url, tool.name, "t") as messages:
            question = next(messages)
            del client.headers["Authorization"]
            assert client.allow(url, question) == 401


def test_a_hosts_verifier_has_its_audience_checked():
    class Verifier:
        async def verify_token(self, token):
            return AccessToken(token=token, client_id="c", scopes=[], resource=f"https://{token}.example/mcp")

    with serving("http", single(), oauth=OAuth("https://id.example", RESOURCE, verifier=Verifier())) as url:
        assert [post(url, Authorization=f"Bearer {token}").status_code for token in ("tools", "other")] == [200, 401]


def test_mistakes_are_found_at_the_start(issuer):
    for oauth, message in [
        (OAuth(f"{issuer}/", RESOURCE), "calls itself"),
        (OAuth(f"{issuer}x", RESOURCE), "publishes no metadata"),
        (OAuth(issuer, "http://tools.example/mcp"), "needs an https"),
    ]:
        with pytest.raises(ValueError, match=message):
            asgi_app(single(), oauth=oauth)


@pytest.mark.slow
def test_from_the_command_line(issuer):
    with http_gateway("--oauth-issuer", issuer, "--oauth-scope", "run") as url:
        assert ask(with_headers(url, **bearer(issuer, aud=url)), "echo in") == ["in\n"]
        assert post(url, **bearer(issuer)).status_code == 401
        assert post(url, **bearer(issuer, aud=url, scope="")).status_code == 403
