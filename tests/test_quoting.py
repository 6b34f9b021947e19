import pytest

from raysim.quoting import shell_word


@pytest.mark.parametrize(
    ("system", "text", "word"),
    [
        ("linux", "my runs/a", "'my runs/a'"),
        ("win32", r"C:\runs\n=10", r"C:\runs\n=10"),
        ("win32", "my runs\\", r'"my runs\\"'),
        ("win32", "a,b", '"a,b"'),
        ("win32", 'shape=" a"', '"shape="" a"""'),
        ("win32", "", '""'),
    ],
)
def test_a_word_is_quoted_for_the_systems_shell(system, text, word, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("sys.platform", system)
        found = shell_word(text)
    assert found == word
