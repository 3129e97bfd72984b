"""What a result says, in plain words."""

import math
from collections.abc import Sequence

from uncertainty_core.analysis.explanation import Findings
from uncertainty_core.figures.content.panels import shorten
from uncertainty_core.maps.naming import (
    CONFIDENT,
    LEAST_KEPT,
    MOST_NAMED,
    VACUOUS,
    is_plain,
    labels_seen,
    rivals,
)
from uncertainty_core.preprocessing.fitting import WHOLE_HEAD


def method_title(result: Findings) -> str:
    return result.origin.options.method_title


def by_method(result: Findings) -> str:
    """As in "by FullGrad"."""
    title = method_title(result)
    return f"by {title.lower() if result.ingredients.is_local else title}"


def answer(result: Findings, most: int = 18) -> str:
    """The class, for where there is no room for the verdict. A mere guess is marked as one."""
    name = f"“{shorten(result.label, most)}”"
    if result.ingredients.is_segmented:
        return name if result.ingredients.naming.plain else f"unsure, {name}?"
    if result.latent.unfamiliar:
        return f"unfamiliar, {name}?"
    if not result.ingredients.has_rivals:
        sure, likely = labels_seen(result.opinion, result.latent)
        return name if sure else f"unsure, {name}?" if likely else "no label"
    return name if is_plain(result.opinion, result.latent) else f"unsure, {name}?"


def unfamiliar_note(is_unfamiliar: bool | None) -> list[str]:
    """A sentence or none, for a figure that names a class and has no verdict."""
    return ["The image is unfamiliar, so its class is only a guess."] if is_unfamiliar else []


def weighing(result: Findings) -> str:
    """Whether the maps are weighted by the opinion before CLEAR, or after it."""
    when = "after" if result.origin.options.adjusted_maps else "before"
    if result.ingredients.is_local and result.ingredients.is_segmented:
        return f"The maps are {when} CLEAR at each position."
    return f"The maps are weighed by the opinion {when} CLEAR."


def verdict(result: Findings) -> str:
    """A sentence or two. Unfamiliarity comes first, because it undermines all the rest."""
    if WHOLE_HEAD in result.warnings:
        return "This is a whole head, which is unlike the data this model was calibrated on."
    given, belief = result.ingredients, result.opinion.belief
    if given.is_segmented:
        return _about_regions(result)
    if not given.has_rivals:
        return _about_labels(result)
    best, torn = f"“{result.label}”", list(map(given.quoted, rivals(result.opinion)))
    between = f"between {_listed(torn)}" if torn else ""
    if result.latent.unfamiliar:
        rest = (
            f"and the evidence is split {between}"
            if between
            else f"so its best guess, {best}, should not be trusted"
        )
        return f"This image is unlike the data this model was calibrated on, {rest}."
    if given.naming.plain[1:]:
        seen = _listed([given.quoted(each.index) for each in given.naming.plain])
        return f"The model sees {seen}, each in its own place."
    if between:
        each = "each" if torn[2:] else "both"
        return f"The model is torn {between}: it finds evidence for {each}."
    if result.opinion.vacuity > VACUOUS:
        return f"The model finds little evidence for any class; its best guess is {best}."
    if own := result.origin.verdicts.get(given.focus.predicted):
        return own
    if belief.max() < 0.2:
        return f"No class stands out; the model's best guess is {best}."
    if belief.max() < CONFIDENT:
        return f"The model leans towards {best}, but its evidence is limited."
    if result.latent.scale < LEAST_KEPT:
        return f"The model has strong evidence for {best}, but the image has unusual features."
    return f"The model is confident that this is {best}."


def _about_labels(result: Findings) -> str:
    seen = labels_seen(result.opinion, result.latent)
    named = (
        [*map(result.ingredients.quoted, x[:MOST_NAMED]), *["more"] * (len(x) > MOST_NAMED)]
        for x in seen
    )
    sure, likely = (_listed(each) if each else "" for each in named)
    if result.latent.unfamiliar:
        guess = f", so its guess, {likely}, should not be trusted" if likely else ""
        return f"This image is unlike the data this model was calibrated on{guess}."
    if likely:
        subject = f"The model sees {sure}. It" if sure else "The model"
        return f"{subject} is unsure about {likely}."
    return f"The model sees {sure or 'none of its labels'}."


def _about_regions(result: Findings) -> str:
    """What a segmentation model surely sees, objects first; and one clause of doubt."""
    given = result.ingredients
    naming, ground = given.naming, given.local.ground
    plain = sorted((each.index for each in naming.plain), key=lambda k: k not in given.local.things)
    seen = _listed(list(map(given.quoted, plain)))
    guesses = " or ".join(given.quoted(each.index) for each in naming.hedged)
    if naming.main_is_unknown:
        beside = f" Beside it, it sees {seen}." if seen else ""
        return f"The model does not know the main thing in this image.{beside}"
    if seen:
        first = f"The model sees {seen}"
    elif ground is None or guesses or naming.has_unknown:
        first = "The model is sure of nothing here"
    else:
        first = f"The model sees no {given.quoted(1 - ground)}"
    is_strange = result.latent.unfamiliar
    joint = "but" if seen else "and"
    first += f", {joint} the image is unlike those it was calibrated on." if is_strange else "."
    if naming.has_unknown:
        return f"{first} It does not know the part marked unknown."
    if naming.hedged[1:]:
        return f"{first} It is unsure whether the marked part is {guesses}."
    return f"{first} The marked part may be {guesses}." if guesses else first


def familiarity(result: Findings) -> str:
    """Where the image falls among the calibration images."""
    p_value, count = result.latent.p_value, len(result.origin.held_out_scores)
    if not count:
        scale = (
            ", and the scale of its vacuity is a rough one" if result.origin.readout_note else ""
        )
        return f"Familiarity cannot be judged: the model has no calibration images{scale}."
    if math.isnan(p_value):
        return f"Familiarity cannot be judged from only {count} calibration images."
    stranger = round(p_value * (count + 1)) - 1
    if stranger == 0:
        return f"Less familiar than all {count:,} calibration images (p = {p_value:.1g})."
    if (share := min(1 - stranger / count, 0.99)) < 0.01:
        return f"As familiar as any of {count:,} calibration images (p = {p_value:.2g})."
    return f"Less familiar than {share:.0%} of {count:,} calibration images (p = {p_value:.2g})."


def clear_effect(result: Findings) -> str:
    """What CLEAR did to the evidence."""
    conflict, scale = result.latent.conflict, result.latent.scale
    if not len(result.origin.held_out_scores):
        return "CLEAR is off, so all the evidence is kept."
    if conflict == 0:
        return "CLEAR found no latent conflict and kept all the evidence."
    kept = "under 1%" if scale < 0.01 else f"{scale:.0%}"
    return f"CLEAR found a latent conflict of {conflict:.2f} and kept {kept} of the evidence."


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
