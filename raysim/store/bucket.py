"""A run's folder in S3. One client does everything, so the AWS settings hold for all of it."""

import io
import os
import time
from collections.abc import Callable, Container
from typing import Any, TypeVar
from urllib.parse import urlsplit

import boto3
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, HTTPClientError, IncompleteReadError
from botocore.exceptions import ConnectionError as NoConnection

from raysim.errors import RaysimError
from raysim.store.folder import Folder

Answer = TypeVar("Answer")

PATIENCE_SECONDS = 60.0
TAIL_BYTES = 2**16
"""A Parquet reader starts with this much of a file's end, which is all of a small file."""

_BAD_ENDPOINT = (
    "Write the S3 endpoint (AWS_ENDPOINT_URL) as https://HOST or https://HOST:PORT. "
    "Keys go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
)
_ABSENT = ("NoSuchKey", "404")


class Bucket(Folder):
    readers = 16

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        if "@" in parts.netloc or parts.query or not parts.netloc:
            raise RaysimError(
                "Write the location as s3://BUCKET/PATH. Keys and the endpoint come from the "
                "standard AWS settings, such as AWS_ACCESS_KEY_ID and AWS_ENDPOINT_URL."
            )
        self._client = _client(connections=self.readers)
        self._bucket = parts.netloc
        root = url.removeprefix("s3://").rstrip("/")
        super().__init__(f"s3://{root}", root)

    def open(self, name: str) -> io.RawIOBase:
        def fetch(byte_range: str) -> tuple[bytes, int]:
            with self._explained("read", name):
                # An empty object has no range.
                found = _patiently(lambda: self._get(name, Range=byte_range), ["InvalidRange"])
            return found or (b"", 0)

        return _Object(fetch)

    def check_exclusive(self, name: str) -> None:
        """Put a file again as it is, on the condition that it is absent."""
        content = self.read(name)
        with self._explained("write", name):
            if self._put_if_absent(name, content):
                raise self._unconditional()

    def _entries(self, within: str, recursive: bool) -> list[str]:
        prefix = f"{self._key(within)}/".lstrip("/")
        options = {"Bucket": self._bucket, "Prefix": prefix} | (
            {} if recursive else {"Delimiter": "/"}
        )
        keys: list[str] = []
        while True:
            page: Any = _patiently(lambda: self._client.list_objects_v2(**options))
            # Some programs mark a folder with an empty object, whose key ends in a slash.
            keys += [item["Key"] for item in page.get("Contents", ()) if item["Key"][-1] != "/"]
            keys += [item["Prefix"].rstrip("/") for item in page.get("CommonPrefixes", ())]
            if not page.get("IsTruncated"):
                return [f"{within}/{key.removeprefix(prefix)}".lstrip("/") for key in keys]
            options["ContinuationToken"] = page["NextContinuationToken"]

    def _exists(self, name: str) -> bool:
        return bool(_patiently(lambda: self._client.head_object(**self._address(name)), _ABSENT))

    def _read(self, name: str) -> bytes:
        if found := _patiently(lambda: self._get(name), _ABSENT):
            return found[0]
        raise FileNotFoundError("there is no such file")

    def _write(self, name: str, content: bytes) -> None:
        _patiently(lambda: self._put(name, content))

    def _create(self, name: str, content: bytes) -> bool:
        # A put whose answer was lost is sent again, and then finds its own object.
        return self._put_if_absent(name, content) or self._read(name) == content

    def _put_if_absent(self, name: str, content: bytes) -> bool:
        is_new = _patiently(lambda: self._put(name, content, IfNoneMatch="*"), ["NotImplemented"])
        if is_new is None:
            raise self._unconditional()
        return is_new

    def _unconditional(self) -> RaysimError:
        return RaysimError(
            f"The server of {self.location} does not honour conditional writes (If-None-Match), "
            "without which workers could overwrite each other's records. Upgrade the server, or "
            "give --out a folder and copy the finished run."
        )

    def _delete(self, name: str) -> None:
        _patiently(lambda: self._client.delete_object(**self._address(name)))

    def _get(self, name: str, **options: str) -> tuple[bytes, int]:
        """Some of an object's bytes, and its whole size."""
        answer = self._client.get_object(**self._address(name), **options)
        content = answer["Body"].read()
        return content, int(answer.get("ContentRange", "").rpartition("/")[2] or len(content))

    def _put(self, name: str, content: bytes, **condition: str) -> bool:
        try:
            self._client.put_object(**self._address(name), Body=content, **condition)
        except ClientError as error:
            if error.response["Error"].get("Code") == "PreconditionFailed":
                return False
            raise
        return True

    def _key(self, name: str) -> str:
        return self.path(name).partition("/")[2]

    def _address(self, name: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._key(name)}


class _Object(io.RawIOBase):
    """An object of which only the parts that are read are fetched."""

    def __init__(self, fetch: Callable[[str], tuple[bytes, int]]) -> None:
        self._fetch = fetch
        self._tail, self._size = fetch(f"bytes=-{TAIL_BYTES}")
        self._place = 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._place = offset + (0, self._place, self._size)[whence]
        return self._place

    def read(self, size: int = -1) -> bytes:
        start = self._place
        self._place = self._size if size < 0 else min(start + size, self._size)
        if start >= self._place:
            return b""
        if start >= (head := self._size - len(self._tail)):
            return self._tail[start - head : self._place - head]
        return self._fetch(f"bytes={start}-{self._place - 1}")[0]


def _client(connections: int) -> Any:
    try:
        # Every other AWS library reads this variable, and boto3 does not.
        session = boto3.Session(region_name=os.environ.get("AWS_REGION") or None)
        config = Config(
            connect_timeout=10,
            read_timeout=30,
            max_pool_connections=connections,
            # Some servers reject the newer checksums, and each file carries its own.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
            # Without keys, a public bucket can still be read.
            signature_version=None if session.get_credentials() else UNSIGNED,
            retries={"mode": "standard"},
        )
        client = session.client("s3", config=config)
    except BotoCoreError as error:
        raise RaysimError(f"The AWS settings can't be used: {error}") from None
    except ValueError:
        raise RaysimError(_BAD_ENDPOINT) from None
    if "@" in client.meta.endpoint_url:
        raise RaysimError(_BAD_ENDPOINT)
    return client


def _patiently(request: Callable[[], Answer], expected: Container[str] = ()) -> Answer | None:
    """A request's answer, waiting out an outage. An `expected` error code gives None."""
    deadline, pause = time.monotonic() + PATIENCE_SECONDS, 0.25
    while True:
        try:
            return request()
        except ClientError as error:
            code = error.response["Error"].get("Code")
            if code in expected:
                return None
            cause = f"S3 answered {code}"
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            may_pass = status >= 500 or status in (409, 429) or code == "RequestTimeout"
        except BotoCoreError as error:
            # The error's text may quote a request's headers, and so a key.
            cause = f"the request to S3 failed with {type(error).__name__}"
            may_pass = isinstance(error, NoConnection | HTTPClientError | IncompleteReadError)
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                cause, may_pass = (
                    "the server's certificate is not trusted; see AWS_CA_BUNDLE",
                    False,
                )
        # boto3's own retries are counted and random, so they can end at any time.
        if not may_pass or time.monotonic() >= deadline:
            raise OSError(cause)
        time.sleep(pause)
        pause = min(2 * pause, 4)
