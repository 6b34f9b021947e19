"""A run's folder in S3."""

from urllib.parse import urlsplit

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from pyarrow import fs

from raysim.errors import RaysimError
from raysim.store.folder import Folder

# With either library's back-off, this many attempts outlast an outage of about a minute.
ATTEMPTS = 12


class Bucket(Folder):
    """pyarrow reads. boto3 writes, for pyarrow has no conditional put, and finds the settings."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        if "@" in parts.netloc or parts.query or not parts.netloc:
            raise RaysimError(
                "Write the location as s3://BUCKET/PATH. Keys and the endpoint come from the "
                "standard AWS settings, such as AWS_ACCESS_KEY_ID and AWS_ENDPOINT_URL."
            )
        try:
            config = Config(retries={"mode": "standard", "total_max_attempts": ATTEMPTS})
            self._client = boto3.Session().client("s3", config=config)
        except (BotoCoreError, ValueError) as error:
            raise RaysimError(f"The AWS settings can't be used: {error}") from None
        endpoint = self._client.meta.endpoint_url
        filesystem = fs.S3FileSystem(
            region=self._client.meta.region_name,
            endpoint_override=None if endpoint.endswith(".amazonaws.com") else endpoint,
            retry_strategy=fs.AwsDefaultS3RetryStrategy(max_attempts=ATTEMPTS - 1),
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
        try:
            self._client.put_object(Bucket=bucket, Key=key, Body=content, **condition)
        except ClientError as error:
            code = error.response["Error"]["Code"]
            if code in ("PreconditionFailed", "ConditionalRequestConflict"):
                return False
            raise OSError(f"S3 answered {code}") from error
        except BotoCoreError as error:
            raise OSError(str(error)) from error
        return True
