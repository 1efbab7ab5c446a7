"""What an admin chooses for a project, and what an operator chooses for a machine."""

from pathlib import Path
from typing import Annotated, Literal

from platformdirs import user_data_path
from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

Strategy = Literal["auto", "s1", "s1-fixed", "s2", "entropy", "random", "uniform"]
ConceptStrategy = Literal["auto", "relevance", "uncertainty", "random"]
Spacing = Literal["greedy", "curve", "none"]
Precision = Literal["auto", "bf16", "fp32"]

DETR = "facebook/detr-resnet-50"


class LoopSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    strategy: Strategy = Field(default="auto", description="How frames are scored.")
    spacing: Spacing = Field(default="greedy", description="How the frames of a batch are kept apart.")
    batch_size: int = Field(default=10, ge=1, le=200, description="Frames in a batch.")
    labels_per_round: int = Field(default=10, ge=1, le=1000, description="New labelled frames that start a round.")
    detector: str = Field(default="default", description="The detector that is trained.")
    target_quality: float | None = Field(
        default=None, gt=0, lt=1, description="Stop asking about a video once its estimated F1 reaches this."
    )
    second_looks: bool = Field(default=True, description="Have another person answer the frames that look wrong.")
    pretrained_prefill: bool = Field(default=True, description="Prefill COCO's classes before they have labels.")


class ConceptSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    strategy: ConceptStrategy = Field(default="auto", description="Which shots are asked about first.")
    neighbours: bool = Field(default=True, description="Ask next about the shots before and after a positive.")
    view: Literal["single", "grid"] = Field(default="single", description="One shot a task, or a grid of them.")
    grid_size: int = Field(default=12, ge=2, le=60, description="Shots in a grid.")
    run_length: int = Field(default=40, ge=1, le=10_000, description="Answers on one concept before the next.")
    second_looks: bool = Field(default=True, description="Have another person answer skips and unlikely answers.")
    longest_shot_s: float = Field(default=10, ge=1, description="Longer shots are divided, with a key frame each.")

    @property
    def shots_per_task(self) -> int:
        return self.grid_size if self.view == "grid" else 1


class EngineSettings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="FEWFRAMES_",
        env_file=".env",
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        extra="ignore",
        allow_inf_nan=False,
    )

    data_dir: Path = Field(default=user_data_path("fewframes"), description="Holds the store, models and caches.")
    cache_gb: float = Field(default=10, gt=0, description="Disk for cached features.")
    weights: str = Field(default=DETR, description="DETR's weights: a hub name or a folder.")
    concept_model: str = Field(
        default="google/siglip2-base-patch16-224", description="Embeds key frames: a hub name or a folder."
    )
    precision: Precision = Field(default="auto", description="`auto` takes int8 and bf16 where the hardware has them.")
    pixels: int = Field(default=768 * 576, ge=64 * 64, description="Frames are scaled to this area for the detector.")
    effort: float = Field(default=1, ge=0.05, le=10, description="Scales the training that a round does.")
    models: Annotated[tuple[str, ...], NoDecode] = Field(
        default=(), description="Hugging Face models that projects may train: names or folders, separated by commas."
    )
    detector_url: SecretStr = Field(default=SecretStr(""), description="The URL of the detector `ml-backend`.")
    detector_frames_host: str = Field(default="127.0.0.1", description="Where that backend reaches a worker.")
    detector_wait_s: float = Field(default=10, ge=0, description="How long a round waits for it to retrain.")

    def project_folder(self, identity: str) -> Path:
        return self.data_dir / "projects" / identity

    @field_validator("models", mode="before")
    @classmethod
    def _split_models(cls, models: object) -> object:
        return [name.strip() for name in models.split(",") if name.strip()] if isinstance(models, str) else models
