import hashlib
import os
import shutil

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from fewframes.concepts.embedding import Embedder
from fewframes.concepts.index import Indexer
from fewframes.detection import weights_hash
from fewframes.detection.catalogue import build_detector
from fewframes.detection.frozen.backbone import Backbone
from fewframes.detection.frozen.features import expand
from fewframes.detection.frozen.head import Head
from fewframes.detection.hardware import Hardware
from fewframes.detection.weights import save_weights
from fewframes.errors import BrokenModelError, FewframesError
from fewframes.loop.learner import Learner
from fewframes.loop.platform import Project
from fewframes.loop.versions import version_of
from fewframes.settings import DETR, LoopSettings
from fewframes.video.video import Video
from tests.support import clips

FP32 = Hardware(torch.device("cpu"), torch.float32, torch.float32)
SMALL_MODEL = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}


def save_vit_classifier(directory, seed=0):
    torch.manual_seed(seed)
    model = transformers.ViTForImageClassification(transformers.ViTConfig(**SMALL_MODEL, image_size=32))
    model.save_pretrained(directory)
    transformers.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(directory)
    return model.eval()


def save_detr(directory, seed=0):
    """Save a DETR with the real backbone's architecture, random weights and a small transformer."""
    torch.manual_seed(seed)
    config = transformers.DetrConfig.from_pretrained(DETR, encoder_layers=1, decoder_layers=1)
    transformers.DetrForObjectDetection(config).save_pretrained(directory)


def remove_tensors(directory, fragment):
    path = directory / "model.safetensors"
    tensors = {name: value.clone() for name, value in load_file(path).items() if fragment not in name}
    save_file(tensors, path, {"format": "pt"})


def test_a_vit_classifier_embeds_with_its_class_token(tmp_path):
    model = save_vit_classifier(tmp_path)
    image = clips.backdrop(0)
    inputs = transformers.AutoImageProcessor.from_pretrained(tmp_path)(images=[image], return_tensors="pt")
    expected = torch.nn.functional.normalize(model.vit(**inputs).last_hidden_state[:, 0]).detach()
    assert np.allclose(Embedder(str(tmp_path), FP32).pictures([image]), expected, atol=1e-5)


def test_an_embedding_that_needs_a_missing_tensor_is_refused(tmp_path):
    save_vit_classifier(tmp_path)
    remove_tensors(tmp_path, "position_embeddings")
    with pytest.raises(FewframesError, match=r"checkpoint lacks .*position_embeddings"):
        Embedder(str(tmp_path), FP32).pictures([clips.backdrop(0)])


def test_a_detector_with_a_missing_tensor_is_refused(tmp_path, engine):
    config = transformers.YolosConfig(**SMALL_MODEL, image_size=[64, 64], num_detection_tokens=5)
    transformers.YolosForObjectDetection(config).save_pretrained(tmp_path)
    transformers.YolosImageProcessor().save_pretrained(tmp_path)
    remove_tensors(tmp_path, "bbox_predictor")
    with pytest.raises(FewframesError, match=r"checkpoint lacks .*bbox_predictor"):
        build_detector(["a"], LoopSettings(detector=str(tmp_path)), engine)


def test_replaced_weights_give_new_embeddings(tmp_path, engine):
    engine = engine.model_copy(update={"concept_model": str(tmp_path / "model"), "data_dir": tmp_path})
    embeddings = []
    for seed in range(2):
        save_vit_classifier(tmp_path / "model", seed)
        indexer = Indexer(engine, 10)
        assert indexer.load("image") is None
        embeddings.append(indexer.index_images(["image"], [clips.backdrop(0)])[0].embeddings)
        assert Indexer(engine, 10).load("image") is not None
    assert not np.allclose(*embeddings, atol=0.05)


def test_a_file_is_hashed_again_only_after_it_changes(tmp_path, monkeypatch):
    path = tmp_path / "model" / "model.safetensors"
    path.parent.mkdir()
    path.write_bytes(b"first")
    first_hash = weights_hash.get_weights_hash(str(path.parent), tmp_path)
    assert weights_hash.get_weights_hash(str(shutil.copytree(path.parent, tmp_path / "copy")), tmp_path) == first_hash
    with monkeypatch.context() as patch:
        weights_hash._load_file_hash.cache_clear()  # As in a new process.
        patch.setattr(hashlib, "file_digest", pytest.fail)
        assert weights_hash.get_weights_hash(str(path.parent), tmp_path) == first_hash
    status = path.stat()
    while path.stat().st_ctime_ns == status.st_ctime_ns:
        path.write_bytes(b"other")
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert weights_hash.get_weights_hash(str(path.parent), tmp_path) != first_hash


def test_stored_detections_are_current_until_the_weights_are_replaced(tmp_path, engine):
    path = tmp_path / "model" / "model.safetensors"
    path.parent.mkdir()
    path.write_bytes(b"first")
    engine = engine.model_copy(update={"weights": str(path.parent)})

    def get_version():
        return Learner(tmp_path / "project", Project(["a"], LoopSettings(), []), engine, 0, pytest.fail).version

    released_version = version_of(0, ("default", None, True, engine.weights, engine.pixels), "a")
    assert get_version() == get_version() == released_version
    path.write_bytes(b"replaced")
    assert get_version() != released_version


def test_a_head_without_a_backbone_checksum_loads(tmp_path, engine, scene):
    head = Head(1)
    head.propose.bias.data[0] = 5
    save_weights(head, tmp_path / "head.safetensors", classes=["a"], learned=["a"])
    detector = build_detector(["a"], LoopSettings(), engine)
    detector.load(tmp_path)
    assert next(detector.detect(Video.open(scene.path), [0]))


@pytest.mark.slow
def test_replaced_detr_weights_invalidate_features_and_heads(tmp_path, engine, scene):
    directory = tmp_path / "model"
    engine = engine.model_copy(update={"weights": str(directory), "data_dir": tmp_path, "pixels": 64 * 64})
    video = Video.open(scene.path)
    save_weights(Head(1), tmp_path / "head.safetensors", classes=["a"])
    save_detr(directory, seed=0)
    first = build_detector(["a"], LoopSettings(), engine)
    first.load(tmp_path)
    first.save(tmp_path)
    [first_features] = first._extractor.of_frames(video, [0])
    save_detr(directory, seed=1)
    second = build_detector(["a"], LoopSettings(), engine)
    [second_features] = second._extractor.of_frames(video, [0])
    assert not torch.equal(first_features.levels[0], second_features.levels[0])
    with pytest.raises(BrokenModelError, match="trained on other weights"):
        second.load(tmp_path)
    remove_tensors(directory, "input_projection")
    with pytest.raises(FewframesError, match=r"checkpoint lacks .*input_projection"):
        build_detector(["a"], LoopSettings(), engine)


def test_a_newer_torch_gives_the_same_features_without_private_operators(monkeypatch):
    image = clips.backdrop(0, (96, 64))
    expected = expand(Backbone(DETR, FP32).extract([image]), FP32)
    monkeypatch.setattr(torch, "__version__", "2.100.0+cpu")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.delattr(torch.cpu, "_is_vnni_supported")
    monkeypatch.delattr(torch.cpu, "_is_avx512_bf16_supported")
    for namespace in ("mkldnn", "onednn"):
        monkeypatch.setattr(torch.ops, namespace, None)
    assert Hardware.best() == FP32
    actual = expand(Backbone(DETR, Hardware.best()).extract([image]), FP32)
    assert all((level - other).norm() < 0.01 * other.norm() for level, other in zip(actual, expected, strict=True))
