"""The server's settings, from the environment or `.env`."""

import os
import re
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import NoDecode

from fewframes.errors import InputError
from fewframes.limits import DEFAULT_MOST_VIDEO_GB
from fewframes.settings import EngineSettings
from fewframes_studio.env_file import ENV_FILE, check_env_file, misspelling

_IGNORE_ENV_FILE = "FEWFRAMES_IGNORE_ENV_FILE"
"""Set by `export_to_environment`."""


class ServerSettings(EngineSettings):
    label_studio_url: str = Field(default="http://localhost:8080", validation_alias="LABEL_STUDIO_URL")
    label_studio_host: str = Field(default="", validation_alias="LABEL_STUDIO_HOST")
    label_studio_api_key: SecretStr = Field(default=SecretStr(""), validation_alias="LABEL_STUDIO_API_KEY")
    redis_url: SecretStr = Field(default=SecretStr(""), validation_alias="REDIS_URL")
    database_url: SecretStr = Field(default=SecretStr(""), validation_alias="DATABASE_URL")
    backend_url: str = Field(default="http://127.0.0.1:9090", description="Where Label Studio reaches the server.")
    secret: SecretStr = Field(default=SecretStr(""), description="The password of every route but /health.")
    public_url: str = Field(default="", description="Where browsers reach the server. It may have a sub-path.")
    dashboard_password: SecretStr = Field(default=SecretStr(""), description="Made up and kept if there is none.")
    allowed_hosts: Annotated[frozenset[str], NoDecode] = Field(
        default=frozenset(), description="Private hosts that videos may be fetched from, separated by commas."
    )
    max_video_gb: float = Field(default=DEFAULT_MOST_VIDEO_GB, gt=0, description="Larger videos are refused.")
    poll_s: float = Field(default=30, gt=0, description="How often a project is checked without a webhook.")
    idle_training_s: float = Field(default=20, gt=0, description="How soon the last answers are trained on.")
    lease_s: float = Field(default=20, gt=0, description="How soon a dead worker's project is taken over.")
    stall_timeout_s: float = Field(
        default=300, ge=1, le=10_000_000, description="A job that makes no progress for this long is stopped."
    )
    job_timeout_s: float = Field(
        default=86_400, ge=1, le=10_000_000, description="A job that runs for this long is stopped."
    )

    @field_validator("label_studio_url", "backend_url")
    @classmethod
    def _is_web_address(cls, url: str) -> str:
        if not url.strip().lower().startswith(("http://", "https://")):
            raise ValueError("must start with http:// or https://")
        if not urlsplit(url.strip()).hostname:
            raise ValueError("must have a host name")
        return url.strip().rstrip("/")

    @field_validator("public_url")
    @classmethod
    def _is_server_address(cls, url: str) -> str:
        return url and cls._is_web_address(url).removesuffix("/dashboard")

    @property
    def label_studio_link(self) -> str:
        """For browsers. Label Studio itself ignores a LABEL_STUDIO_HOST that is not a URL."""
        is_url = self.label_studio_host.startswith(("http://", "https://"))
        return self.label_studio_host.rstrip("/") if is_url else self.label_studio_url

    @property
    def dashboard_url(self) -> str:
        return f"{self.public_url or self.backend_url}/dashboard"

    @property
    def model_choices(self) -> dict[str, str]:
        """What stored detections and features depend on, so that processes which differ undo each other's work."""
        return {_variable(key): str(getattr(self, key)) for key in ("weights", "pixels", "concept_model")}

    @field_validator("allowed_hosts", mode="before")
    @classmethod
    def _split(cls, hosts: object) -> object:
        return re.findall(r"[^\s,;]+", hosts.lower()) if isinstance(hosts, str) else hosts

    @field_validator("precision", mode="before")
    @classmethod
    def _in_any_case(cls, choice: object) -> object:
        return choice.strip().lower() if isinstance(choice, str) else choice

    @field_validator("data_dir")
    @classmethod
    def _from_home(cls, folder: Path) -> Path:
        """No shell expands a ~ in `.env`."""
        return Path(os.path.expanduser(folder))  # noqa: PTH111  Path's own raises for an unknown user.

    @classmethod
    def variables(cls) -> list[str]:
        return [_variable(str(field.validation_alias or name)) for name, field in cls.model_fields.items()]

    @classmethod
    def load(cls, backend_url: str | None = None) -> Self:
        """backend_url: from --url, which is checked as the setting is."""
        variables = cls.variables()
        env_file = None if os.environ.get(_IGNORE_ENV_FILE) else ENV_FILE
        lines = check_env_file(variables) if env_file else {}
        for name in os.environ:
            if mistake := misspelling(name.upper(), variables):
                raise InputError(mistake)
        try:
            return cls(_env_file=env_file, backend_url=backend_url) if backend_url else cls(_env_file=env_file)
        except ValidationError as error:
            # Pydantic's own message quotes the input, which may be a secret.
            key, message = str(error.errors()[0]["loc"][0]), error.errors()[0]["msg"]
            name = _variable(key)
            is_overridden = os.environ.get(name) or (key == "backend_url" and backend_url)
            place = f"{ENV_FILE}, line {lines[name]}: " if name in lines and not is_overridden else ""
            raise InputError(f"{place}{name}: {message}") from None

    def export_to_environment(self) -> None:
        """Make `load` return these settings in this process and its children, whatever is saved in `.env` later."""
        for name, variable in zip(type(self).model_fields, self.variables(), strict=True):
            if name in self.model_fields_set:
                os.environ[variable] = _format_value(getattr(self, name))
        os.environ[_IGNORE_ENV_FILE] = "1"


def _format_value(value: object) -> str:
    if isinstance(value, SecretStr):
        return value.get_secret_value()
    return ",".join(value) if isinstance(value, frozenset | tuple) else str(value)


def _variable(key: str) -> str:
    return key if key.isupper() else f"FEWFRAMES_{key.upper()}"
