"""With the real embedding model, on encoded video."""

import io
import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import average_precision_score

from fewframes.concepts.borrowing import Lender
from fewframes.concepts.collection import Collection, Media
from fewframes.concepts.index import Indexer
from fewframes.concepts.learning import Learned
from fewframes.concepts.reports import ConceptReport, Summary
from fewframes.concepts.results import Results
from fewframes.concepts.tally import Answer, Tag, Tally
from fewframes.concepts.transcripts import Cue
from fewframes.errors import VideoError
from fewframes.video.images import read_image
from fewframes.video.library import Library
from tests.support import clips, films


@pytest.fixture(scope="module")
def indexer(engine):
    return Indexer(engine, 10)


@pytest.fixture(scope="module")
def media(engine, indexer, film):
    indexed = Library(engine.data_dir).index(film.path)
    return Media(indexed.video.fingerprint, "film", 1, indexer.index_video(indexed))


def tally_of(truth, count):
    return Tally([Answer(unit, unit, Tag(int(not truth[unit])), 1) for unit in range(count)], len(truth))


def learn(indexer, media, truth, count, concept="it"):
    """The sources used, and the AP on the units that were not answered."""
    learned = Learned(concept, "", Collection([media], ""), tally_of(truth, count), indexer)
    return learned.sources, average_precision_score(truth[count:], learned.logits()[count:])


def test_each_shot_has_a_key_frame_and_answers_find_it_again(indexer, media, film):
    assert media.index.edges.tolist() == list(range(0, 721, films.SHOT_FRAMES))
    assert indexer.load(media.fingerprint).key_frames.tolist() == list(range(9, 720, films.SHOT_FRAMES))
    catalogue = Collection([replace(media, fingerprint="f" * 32), media], "").catalogue
    assert [catalogue.unit_at(media.fingerprint, time) for time in (-1, 1.9, 2, 999)] == [36, 36, 37, 71]
    assert catalogue.unit_at("gone", 0) is None
    assert catalogue.units_of(Collection([media], "").catalogue.keys).tolist() == list(range(36, 72))


def test_pictures_are_learned_and_chatter_does_no_harm(indexer, media, film):
    truth, random = np.array(film.shows) == "ball", np.random.default_rng(0)
    chatter = [Cue(2 * shot + 0.5, 2 * shot + 1.5, f"word{random.integers(5)} and more") for shot in range(36)]
    assert learn(indexer, media, truth, 12) == (["picture"], 1)
    assert learn(indexer, replace(media, cues=chatter), truth, 12) == (["picture"], 1)


def test_what_is_only_said_is_learned_from_the_transcript(indexer, media):
    truth = np.random.default_rng(1).random(36) < 0.4
    lines = [f"{'the prices rose' if said else 'rain is due'} on day{shot}" for shot, said in enumerate(truth)]
    spoken = replace(media, cues=[Cue(2 * shot + 0.5, 2 * shot + 1.5, line) for shot, line in enumerate(lines)])
    assert learn(indexer, spoken, truth, 24) == (["picture", "speech"], 1)
    assert learn(indexer, spoken, truth, 0, "Price")[1] == 1
    assert learn(indexer, replace(media, cues=[Cue(0, math.inf, "price")]), truth, 24)[1] < 0.9


def test_walking_differs_from_standing(engine, indexer, tmp_path):
    walks = np.random.default_rng(2).random(40) < 0.5
    pictures = [
        films.picture(shot, "ball", int(walks[shot] * (frame - 2) * (5 - 10 * (shot % 2))))
        for shot in range(40)
        for frame in range(6)
    ]
    indexed = Library(engine.data_dir).index(clips.encode(tmp_path / "walks.mp4", pictures, 10))
    media = Media(indexed.video.fingerprint, "", 1, indexer.index_video(indexed))
    assert learn(indexer, media, walks[media.index.key_frames // 6], 24) == (["picture", "motion"], 1)


def test_another_projects_labels_give_a_start(indexer, media, film, tmp_path):
    truth = np.array(film.shows) == "fence"
    theirs, tally = Results(tmp_path, Collection([media], "").catalogue), tally_of(truth, 36)
    theirs.save_catalogue()
    theirs.save_tally("Fence", tally)
    theirs.save_summary(Summary(concepts=[ConceptReport.of("Fence", "", tally)]))
    shows = [None, "fence", "ball", None, None, "fence"]
    names = [f"{shot}" * 32 for shot in range(6)]
    stills = indexer.index_images(names, [films.picture(100 + shot, shown) for shot, shown in enumerate(shows)])
    ours = Collection([Media(name, "", 1, index) for name, index in zip(names, stills, strict=True)], "")
    lender = Lender(Results(tmp_path), indexer)
    logits = Learned("fence", "", ours, Tally([], 6), indexer, lender.lend("fence")).logits()
    assert sorted(logits.argsort()[-2:]) == [1, 5]
    assert lender.lend("ball") is None


def test_images_are_read_as_a_browser_shows_them():
    turned, exif = io.BytesIO(), Image.Exif()
    exif[0x0112] = 6
    Image.new("L", (800, 400)).save(turned, "JPEG", exif=exif)
    assert read_image(turned, 100).shape == (100, 50, 3)
    clear = cv2.imencode(".png", np.zeros((4, 4, 4), np.uint8))[1].tobytes()
    assert read_image(io.BytesIO(clear), 100).min() == 255
    for broken in (b"<html>", clear[:40]):
        with pytest.raises(VideoError, match="damaged"):
            read_image(io.BytesIO(broken), 100)


@pytest.mark.slow
def test_the_default_model_starts_from_a_description(engine, film):
    indexer = Indexer(engine.model_copy(update={"concept_model": "google/siglip2-base-patch16-224"}), 10)
    indexed = Library(engine.data_dir).index(film.path)
    collection = Collection([Media(indexed.video.fingerprint, "", 1, indexer.index_video(indexed))], "")
    for concept, description in (("ball", "a yellow circle"), ("fence", "white vertical stripes")):
        logits = Learned("it", description, collection, Tally([], 36), indexer).logits()
        assert average_precision_score(np.array(film.shows) == concept, logits) > 0.9
