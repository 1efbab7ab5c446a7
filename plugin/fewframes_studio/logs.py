"""Logging for the server and the workers."""

import logging


def start_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logging.getLogger("fewframes_studio").setLevel(logging.INFO)
    # Its retry warnings repeat what the round reports once, and quote URLs that may be signed.
    logging.getLogger("urllib3").setLevel(logging.ERROR)
