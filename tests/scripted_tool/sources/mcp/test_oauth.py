"""Signing in, against an issuer on loopback."""

import base64
import hashlib
import stat
import sys
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, RedirectResponse
from mcp.client.oauth import ClientCredentialsAuth

from scripted_tool.sources import mcp
from tests.support.cli import mcp_config, run_cli
from tests.support.mcp_kit import build, handwritten, listed, text
from tests.support.serving import served

#: A user who agrees to everything.
BROWSER = f"{sys.executable} -c 'import sys, urllib.request as r; r.urlopen(sys.argv[1])' %s"


@pytest.fixture
def world(tmp_path, monkeypatch):
    """An issuer, and a server that takes only its latest token."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("BROWSER", BROWSER)
    app, state = FastAPI(), SimpleNamespace(grants=[], token=None, refresh_token=None, asked=None)

    @app.get("/resource")
    def resource():
        return {"resource": state.url, "authorization_servers": [state.issuer]}

    @app.get("/.well-known/oauth-authorization-server")
    def metadata():
        paths = {"authorization": "authorize", "token": "token", "registration": "register"}
        endpoints = {f"{kind}_endpoint": f"{state.issuer}/{path}" for kind, path in paths.items()}
        return {"issuer": state.issuer, "code_challenge_methods_supported": ["S256"], **endpoints}

    @app.post("/register", status_code=201)
    def register(client: dict):
        return client | {"client_id": "dynamic"}

    @app.get("/authorize")
    def authorize(request: Request):
        state.asked = asked = request.query_params
        return RedirectResponse(f"{asked['redirect_uri']}?{urlencode({'code': 'c0de', 'state': asked['state']})}")

    @app.post("/token")
    async def token(request: Request):
        form = await request.form()
        match form["grant_type"]:
            case "authorization_code":
                digest = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
                is_valid = (form["code"], digest.decode().rstrip("=")) == ("c0de", state.asked["code_challenge"])
            case "refresh_token":
                is_valid = form["refresh_token"] == state.refresh_token
            case _:
                is_valid = True
        if not is_valid:
            return JSONResponse({"error": "invalid_grant"}, 400)
        state.grants.append(form["grant_type"])
        state.token, state.refresh_token = f"token-{len(state.grants)}", f"refresh-{len(state.grants)}"
        return {"access_token": state.token, "token_type": "Bearer", "refresh_token": state.refresh_token}

    def guarded(result):
        def answer(request):
            if request.headers["Authorization"] == f"Bearer {state.token}":
                return result
            return 401, {"WWW-Authenticate": f'Bearer resource_metadata="{state.issuer}/resource"'}, ""

        return answer

    with served(app) as state.issuer, handwritten(guarded(text("in")), guarded({"tools": [listed("t")]})) as server:
        state.url = server.url
        server.metadata = resource()
        yield state


@pytest.mark.slow
def test_login_stores_tokens_privately_and_they_are_refreshed(world, tmp_path):
    config = {"mcpServers": {"docs": {"url": world.url}}}
    with mcp.load(config) as servers:
        assert "scripted-tool login" in servers.down["docs"]
        assert not (tmp_path / "scripted-tool").exists()
        ending = run_cli("login", world.url)
        assert ending.returncode == 0, ending.stderr
        assert "token-1" not in ending.stdout + ending.stderr
        servers.refresh()
        tool = build(servers)
        assert tool.execute("t").stdout == "in\n"
        world.token = None
        assert tool.execute("t").stdout == "in\n"
        assert world.grants == ["authorization_code", "refresh_token"]

        world.token = world.refresh_token = None
        refused = tool.execute("t")
        assert "(HTTP 401); the call was not made" in refused.stderr
    folder = tmp_path / "scripted-tool/oauth"
    assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())] == [0o700, 0o600]


@pytest.mark.slow
def test_a_server_in_a_config_file_signs_in_with_its_own_client(world, tmp_path):
    entry = {"url": world.url, "oauth": {"clientId": "mine", "scopes": ["files"]}}
    options = mcp_config(tmp_path, docs=entry, local=["x"])
    assert run_cli("login", "docs", *options).returncode == 0
    assert (world.asked["client_id"], world.asked["scope"]) == ("mine", "files")
    world.token = None
    assert run_cli("run", "-c", "t", *options).stdout == "in\n"
    assert run_cli("logout", "docs", *options).stdout == "Signed out of docs.\n"
    assert "scripted-tool login" in run_cli("tools", *options).stderr
    assert "has no use for a login" in run_cli("login", "local", *options).stderr
    assert "it has: docs, local" in run_cli("login", "dogs", *options).stderr


def test_an_auth_object_sees_the_401_and_renews_its_token(world):
    auth = ClientCredentialsAuth(world.url, issuer=world.issuer, client_id="c", client_secret="s", scopes=[])
    with mcp.http(world.url, auth=auth) as source:
        world.token = None
        assert build(source).execute("t").stdout == "in\n"
    assert world.grants == ["client_credentials"] * 2
