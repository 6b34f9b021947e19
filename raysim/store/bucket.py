"""A run's folder in S3."""

import time
from urllib.parse import urlsplit

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, HTTPClientError
from botocore.exceptions import ConnectionError as NoConnection
from pyarrow import fs

from raysim.errors import RaysimError
from raysim.store.folder import Folder

PATIENCE_SECONDS = 60.0
READ_ATTEMPTS = 11
"""pyarrow's waits double from 25 ms, so these last about as long."""

_BAD_ENDPOINT = (
    "Write the S3 endpoint (AWS_ENDPOINT_URL) as https://HOST or https://HOST:PORT. "
    "Keys go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
)


class Bucket(Folder):
    """pyarrow reads. boto3 writes, for pyarrow has no conditional put, and finds the settings."""

    readers = 16

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        if "@" in parts.netloc or parts.query or not parts.netloc:
            raise RaysimError(
                "Write the location as s3://BUCKET/PATH. Keys and the endpoint come from the "
                "standard AWS settings, such as AWS_ACCESS_KEY_ID and AWS_ENDPOINT_URL."
            )
        try:
            config = Config(retries={"mode": "standard"}, connect_timeout=10, read_timeout=30)
            self._client = boto3.Session().client("s3", config=config)
        except BotoCoreError as error:
            raise RaysimError(f"The AWS settings can't be used: {error}") from None
        except ValueError:
            raise RaysimError(_BAD_ENDPOINT) from None
        endpoint = self._client.meta.endpoint_url
        if "@" in endpoint:
            raise RaysimError(_BAD_ENDPOINT)
        filesystem = fs.S3FileSystem(
            region=self._client.meta.region_name,
            endpoint_override=None if endpoint.endswith(".amazonaws.com") else endpoint,
            retry_strategy=fs.AwsDefaultS3RetryStrategy(max_attempts=READ_ATTEMPTS),
        )
        root = url.removeprefix("s3://").rstrip("/")
        super().__init__(f"s3://{root}", root, filesystem)

    def _write(self, name: str, content: bytes) -> None:
        self._put(name, content)

    def _create(self, name: str, content: bytes) -> bool:
        # A put whose answer was lost is sent again, and then finds its own object.
        return self._put(name, content, IfNoneMatch="*") or self.read(name) == content

    def _put(self, name: str, content: bytes, **condition: str) -> bool:
        bucket, _, key = self.path(name).partition("/")
        deadline, pause = time.monotonic() + PATIENCE_SECONDS, 0.25
        while True:
            try:
                self._client.put_object(Bucket=bucket, Key=key, Body=content, **condition)
                return True
            except ClientError as error:
                code = error.response["Error"]["Code"]
                if code == "PreconditionFailed":
                    return False
                cause = f"S3 answered {code}"
                status = error.response["ResponseMetadata"]["HTTPStatusCode"]
                may_pass = status >= 500 or status in (409, 429) or code == "RequestTimeout"
            except BotoCoreError as error:
                # The error's text may quote a request's headers, and so a key.
                cause = f"the request to S3 failed with {type(error).__name__}"
                may_pass = isinstance(error, NoConnection | HTTPClientError)
            # boto3's own retries are counted and random, so they can end at any time.
            if not may_pass or time.monotonic() >= deadline:
                raise OSError(cause)
            time.sleep(pause)
            pause = min(2 * pause, 4)
