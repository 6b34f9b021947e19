import logging

import boto3
import pytest
from moto.server import ThreadedMotoServer

from raysim import RaysimError
from raysim.store.location import open_folder


@pytest.fixture(scope="module")
def s3():
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", "http://{}:{}".format(*server.get_host_and_port()))
        boto3.Session().client("s3").create_bucket(Bucket="results")
        yield "s3://results"
    server.stop()


def test_only_the_first_writer_creates_a_file(s3, tmp_path):
    for location in (f"{s3}/race", tmp_path):
        folder = open_folder(location)
        assert folder.create("plans/1.json", b"first")
        assert not folder.create("plans/1.json", b"second")
        assert folder.read("plans/1.json") == b"first"


def test_a_run_in_s3_is_extended_to_the_rows_of_one_on_disk(s3, toy, run_inline, rows_of, tmp_path):
    options = {"set": {"n": 10}, "methods": ["fussy"]}
    run_inline(toy, out=f"{s3}/my run/", reps=3, **options)
    run = run_inline(toy, out=f"{s3}/my run", **options)
    assert rows_of(run) == rows_of(run_inline(toy, out=tmp_path / "run", **options))
    assert run.status()["remaining"].sum() == 0
    folder = run.store.folder
    assert not any(b"test-secret-key" in folder.read(name) for name in folder.names())


def test_a_missing_bucket_is_named(s3, toy, run_inline):
    with pytest.raises(RaysimError, match=r"s3://nowhere/run.*NoSuchBucket"):
        run_inline(toy, out="s3://nowhere/run")


def test_keys_in_the_url_are_refused_and_not_repeated(s3):
    with pytest.raises(RaysimError, match="standard AWS settings") as refusal:
        open_folder("s3://id:hunter2@results/run")
    assert "hunter2" not in str(refusal.value)
