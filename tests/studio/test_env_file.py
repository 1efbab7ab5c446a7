import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

from fewframes.errors import InputError
from fewframes_studio.cli.options import class_names
from fewframes_studio.labelstudio.extra_params import project_settings
from fewframes_studio.settings import ServerSettings
from tests.support.studio import config

CLEAN = "FEWFRAMES_SECRET=sesame\nFEWFRAMES_PRECISION=bf16\nFEWFRAMES_ALLOWED_HOSTS=a,b\nFEWFRAMES_DATA_DIR=~/ff\n"


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(text, encoding="utf-8"):
        Path(".env").write_bytes(text.encode(encoding))
        return ServerSettings.load()

    return load


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", " \r\n\r\n").replace("=", " = "),
        CLEAN.lower().replace("bf16", "BF16").replace(",", "; "),
        "# Ours\nOTHER_TOOL=1\n" + CLEAN.replace("FEW", "export FEW").replace("=", "='").replace("\n", "' # why\n"),
    ],
)
def test_settings_as_people_save_them(load, text):
    settings = load(text)
    assert (settings.secret.get_secret_value(), settings.precision) == ("sesame", "bf16")
    assert (settings.allowed_hosts, settings.data_dir) == ({"a", "b"}, Path.home() / "ff")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("set FEWFRAMES_SECRET=sesame", "expected NAME=value"),
        ('$env:FEWFRAMES_SECRET="sesame"', "expected NAME=value"),
        ("FEWFRAMES_SECRET: sesame", "expected NAME=value"),
        ('FEWFRAMES_SECRET="sesame', "expected NAME=value"),
        ("sesame", "expected NAME=value"),
        ("FEWFRAME_SECRET=sesame", "FEWFRAME_SECRET is not a setting: did you mean FEWFRAMES_SECRET"),
        ("FEWFRAMES_SECRET=“sesame”", "FEWFRAMES_SECRET is in curly quotes"),
        (r'FEWFRAMES_DATA_DIR="C:\new\sesame"', "FEWFRAMES_DATA_DIR has a line break"),
        ("FEWFRAMES_CACHE_GB=2,5", "FEWFRAMES_CACHE_GB: .*valid number"),
        ("FEWFRAMES_LEASE_S=inf", "FEWFRAMES_LEASE_S: .*finite number"),
        ("LABEL_STUDIO_URL=sesame", "LABEL_STUDIO_URL: .*must start with http"),
    ],
)
def test_a_wrong_line_is_named_without_its_value(load, line, message):
    with pytest.raises(InputError, match=rf"^\.env, line 3: {message}") as refusal:
        load(f"# Ours\r\n\r\n{line}\r\nFEWFRAMES_POLL_S=5\r\n")
    assert "sesame" not in str(refusal.value)


def test_the_file_is_not_blamed_for_the_environment(load, monkeypatch):
    monkeypatch.setenv("FEWFRAMES_POLL_S", "often")
    with pytest.raises(InputError, match=r"^FEWFRAMES_POLL_S"):
        load("FEWFRAMES_POLL_S=5")


def test_a_misspelt_variable_is_refused_and_another_programs_is_not(load, monkeypatch):
    monkeypatch.setenv("FEWFRAMES_PORT", "tcp://10.0.0.1:9090")
    assert load("").effort == 1
    monkeypatch.setenv("FEWFRAMES_EFORT", "2")
    with pytest.raises(InputError, match="FEWFRAMES_EFORT is not a setting: did you mean FEWFRAMES_EFFORT"):
        load("")


def test_what_powershell_writes_is_named(load):
    with pytest.raises(InputError, match=r"\.env, line 1: this is not UTF-8"):
        load(CLEAN, "utf-16")


def test_class_names_keep_their_numbers():
    assert (class_names(" person; traffic light ,car,"), class_names("")) == (["person", "traffic light", "car"], [])
    for listed, message in (("a,a,b", "has a twice"), ("a,,b", "an empty one")):
        with pytest.raises(InputError, match=message):
            class_names(listed)


@pytest.fixture
def exported_settings(load):
    """The settings of a running server, after which a typo was saved in `.env`."""
    with mock.patch.dict(os.environ, LABEL_STUDIO_URL="http://studio.example"):
        settings = load(CLEAN + "FEWFRAMES_MODELS=a/b, c/d\nLABEL_STUDIO_API_KEY='a $b'\nFEWFRAMES_PIXELS=5000\n")
        settings.export_to_environment()
        Path(".env").write_text("FEWFRAMES_EFORT=2\nFEWFRAMES_POLL_S=often\nFEWFRAMES_LEASE_S=1\n")
        yield settings


def test_a_running_server_keeps_its_settings(exported_settings):
    assert ServerSettings.load() == exported_settings
    assert project_settings(config(), '{"batch_size": 3}').batch_size == 3


def test_a_child_process_gets_the_settings_of_its_parent(exported_settings):
    code = "from fewframes_studio.settings import ServerSettings as S; print(S.load().pixels, S.load().lease_s)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["5000", "20.0"]
