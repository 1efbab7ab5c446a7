import os
from pathlib import Path

import pytest
from hypothesis import settings

from fewframes.settings import EngineSettings
from tests.support import clips, films
from tests.support.environments import ROOT
from tests.support.postgres import run_postgres
from tests.support.stub_detector import STUB_DETECTOR_ENVIRONMENT
from tests.support.studio import run_redis, run_studio

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

for name in [
    name for name in os.environ if name.startswith(("FEWFRAMES_", "LABEL_STUDIO_", "REDIS_URL", "DATABASE_URL"))
]:
    del os.environ[name]
# Training then gives the same models on any number of cores, and leaves one for Label Studio.
os.environ["OMP_NUM_THREADS"] = "1"
# The niceness of rounds. At a lower one, the other test process would starve them and the indexing jobs.
os.nice(max(0, 10 - os.nice(0)))


@pytest.fixture(scope="session")
def small_model():
    """The real detector, on small pictures and with short training, and a small embedding model."""
    return {
        "FEWFRAMES_PIXELS": str(256 * 192),
        "FEWFRAMES_EFFORT": "0.25",
        "FEWFRAMES_CONCEPT_MODEL": "facebook/dinov2-small",
    }


@pytest.fixture(scope="session")
def stub_model(small_model):
    """The environment of a backend whose default detector is the stub."""
    return small_model | STUB_DETECTOR_ENVIRONMENT


@pytest.fixture(scope="session")
def engine(tmp_path_factory, small_model):
    values = {name.removeprefix("FEWFRAMES_").lower(): value for name, value in small_model.items()}
    return EngineSettings(data_dir=tmp_path_factory.mktemp("engine"), **values, _env_file=None)


@pytest.fixture(scope="session")
def film(tmp_path_factory):
    return films.film(tmp_path_factory.mktemp("film") / "film.mp4")


@pytest.fixture(scope="session")
def scene(tmp_path_factory):
    return clips.scene(tmp_path_factory.mktemp("scene") / "scene.mp4")


@pytest.fixture(scope="session")
def studio(tmp_path_factory):
    with run_studio(tmp_path_factory.mktemp("studio")) as running:
        yield running


@pytest.fixture(scope="session")
def redis_url(tmp_path_factory):
    with run_redis(tmp_path_factory.mktemp("redis")) as url:
        yield url


@pytest.fixture(scope="session")
def postgres_url():
    with run_postgres() as url:
        yield url


@pytest.fixture(scope="session")
def research_data():
    folder = Path(os.environ.get("RESEARCH_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the labelled research videos may not be redistributed: set RESEARCH_DATA to their folder")
    return folder
