"""The concept round after an edited answer, during another training, and without its lease."""

import numpy as np
import pytest

from fewframes.concepts.collection import Collection, Media
from fewframes.concepts.index import Indexer, MediaIndex
from fewframes.concepts.motion import MOTION_SIZE
from fewframes.concepts.tally import Answer, Tag
from fewframes.loop.concepts.platform import ConceptProject, ConceptWork
from fewframes.loop.concepts.round import run_concept_round
from fewframes.memo import Memo
from fewframes.settings import ConceptSettings
from fewframes.store.lease import LeaseLostError
from tests.engine.loop.test_two_workers import RevocableLease, read_files


class TwoClusterPlatform:
    """Its even subshots look alike, and so do its odd ones."""

    def __init__(self, count=40):
        embeddings = np.eye(2)[np.arange(count) % 2] + np.random.default_rng(0).normal(0, 0.02, (count, 2))
        edges, motion = np.arange(count + 1), np.full((count, MOTION_SIZE), np.nan)
        index = MediaIndex(edges, edges * 1.0, edges[:-1], edges[:-1] * 1.0, embeddings, embeddings, motion)
        self.collection = Collection([Media("ab" * 16, "video", 1, index)], "")
        self.positive_cluster, self.queued_clusters, self.presence = 0, set(), None

    def read(self):
        tags = [Tag.POSITIVE if unit % 2 == self.positive_cluster else Tag.NEGATIVE for unit in range(8)]
        work = ConceptWork(answers=[Answer(unit, unit, tag, 1) for unit, tag in enumerate(tags)])
        settings = ConceptSettings(strategy="relevance", neighbours=False)
        return ConceptProject(self.collection, settings, {"thing": work}, queue_length=4)

    def ask(self, questions, second_looks):
        self.queued_clusters = {question.units[0] % 2 for question in questions}

    def publish(self, presence):
        self.presence = presence["thing"]
        return True

    def is_waiting(self):
        return False


@pytest.fixture
def platform(monkeypatch):
    monkeypatch.setattr(Indexer, "direction_of", lambda *_: None)
    return TwoClusterPlatform()


def test_edited_answers_reach_the_predictions_and_the_queue(platform, engine, tmp_path):
    for cluster in (0, 1):
        platform.positive_cluster = cluster
        assert run_concept_round(platform, tmp_path, engine, Memo()) is False
        assert set(np.flatnonzero(platform.presence > 0.5) % 2) == {cluster}
        assert platform.queued_clusters == {cluster}


def test_a_queue_only_round_leaves_the_predictions_for_later(platform, engine, tmp_path):
    assert run_concept_round(platform, tmp_path, engine, Memo(), queue_only=True) is True
    assert (platform.queued_clusters, platform.presence) == ({0}, None)


def test_a_worker_that_loses_its_lease_keeps_the_new_scores(platform, engine, tmp_path):
    lease, expected_files = RevocableLease(), {}

    def lose_lease(*_):
        lease.is_lost, platform.positive_cluster = True, 1
        run_concept_round(platform, tmp_path, engine, Memo())
        expected_files.update(read_files(tmp_path))

    with pytest.raises(LeaseLostError):
        run_concept_round(platform, tmp_path, engine, Memo(), progress=lose_lease, check_lease=lease.check)
    assert read_files(tmp_path) == expected_files
