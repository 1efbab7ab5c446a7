# From the repository's root: docker build -f docker/Dockerfile [--build-arg VARIANT=cuda] .
# torch's CUDA build brings its own libraries, so both variants share one base, and the host needs only the driver.
ARG VARIANT=cpu

FROM python:3.15-slim AS cuda
FROM python:3.15-slim AS cpu
ENV UV_TORCH_BACKEND=cpu

FROM ${VARIANT} AS build
ENV VIRTUAL_ENV=/opt/fewframes UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1
RUN pip install --no-cache-dir "uv>=0.14" && uv venv /opt/fewframes
WORKDIR /source
# The libraries first, so that a change to the code does not install them again.
ARG TORCH="torch==2.16.0 torchvision==0.29.2"
COPY pyproject.toml ./
RUN uv pip install --requirements pyproject.toml --extra postgres $TORCH
COPY README.md LICENSE ./
COPY backend backend
COPY plugin plugin
RUN uv pip install --no-deps .

FROM python:3.15-slim
RUN useradd --uid 10001 --create-home fewframes && install --directory --owner fewframes --mode 700 /data
COPY --from=build /opt/fewframes /opt/fewframes
ENV PATH=/opt/fewframes/bin:$PATH
ENV FEWFRAMES_DATA_DIR=/data HF_HOME=/data/huggingface PYTHONUNBUFFERED=1
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 9090
CMD ["fewframes", "serve", "--host", "0.0.0.0", "--port", "9090"]
