import pytest

from fewframes.detection.catalogue import build_detector, check_detector_name
from fewframes.errors import FewframesError, InputError
from fewframes.settings import DETR, LoopSettings
from fewframes_studio.labelstudio.extra_params import BoxProjectSettings, parse_extra_params
from tests.support.third_party import install_example


@pytest.mark.parametrize("name", ["default", "faster-rcnn", "faster-rcnn-paper", "ml-backend", DETR])
def test_extra_params_take_the_built_in_detectors(name):
    assert parse_extra_params({"detector": name}, BoxProjectSettings).detector == name


def test_extra_params_take_only_listed_models_and_no_url(monkeypatch, tmp_path):
    names, url = ["someone/model", str(tmp_path)], "http://127.0.0.1:9091"
    for name in names:
        check_detector_name(name)
        with pytest.raises(InputError, match="FEWFRAMES_MODELS"):
            parse_extra_params({"detector": name}, BoxProjectSettings)
    monkeypatch.setenv("FEWFRAMES_MODELS", ", ".join([*names, url]))
    assert [parse_extra_params({"detector": name}, BoxProjectSettings).detector for name in names] == names
    check_detector_name(url)
    with pytest.raises(InputError, match="FEWFRAMES_DETECTOR_URL"):
        parse_extra_params({"detector": url}, BoxProjectSettings)


@pytest.mark.parametrize("name", ["fastr-rcnn", "", "/no/such/folder"])
def test_the_operator_s_typo_is_told_the_choices(name):
    with pytest.raises(InputError, match="one of default, faster-rcnn"):
        check_detector_name(name)


def test_a_third_party_s_detector_is_imported_only_when_built(monkeypatch, tmp_path, engine):
    monkeypatch.syspath_prepend(install_example(tmp_path, "half-installed = absent_module:build"))
    assert parse_extra_params({"detector": "half-installed"}, BoxProjectSettings).detector == "half-installed"
    with pytest.raises(FewframesError, match=r"half-installed: .*absent_module"):
        build_detector(["a"], LoopSettings(detector="half-installed"), engine)
