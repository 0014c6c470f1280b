"""An image is asked each question once, and a damaged answer is never used."""

from types import SimpleNamespace

import pytest

from pqtls.testbed.engine.cache import ask_once, forget_answers


@pytest.fixture
def container(tmp_path, monkeypatch):
    """It answers with the number of questions that it has had."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    numbers = iter(range(1, 100))
    return SimpleNamespace(run=lambda *_, timeout_s: b"answer\n%d\n" % next(numbers))


def test_an_answer_is_kept_for_its_image_and_its_question_alone(container):
    questions = [
        ("a", "ls"),
        ("a", "ls"),
        ("b", "ls"),
        ("a", "ls", "-l"),
        (None, "ls"),
        (None, "ls"),
    ]
    answers = [int(ask_once(container, *each).split()[1]) for each in questions]
    assert answers == [1, 1, 2, 3, 4, 5]
    forget_answers()
    assert ask_once(container, "a", "ls") == b"answer\n6\n"


@pytest.mark.parametrize("length", [0, 10, 65, -2])
def test_an_answer_that_was_cut_off_is_asked_again(container, tmp_path, length):
    ask_once(container, "a", "ls")
    (kept,) = tmp_path.glob("pqtls/answers/*")
    kept.write_bytes(kept.read_bytes()[:length])
    assert [ask_once(container, "a", "ls") for _ in range(2)] == [b"answer\n2\n"] * 2


def test_a_cache_that_cannot_be_written_only_costs_time(container, tmp_path):
    (tmp_path / "pqtls").mkdir()
    (tmp_path / "pqtls/answers").touch()
    assert [ask_once(container, "a", "ls") for _ in range(2)] == [b"answer\n1\n", b"answer\n2\n"]
