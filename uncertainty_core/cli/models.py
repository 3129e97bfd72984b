"""``doubtmap models``."""

from uncertainty_core.cli import options
from uncertainty_core.errors import InputError


def models(folders: options.ModelFolders = None) -> None:
    """List the bundled models, and your own."""
    from uncertainty_core.bundles.folder import installed, read_spec
    from uncertainty_core.networks.hub import is_cached

    found = installed(options.existing(folders))
    for name, folder in found.items():
        try:
            spec = read_spec(folder)
        except InputError as error:
            facts = [f"Cannot be used. {error}"]
        else:
            hub = spec.architecture.hub
            facts = [
                spec.about.summary or f"Made from {spec.about.data}.",
                "{} classes, {} x {} pixels.".format(len(spec.classes), *spec.preprocessing.size),
                f"Downloads {hub.repository} on first use."
                if hub and not is_cached(hub.repository)
                else "",
                "Needs --model-factory." if spec.architecture.source == "factory" else "",
                spec.about.notice,
            ]
        print(f"{name:<{max(map(len, found))}}  {' '.join(filter(None, facts))}")
