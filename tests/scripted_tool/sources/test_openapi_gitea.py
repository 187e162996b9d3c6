"""A real Gitea on loopback, driven from its own Swagger document."""

import getpass
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import httpx
import pytest

from scripted_tool import Limits
from scripted_tool.sources import openapi
from tests.support.apis import build
from tests.support.serving import eventually, listening_socket

pytestmark = [pytest.mark.service, pytest.mark.slow]

USER = ("ann", "a-password-for-tests")
REPO = "--owner ann --repo demo"
#: Nothing in it reaches beyond loopback.
CONFIG = """\
RUN_USER = {user}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = {url}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
DISABLE_WEBHOOKS = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[repository]
DISABLE_MIGRATIONS = true
[attachment]
ALLOWED_TYPES = */*
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[openid]
ENABLE_OPENID_SIGNIN = false
ENABLE_OPENID_SIGNUP = false
[log]
LEVEL = Error
""" + "".join(
    f"[{section}]\nENABLED = false\n"
    for section in ("actions", "cron", "cron.update_checker", "federation", "mailer", "mirror", "oauth2", "packages")
)


#: Gitea does not run as root.
ACCOUNT = "nobody" if os.name == "posix" and os.geteuid() == 0 else None


@pytest.fixture(scope="module")
def home():
    with tempfile.TemporaryDirectory() as folder:
        if ACCOUNT:
            shutil.chown(folder, ACCOUNT)
        yield Path(folder)


@pytest.fixture(scope="module")
def tool(home):
    if (gitea := shutil.which("gitea")) is None:
        pytest.skip("gitea is not installed")
    user = ACCOUNT or getpass.getuser()
    options = {"user": ACCOUNT, "cwd": home, "env": {"HOME": str(home), "USER": user, "PATH": os.environ["PATH"]}}
    listener, url = listening_socket()
    (home / "app.ini").write_text(CONFIG.format(user=user, port=listener.getsockname()[1], url=url))
    shutil.chown(home / "app.ini", user)
    command = [gitea, "--work-path", home, "--custom-path", home, "--config", home / "app.ini"]
    subprocess.run([*command, "migrate"], check=True, **options)
    account = ["--username", USER[0], "--password", USER[1], "--email", "ann@example.com"]
    subprocess.run(
        [*command, "admin", "user", "create", *account, "--must-change-password=false"], check=True, **options
    )
    listener.close()

    def is_up():
        assert process.poll() is None, "gitea ended"
        try:
            return httpx.get(f"{url}/api/healthz").is_success
        except httpx.TransportError:
            return False

    with subprocess.Popen([*command, "web"], **options) as process:
        try:
            eventually(is_up)
            with openapi.load(f"{url}/swagger.v1.json", auth=USER, allow_slashes="filepath") as api:
                assert api.skipped == {}
                tool = build(api)
                output(tool, "createCurrentUserRepo --name demo --auto_init")
                yield tool
        finally:
            process.kill()


def output(tool, script):
    result = tool.execute(script, limits=Limits(timeout=120))
    assert result.success, result.text()
    return result.stdout, result.notes


def test_75_issues_are_counted_through_the_pages(tool):
    output(tool, f'for n in {{1..75}}; do issueCreateIssue {REPO} --title "Issue $n"; done >/dev/null')
    count, [note] = output(tool, f"issueListIssues {REPO} --limit 100 | jq length")
    assert (count, "add --page 2" in note) == ("50\n", True)
    script = f"""
        for ((page = 1; ; page++)); do
          issueListIssues {REPO} --page $page --include > page.json
          jq '.body[].number' page.json
          jq -e '.headers.link | test("next")' page.json >/dev/null || break
        done | sort -u | wc -l
    """
    assert output(tool, script) == ("75\n", [])


def test_a_binary_file_downloads_the_same(tool):
    script = rf"""
        for n in {{0..255}}; do printf "\\$(printf %o $n)"; done > all.bin
        release=$(repoCreateRelease {REPO} --tag_name v1 | jq .id)
        repoCreateReleaseAttachment {REPO} --id $release --attachment all.bin | jq -r .name,.size,.browser_download_url
        repoCreateFile {REPO} --filepath data/all.bin --content "$(base64 -w0 all.bin)" >/dev/null
        repoGetRawFile {REPO} --filepath data/all.bin | cmp - all.bin
    """
    name, size, url = output(tool, script)[0].split()
    assert (name, size) == ("all.bin", "256")
    assert httpx.get(url).content == bytes(range(256))
