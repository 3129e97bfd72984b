"""``doubtmap models``."""

from uncertainty_core.cli import options
from uncertainty_core.errors import InputError


def models(folders: options.ModelFolders = None) -> None:
    """List the bundled models, and your own."""
    from uncertainty_core import hub
    from uncertainty_core.bundles.folder import installed
    from uncertainty_core.tasks.registry import describe

    found = installed(options.offered(folders))
    for name, folder in found.items():
        try:
            spec = describe(folder)
        except InputError as error:
            facts = [f"Cannot be used. {error}"]
        else:
            fetched = spec.hub and not hub.is_cached(spec.hub) and spec.hub.repository
            facts = [
                spec.about.summary or f"Made from {spec.about.data}.",
                spec.gist(),
                f"Downloads {fetched} on first use." if fetched else "",
                spec.about.notice,
            ]
        print(f"{name:<{max(map(len, found))}}  {' '.join(filter(None, facts))}")
