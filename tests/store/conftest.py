import pytest

from tests.services import s3_server


@pytest.fixture(scope="module")
def s3():
    with s3_server() as server:
        yield server
