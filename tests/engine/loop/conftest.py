import pytest

from fewframes.loop import learner
from tests.support.stub_detector import StubDetector


@pytest.fixture
def stub_detector(monkeypatch):
    monkeypatch.setattr(learner, "build_detector", StubDetector)
