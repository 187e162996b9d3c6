"""The command line saves attachments."""

import pytest

from scripted_tool import Attachment
from scripted_tool.cli.saving import save
from tests.support.cli import HERE, TILL, run_cli
from tests.support.paths import ROOT
from tests.support.pictures import DRAW, PNG


def test_run_saves_beside_the_users_file(tmp_path):
    (folder := tmp_path / "attachments").mkdir()
    (folder / "a.png").write_text("mine")
    ran = run_cli("run", *TILL, "-c", f"{DRAW}attach a.png", cwd=tmp_path, PYTHONPATH=f"{ROOT}:{HERE}")
    assert (ran.returncode, ran.stdout) == (0, "")
    assert "saved attachments/a-2.png (image/png" in ran.stderr
    assert {each.name: each.read_bytes() for each in folder.iterdir()} == {"a.png": b"mine", "a-2.png": PNG}


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("..\\..\\a", "_.._a"),
        (".bashrc", "bashrc"),
        ("-.a", "a"),
        ("\x1b[0m", "__0m"),
        ("NUL.png", "_NUL.png"),
        ("é" * 300 + ".png", "é" * 46 + ".png"),
        ("link", "link-2"),
    ],
)
def test_a_name_stays_in_the_folder(name, saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "attachments").mkdir()
    (tmp_path / "attachments" / "link").symlink_to(tmp_path / "outside")
    file = Attachment(name, "image/png", PNG)
    assert str(save(file)) == str(save(file)) == f"attachments/{saved}"
    assert [each.name for each in tmp_path.iterdir()] == ["attachments"]
