import json
import shutil
import socket

import pytest

import uncertainty_core as uc
from tests.helpers import SAMPLES, digit_on_paper, encode

SEVEN = SAMPLES / "digit-7.png"


def test_json_has_one_object_per_image_with_the_columns_of_score(run, mnist):
    files = [SEVEN, SAMPLES / "sneaker.png"]
    code, out, _ = run("explain", *files, "--model", "mnist", "--json")
    assert code == 0
    rows = uc.score(mnist, files).to_dict("records")
    for path, line, row in zip(files, out.splitlines(), rows, strict=True):
        assert json.loads(line) == pytest.approx({"image": str(path)} | row, abs=1e-3)


def test_a_digit_on_paper_is_fitted_by_default(run, seven, tmp_path):
    (tmp_path / "photo.jpg").write_bytes(encode(digit_on_paper(seven.pixels), "JPEG"))
    _, out, err = run("explain", tmp_path / "photo.jpg", "--model", "mnist")
    assert "confident that this is “7”" in out
    assert "Inverted" in err


def test_images_of_the_same_name_do_not_overwrite_each_other(run, tmp_path):
    twin = shutil.copy(SAMPLES / "digit-4.png", tmp_path / SEVEN.name)
    run(
        "explain", SEVEN, twin, "--model", "mnist", "--method", "gradcam", "--out", tmp_path / "out"
    )
    manifests = [json.loads(path.read_bytes()) for path in (tmp_path / "out").glob("*.json")]
    assert sorted(manifest["result"]["label"] for manifest in manifests) == ["4", "7"]
    assert len(list((tmp_path / "out").glob("digit-7-*"))) == 6


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "is empty"), (SEVEN.read_bytes()[:90], "cut short"), (b"Dear Sir", "not a picture")],
    ids=["empty", "truncated", "not an image"],
)
def test_a_bad_file_gets_one_line_and_exit_code_2_while_the_others_are_explained(
    run, tmp_path, content, cause
):
    (tmp_path / "bad.png").write_bytes(content)
    code, out, err = run("explain", tmp_path / "bad.png", SEVEN, "--model", "mnist")
    assert (code, len(out.splitlines()), len(err.splitlines())) == (2, 1, 1)
    assert err.startswith("Error: bad.png")
    assert cause in err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["explain", SEVEN], "--model"),
        (["explain", SEVEN, "--model", "nothing"], "mnist"),
        (["explain", SEVEN, "--model", "mnist", "--method", "lime"], "fullgrad"),
        (["explain", SEVEN, "--model", "mnist", "--out", SEVEN / "below-a-file"], "Cannot write"),
        (
            ["explain", SEVEN, "--model", "mnist", "--model-factory", "no.such:thing"],
            "Cannot import",
        ),
        (["--data", "no-such-folder"], "does not exist"),
        (["--models", "no-such-folder"], "not a folder"),
        (["dance"], "dance"),
    ],
)
def test_bad_arguments_get_one_line_and_exit_code_2(run, arguments, cause):
    code, out, err = run(*arguments)
    assert (code, out, len(err.splitlines())) == (2, "", 1)
    assert cause in err


def test_a_port_in_use_is_named(run):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        code, _, err = run("--port", taken.getsockname()[1])
    assert code == 2
    assert "already in use" in err
