import pytest

from fewframes.progress import no_progress
from fewframes.settings import EngineSettings, LoopSettings
from fewframes.simulation.boxes import Experiment, simulate
from fewframes.simulation.datasets import load_datasets


@pytest.mark.slow
def test_ten_frames_beat_both_baselines_at_full_size(research_data, tmp_path):
    engine = EngineSettings(data_dir=tmp_path, _env_file=None)
    [datasets] = load_datasets([research_data / "boxes" / "kitti-17"], tmp_path, pool=False)
    *_, rows = simulate(Experiment(datasets, LoopSettings(), seed=0, frames=10), tmp_path, engine, no_progress)
    assert rows[-1]["detector_ap"] > 0.40
    assert rows[-1]["filled_ap"] > 0.475
