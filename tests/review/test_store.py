import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

import uncertainty_core as uc
from tests.helpers import FIXTURES
from tests.scans import lopsided, nifti
from uncertainty_core.review.store import Labels, Review, Reviews

AWKWARD = "'); DROP TABLE reviews; -- <b>é\n$x$"


@pytest.fixture
def reviews(tmp_path):
    return Reviews(tmp_path / "new folder" / "reviews.sqlite")


def test_reviews_are_appended_as_typed_and_found_by_their_pixels(reviews, case):
    assert reviews.find() == []
    first = Review.of(case, AWKWARD, "agree", AWKWARD)
    second, other = replace(first, decision="unsure"), replace(first, case_digest="other")
    for review in (first, second, other):
        reviews.append(review)
    assert Reviews(reviews.path).find(case.volume.digest) == [second, first]
    assert len(reviews.find()) == 3


@pytest.mark.parametrize("statement", ["UPDATE reviews SET note = ''", "DELETE FROM reviews"])
def test_the_database_itself_refuses_to_change_a_review(reviews, case, statement):
    reviews.append(Review.of(case, "A", "agree", ""))
    with closing(sqlite3.connect(reviews.path)) as database, pytest.raises(sqlite3.IntegrityError):
        database.execute(statement)


@pytest.mark.parametrize(("name", "decision"), [(" ", "agree"), ("A", None)])
def test_a_review_needs_a_name_and_a_decision(case, name, decision):
    with pytest.raises(uc.InputError, match="The review has no"):
        Review.of(case, name, decision, "")


def test_reviewers_who_save_at_once_lose_nothing(reviews, case):
    notes = [str(number) for number in range(40)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda note: reviews.append(Review.of(case, "A", "agree", note)), notes))
    assert sorted(review.note for review in reviews.find()) == sorted(notes)


def test_a_kill_in_the_middle_of_a_write_loses_only_that_write(reviews, case):
    reviews.append(saved := Review.of(case, "A", "agree", "kept"))
    size = reviews.path.stat().st_size
    # With so small a cache, the unfinished row spills into the file before the kill.
    writer = """if True:
        import os, sqlite3, sys
        database = sqlite3.connect(sys.argv[1])
        database.execute("PRAGMA cache_size = 1")
        row = [2, *"abcdefg", "agree", "x" * 10**6]
        database.execute("INSERT INTO reviews VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
        os.kill(os.getpid(), 9)
    """
    subprocess.run([sys.executable, "-c", writer, reviews.path], check=False)
    assert reviews.path.stat().st_size > size
    assert reviews.find() == [saved]
    reviews.append(saved)
    assert len(reviews.find()) == 2


def test_a_newer_or_damaged_database_is_refused_and_left_as_it_is(reviews, case):
    reviews.append(review := Review.of(case, "A", "agree", ""))
    with closing(sqlite3.connect(reviews.path)) as database:
        database.execute("PRAGMA user_version = 2")
    for content, message in ((reviews.path.read_bytes(), "Upgrade"), (b"?" * 999, "Cannot use")):
        reviews.path.write_bytes(content)
        with pytest.raises(uc.InputError, match=message):
            reviews.append(review)
        assert reviews.path.read_bytes() == content


def test_version_1_reviews_still_open_and_still_belong_to_their_scan_and_model(tmp_path):
    reviews = Reviews(shutil.copy(FIXTURES / "reviews-v1.sqlite", tmp_path / "reviews.sqlite"))
    (review,) = reviews.find(uc.read_volume(nifti(lopsided())).digest)
    assert (review.reviewer, review.decision, review.note) == (
        "Reviewer 1",
        "unsure",
        "Flou, à revoir.",
    )
    assert review.model_digest == uc.load_model(FIXTURES / "bundle-v1").digest


def test_a_new_label_leaves_no_trace_of_the_old(tmp_path):
    labels = Labels(tmp_path / "labels.sqlite")
    labels.set("one", "Plantedsurname, typed by mistake")
    labels.set("two", AWKWARD)
    labels.set("one", "")
    assert Labels(labels.path).all() == {"one": "", "two": AWKWARD}
    assert b"Planted" not in labels.path.read_bytes()


def test_version_1_labels_still_open_beside_their_reviews(tmp_path, monkeypatch):
    shutil.copy(FIXTURES / "labels-v1.sqlite", tmp_path / "site-labels.sqlite")
    monkeypatch.setenv("DOUBTMAP_REVIEWS", str(tmp_path / "site.sqlite"))
    assert Labels().all() == {uc.read_volume(nifti(lopsided())).digest: "Étude 12"}


def test_another_programs_database_is_left_alone(case, tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "patients.sqlite")) as database:
        database.execute("CREATE TABLE patients (name)")
    before = path.read_bytes()
    with pytest.raises(uc.InputError, match="another program's"):
        Reviews(path).append(Review.of(case, "A", "agree", ""))
    assert path.read_bytes() == before


def test_only_the_path_is_passed_by_position_as_python_3_15_demands(reviews, case, monkeypatch):
    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda path, **named: connect(path, **named))
    reviews.append(Review.of(case, "A", "agree", ""))
    assert len(reviews.find()) == 1
