"""What a page shows follows what the visitor chose, and says so where it cannot."""

from streamlit.testing.v1 import AppTest

from tests.helpers import ROOT, SAMPLES
from tests.pages.driver import opened
from uncertainty_core.text import for_visitors


def switched(app, page):
    """Another page, with what the visitor has chosen so far."""
    other = AppTest.from_file(ROOT / "pages" / f"{page}.py", default_timeout=120)
    for key in ("work", "model", "method", "link_choices", "card_model", "card_follows"):
        if key in app.session_state:
            other.session_state[key] = app.session_state[key]
    assert not other.run().exception
    return other


def test_a_link_from_an_upload_tells_its_maker_and_its_recipient():
    app = opened("explore")
    app.file_uploader[0].upload("mine.png", (SAMPLES / "digit-7.png").read_bytes()).run()
    assert any("A link does not carry it" in each.value for each in app.caption)
    assert (app.session_state["link"]["image"], len(app.toast)) == ("own", 0)
    assert "A sample is shown" in opened("explore", image="own").toast[0].value


def test_a_method_that_cannot_work_is_disabled_with_the_reason():
    app = opened("explore", model="mnist")
    missing, offered = app.segmented_control[:2]
    assert (missing.disabled, missing.options) == (True, ["Local opinions"])
    assert "Local opinions" not in offered.options
    assert any("no opinion at each position" in each.value for each in app.markdown)


def test_pins_of_a_digit_and_a_photo_each_keep_their_method():
    app = opened("explore", model="mnist")
    for model in ("mnist", "cifar10"):
        app.selectbox(key="model").select(model).run()
        next(each for each in app.button if each.label == "Pin").click().run()
    figures = switched(app, "figures")
    assert not figures.error
    assert "under mnist, by FullGrad" in figures.text[0].value
    assert "under cifar10, by Local opinions" in figures.text[0].value
    assert not figures.segmented_control(key="across").set_value("Methods").run().error


def test_the_card_follows_the_model():
    card = switched(opened("explore", model="mnist"), "models")
    card.session_state["model"] = "svhn"
    assert card.run().header[0].value == "svhn"


def test_a_lessons_method_stays_in_the_lesson():
    app = opened("learn", lesson="trust")
    app.selectbox(key="lesson_method").select("shap").run()
    assert switched(app, "explore").session_state["method"] == "fullgrad"


def test_deletions_headline_is_about_the_method_that_is_drawn():
    app = opened("deletion", sample="ambiguous-1", method="gradcam", all="1")
    assert app.header[0].value.startswith("The belief map by Grad-CAM")


def test_a_saved_run_goes_to_its_own_model():
    app, saved = opened("robustness", model="mnist"), ROOT / "assets/evaluations/cifar10.json"
    app.file_uploader[0].upload("run.json", saved.read_bytes()).run()
    assert (app.session_state["model"], list(app.session_state["work"].reports)) == (
        "cifar10",
        ["cifar10"],
    )


def test_the_tables_uploader_states_its_own_limit():
    assert opened("regression").file_uploader[0].proto.max_upload_size_mb == 20


def test_visitors_get_the_cause_and_no_flag():
    assert (
        for_visitors("a --b.png is cut. Add --force. Or copy it.")
        == "a --b.png is cut. Or copy it."
    )
    assert (
        for_visitors("It is missing. Add --download.")
        == "It is missing. The manual says what to do."
    )
