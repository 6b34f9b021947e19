from raysim.report import vega


def test_the_library_is_bundled_once_unless_its_file_is_damaged(tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr(vega, "user_cache_path", lambda _: tmp_path / "cache")
    monkeypatch.setattr(vega, "vl_convert", lambda name: calls.append(name) or b"draw()")
    assert (vega._bundle(), vega._bundle(), len(calls)) == ("draw()", "draw()", 1)
    [file] = (tmp_path / "cache").iterdir()
    file.write_bytes(file.read_bytes()[:-1])
    assert (vega._bundle(), vega._bundle(), len(calls)) == ("draw()", "draw()", 2)
