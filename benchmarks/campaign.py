"""A concept campaign with made-up features, which do not change the time that anything takes."""

import numpy as np

from fewframes.concepts.collection import Collection, Media
from fewframes.concepts.index import MediaIndex
from fewframes.concepts.motion import MOTION_SIZE
from fewframes.concepts.reports import ConceptReport, Summary
from fewframes.concepts.results import Results, Scores
from fewframes.concepts.tally import Answer, Tag, Tally
from fewframes.concepts.transcripts import Cue

KEY_FRAMES, CONCEPTS, ANSWERED = 21_532, 36, 20_000
KINDS = 12
"""Of scenes. Each concept is one of them."""
SHOTS, SHOT_FRAMES, RATE = 196, 50, 25
"""Of each video."""


def kinds_in(seed, shots):
    return np.random.default_rng([seed, 1]).integers(KINDS, size=shots)


def made_up_index(seed, shots):
    random, edges = np.random.default_rng(seed), np.arange(shots + 1) * SHOT_FRAMES
    embeddings = np.random.default_rng(0).normal(size=(KINDS, 768))[kinds_in(seed, shots)]
    embeddings += 1.5 * random.normal(size=embeddings.shape)
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    keys, colours, motion = edges[:-1] + 24, random.random((shots, 192)), random.random((shots, MOTION_SIZE))
    return MediaIndex(edges, edges / RATE, keys, keys / RATE, embeddings.astype("f2"), colours.astype("f2"), motion)


def made_up_cues(seed, shots):
    words = np.random.default_rng(seed).zipf(1.3, (shots, 6))
    return [Cue(2 * shot, 2 * shot + 2, " ".join(f"w{word}" for word in row)) for shot, row in enumerate(words)]


def video_lengths(key_frames):
    return np.diff([*range(0, key_frames, SHOTS), key_frames])


def made_up_collection(key_frames):
    media = [
        Media(f"{seed:032x}"[::-1], "", seed, made_up_index(seed, shots), made_up_cues(seed, shots))
        for seed, shots in enumerate(video_lengths(key_frames))
    ]
    return Collection(media, "")


def store_results(folder, videos):
    """As rounds would leave them, with 200 answers for each video."""
    catalogue, random, reports = made_up_collection(videos * SHOTS).catalogue, np.random.default_rng(0), []
    results = Results(folder, catalogue)
    for name in (f"concept {number}" for number in range(CONCEPTS)):
        units = random.choice(len(catalogue), 200 * videos // CONCEPTS, replace=False).tolist()
        answers = [Answer(1e9 + 600 * at, unit, Tag(int(at % 4 > 0)), at % 10) for at, unit in enumerate(units)]
        tally, logits = Tally(answers, len(catalogue)), random.normal(-3, 2, len(catalogue)).astype(np.float32)
        results.save_tally(name, tally)
        results.save_scores(name, Scores(logits, tally.labelled[:20], "", len(answers), [], 0, np.zeros((0, 2))))
        reports.append(ConceptReport.of(name, "", tally))
    results.save_catalogue()
    results.save_summary(Summary(units=len(catalogue), concepts=reports))
