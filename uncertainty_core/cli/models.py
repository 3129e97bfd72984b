"""``doubtmap models``."""

from uncertainty_core.cli import options
from uncertainty_core.errors import InputError


def models(folders: options.ModelFolders = None) -> None:
    """List the bundled models, and your own."""
    from uncertainty_core.bundles.folder import installed, read_description
    from uncertainty_core.networks.hub import is_cached

    found = installed(options.offered(folders))
    for name, folder in found.items():
        try:
            spec = read_description(folder)
        except InputError as error:
            facts = [f"Cannot be used. {error}"]
        else:
            hub = spec.hub
            facts = [
                spec.about.summary or f"Made from {spec.about.data}.",
                spec.gist(),
                f"Downloads {hub.repository} on first use." if hub and not is_cached(hub) else "",
                spec.about.notice,
            ]
        print(f"{name:<{max(map(len, found))}}  {' '.join(filter(None, facts))}")
