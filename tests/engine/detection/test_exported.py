import numpy as np
import pytest

from fewframes.detection.exported import export_detector, load_detector
from fewframes.errors import InputError
from fewframes.loop.learner import Learner
from fewframes.loop.offline import project_from_files
from fewframes.matching import f1_score
from fewframes.settings import LoopSettings
from tests.support.clips import CLASSES


def test_a_learner_s_model_finds_objects_in_plain_pictures(scene, engine, tmp_path):
    (tmp_path / "seen.txt").write_text(scene.mot_rows([0, 20, 40]))
    project = project_from_files(scene.path, tmp_path / "seen.txt", CLASSES, LoopSettings(), engine)
    Learner(tmp_path / "project", project, engine, 0, pytest.fail).train()
    export_detector(tmp_path / "project", tmp_path / "out", engine)
    detector, picture = load_detector(tmp_path / "out"), project.footage[0].video.picture(25)
    assert f1_score([detector(picture).confident()], [scene.boxes(25)]) == 1
    for wrong in (picture / 255, picture[..., 0], np.zeros((0, 4, 3), np.uint8)):
        with pytest.raises(InputError, match="RGB in uint8"):
            detector(wrong)


def test_what_is_not_a_model_is_explained(engine, tmp_path):
    with pytest.raises(InputError, match="no trained model"):
        export_detector(tmp_path, tmp_path / "out", engine)
    with pytest.raises(InputError, match="not an exported detector"):
        load_detector(tmp_path)
    (tmp_path / "detector.json").write_text('{"format_version": 2}')
    with pytest.raises(InputError, match="newer fewframes"):
        load_detector(tmp_path)
