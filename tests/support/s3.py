"""A real S3-compatible server, moto's, in an environment of its own."""

import subprocess
from contextlib import contextmanager

from fewframes_studio.demo.processes import HOST, free_port, running
from tests.support.environments import install_s3

LOGIN = {"aws_access_key_id": "testing", "aws_secret_access_key": "testing", "region_name": "us-east-1"}
"""Given in full, so that boto looks for none."""
_ENVIRONMENT = {"AWS_EC2_METADATA_DISABLED": "true"}
_FILL = f"""
import boto3, pathlib, sys
endpoint, folder = sys.argv[1], pathlib.Path(sys.argv[2])
s3 = boto3.client("s3", endpoint_url=endpoint, **{LOGIN})
s3.create_bucket(Bucket=folder.name)
for path in folder.rglob("*.*"):
    s3.put_object(Bucket=folder.name, Key=path.relative_to(folder).as_posix(), Body=path.read_bytes())
"""


@contextmanager
def run_s3(bucket):
    """With a bucket that has the name and the files of a folder. Yields the port."""
    python, port = install_s3(), free_port()
    with running(
        [python, "-m", "moto.server", "-H", HOST, "-p", str(port)], bucket.parent / "s3.log", _ENVIRONMENT, port
    ):
        subprocess.run([python, "-c", _FILL, f"http://{HOST}:{port}", bucket], env=_ENVIRONMENT, check=True)
        yield port
