# Gives the worker an NVIDIA GPU: docker compose -f compose.yaml -f compose.gpu.yaml up -d --build
services:
  worker:
    build:
      args:
        VARIANT: cuda
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}
