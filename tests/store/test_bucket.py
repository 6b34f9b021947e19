import io
import random
import traceback

import pytest
from botocore.awsrequest import AWSResponse
from botocore.httpsession import URLLib3Session
from urllib3 import HTTPResponse

from raysim import RaysimError
from raysim.store.location import open_folder
from raysim.store.writing import ChunkWriter


def test_only_the_first_writer_creates_a_file(s3, tmp_path):
    for location in (f"{s3.url}/race", tmp_path):
        folder = open_folder(location)
        assert folder.create("plans/1.json", b"first")
        assert not folder.create("plans/1.json", b"second")
        assert folder.read("plans/1.json") == b"first"


@pytest.mark.slow
def test_a_run_in_s3_is_extended_to_the_rows_of_one_on_disk(s3, toy, run_inline, rows_of, tmp_path):
    options = {"set": {"n": 10}, "methods": ["fussy"]}
    run_inline(toy, out=f"{s3.url}/my run/", reps=3, **options)
    run = run_inline(toy, out=f"{s3.url}/my run", **options)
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


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("AWS_ENDPOINT_URL", "http://id:hunter2@127.0.0.1:{port}"),
        ("AWS_ENDPOINT_URL", "id:hunter2@127.0.0.1:{port}"),
        ("AWS_SESSION_TOKEN", "hunter2\n"),
    ],
)
def test_mistaken_settings_are_not_repeated(s3, monkeypatch, name, value):
    monkeypatch.setenv(name, value.format(port=s3.port))
    monkeypatch.setattr("raysim.store.bucket.PATIENCE_SECONDS", 0)
    with pytest.raises(RaysimError) as refusal:
        open_folder(f"{s3.url}/run").write("file", b"")
    assert "hunter2" not in "".join(traceback.format_exception(refusal.value))


@pytest.mark.slow
def test_a_lasting_outage_stops_the_run_and_it_resumes(
    s3, toy, run_inline, rows_of, tmp_path, monkeypatch
):
    monkeypatch.setattr("raysim.store.bucket.PATIENCE_SECONDS", 0)
    options = {"out": f"{s3.url}/outage", "set": {"n": 10}, "methods": ["mean"]}
    write = ChunkWriter.write

    def write_in_an_outage(*arguments, **options):
        with s3.away():
            write(*arguments, **options)

    run_inline(toy, reps=3, **options)
    with monkeypatch.context() as patch:
        patch.setattr(ChunkWriter, "write", write_in_an_outage)
        with pytest.raises(RaysimError, match=r"(?s)Can't .* s3://results/outage.*work is kept"):
            run_inline(toy, **options)
    expected = run_inline(toy, **options | {"out": tmp_path / "run"})
    assert rows_of(run_inline(toy, **options)) == rows_of(expected)


def intercept(monkeypatch, respond):
    """Has `respond` see each request to the server. It may change it, or answer in its place."""
    send = URLLib3Session.send
    monkeypatch.setattr(
        URLLib3Session, "send", lambda s, request: respond(request) or send(s, request)
    )


def error(request, status, code):
    body = HTTPResponse(
        io.BytesIO(f"<Error><Code>{code}</Code></Error>".encode()), preload_content=False
    )
    return AWSResponse(request.url, status, {}, body)


@pytest.mark.slow
def test_every_kind_of_request_outlasts_a_503_and_has_the_region(s3, toy, run_inline, monkeypatch):
    refused, regions = set(), set()

    def busy_at_first(request):
        regions.add(str(request.headers["Authorization"]).split("/")[2])
        kind = request.method, "list-type" in request.url, "Range" in request.headers
        if kind not in refused:
            refused.add(kind)
            return error(request, 503, "SlowDown")
        return None

    monkeypatch.setenv("AWS_REGION", "eu-north-1")
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    intercept(monkeypatch, busy_at_first)
    run = run_inline(toy, out=f"{s3.url}/busy", reps=1, methods=["mean"], set={"n": 10})
    assert len(run.sql("FROM estimates")) == 2
    assert len(refused) == 5
    assert regions == {"eu-north-1"}


@pytest.mark.parametrize("habit", ["ignores", "rejects"])
def test_a_server_without_conditional_writes_is_refused(s3, toy, run_inline, monkeypatch, habit):
    def unconditional(request):
        if request.headers.pop("If-None-Match", None) and habit == "rejects":
            return error(request, 501, "NotImplemented")
        return None

    intercept(monkeypatch, unconditional)
    with pytest.raises(RaysimError, match="does not honour conditional writes"):
        run_inline(toy, out=f"{s3.url}/{habit}")
    assert set(open_folder(f"{s3.url}/{habit}").names()) <= {"manifest.json"}


def test_part_of_a_large_object_is_read_as_from_disk(s3):
    folder, content = open_folder(f"{s3.url}/parts"), random.Random(1).randbytes(200_000)
    folder.write("large", content)
    folder.write("empty", b"")
    file = folder.open("large")
    for start, size in [(0, 10), (130_000, 20_000), (199_000, 5_000)]:
        file.seek(start)
        assert file.read(size) == content[start : start + size]
    assert folder.open("empty").read() == b""
