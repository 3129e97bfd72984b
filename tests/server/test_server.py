import gc

import pytest

import uncertainty_core as uc
from tests.helpers import hook_count, write_shapes
from uncertainty_core.analysis.explanation import Options
from uncertainty_core.server import uploads
from uncertainty_core.server.cache import cache_of
from uncertainty_core.server.catalogue import Catalogue
from uncertainty_core.server.jobs import Server


def test_the_cache_keeps_the_most_recent_within_its_budget():
    cache, computed = cache_of(10, len), []
    for key in ["aaaa", "bbbb", "aaaa", "cccc", "aaaa", "bbbb", "x" * 11, "aaaa"]:
        assert cache(key, lambda key=key: computed.append(key) or key) == key
    assert computed == ["aaaa", "bbbb", "cccc", "bbbb", "x" * 11]


def test_a_repeated_request_is_recalled_and_a_changed_one_is_not(torn, seven):
    server = Server()
    mnist = server.catalogue.model("mnist")
    first = server.explain(mnist, torn, Options())
    assert server.explain(mnist, uc.read_image(torn.pixels), Options()) is first
    assert server.explain(mnist, seven, Options()).label == "7"
    assert server.explain(mnist, torn, Options(preset="paper")).latent != first.latent


@pytest.mark.parametrize("method", ["ig", "shap"])
def test_slow_methods_report_progress_and_can_be_cancelled(mnist, torn, method):
    server, reports, options = Server(), [], Options(method=method, steps=800, samples=800)

    def give_up(_stage, done):
        if done > 0.3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        server.explain(mnist, torn, options, progress=give_up)
    assert hook_count(mnist.network) == 0
    server.explain(mnist, torn, options, progress=lambda _, done: reports.append(done))
    assert reports == sorted(reports)
    assert len(set(reports)) >= 4


def test_a_replaced_bundle_never_serves_the_old_ones_results(bundle, mnist, seven):
    server = Server()
    server.catalogue.offer([bundle], [], None)
    old = server.catalogue.model(bundle.name)
    assert server.catalogue.model(bundle.name) is old
    assert server.explain(old, seven, Options()).label in ("bar", "box", "post")
    mnist.save(bundle)
    assert server.explain(server.catalogue.model(bundle.name), seven, Options()).label == "7"


def test_uploads_have_a_budget_per_visitor_and_one_in_all(monkeypatch):
    gc.collect()
    used = sum(each._size() for each in uploads.Uploads._everyone)
    monkeypatch.setattr(uploads, "BYTES_PER_VISITOR", 10)
    monkeypatch.setattr(uploads, "BYTES_IN_ALL", used + 15)
    first, second = uploads.Uploads(), uploads.Uploads()
    first.add(uploads.Upload("a", b"12345678"))
    with pytest.raises(uc.InputError, match="your uploads"):
        first.add(uploads.Upload("b", b"123"))
    with pytest.raises(uc.InputError, match="no room"):
        second.add(uploads.Upload("c", b"12345678"))
    del first
    gc.collect()
    assert second.add(uploads.Upload("c", b"12345678")) in second.files


def test_visitors_reach_only_what_was_offered_at_launch(bundle, tmp_path):
    offered, private = write_shapes(tmp_path / "offered", 1), write_shapes(tmp_path / "private", 1)
    (offered / "bar" / "link.png").symlink_to(private / "box" / "1.png")
    catalogue = Catalogue()
    with pytest.warns(UserWarning, match="link.png"):
        catalogue.offer([], [str(offered)], None)
    assert catalogue.datasets() == ["offered"]
    assert len(catalogue.dataset("offered")) == 3
    with pytest.raises(uc.InputError, match="Choose another"):
        catalogue.dataset(str(private))
    with pytest.raises(uc.InputError, match="Choose another"):
        catalogue.model(str(bundle))


def test_a_users_bundle_may_share_a_bundled_models_name(bundle):
    catalogue = Catalogue()
    catalogue.offer([bundle.rename(bundle.with_name("mnist")).parent], [], None)
    assert list(catalogue.models())[:2] == ["mnist-2", "mnist"]
    assert (catalogue.model("mnist-2").name, len(catalogue.model("mnist").classes)) == (
        "mnist-2",
        10,
    )
