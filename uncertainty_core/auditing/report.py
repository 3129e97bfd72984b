"""An audit's four answers, in words and pictures, for the page and for the PDF."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import bdtrc

from uncertainty_core.auditing.findings import SUSPECT, DataAudit
from uncertainty_core.auditing.handover import Handover
from uncertainty_core.auditing.shortcuts import PATCHES, ClassEvidence, method_for
from uncertainty_core.errors import counted, some
from uncertainty_core.figures.content.blocks import (
    NEW_PAGE,
    Block,
    Chart,
    Charts,
    ResultFigure,
    Row,
    Series,
    Text,
)
from uncertainty_core.figures.content.explanations import titled
from uncertainty_core.figures.content.panels import ACCENT, NEUTRAL, UNFAMILIAR, Panel, shorten
from uncertainty_core.figures.content.redaction import marked
from uncertainty_core.inputs.image import Pixels, resize, shrink

COLUMNS, MOST_SUSPECTS, MOST_GROUPS, MOST_CLASSES = 8, 16, 5, 24
MOST_ALIKE, POINTS, SIDE = 12, 200, 160
BY_CHANCE = 0.06  # a little over the 5% that a calibration aims at


@dataclass(frozen=True, eq=False)
class AuditSection:
    """A question with its answer. ``images`` has rows of the table and their captions, by title."""

    question: str
    answer: str
    note: str = ""
    chart: Chart | None = None
    images: Mapping[str, Mapping[int, str]] = field(default_factory=dict)
    columns: int = COLUMNS
    rows: Sequence[Row] = ()


def handover_section(audit: DataAudit, rule: Handover) -> AuditSection:
    question, limit = "When should a person take over?", f"{100 * rule.error:g}%"
    if not rule.labelled:
        need = f"Label at least {rule.needed:,} images with the model's classes, to show {limit}."
        return AuditSection(question, f"That cannot be said without labels. {need}")
    notes = audit.trials[1] + [
        "The model cannot judge familiarity, so the rule goes by confidence alone."
    ] * (not audit.scan.is_judged)
    if rule.accepted:
        unfamiliar = "an image is unfamiliar, or " * audit.scan.is_judged
        answer = (
            f"Whenever {unfamiliar}the belief is under {_rounded_up(rule.least_belief)}. The model "
            f"then answers {rule.accepted / rule.labelled:.0%} of such images alone, and with 95% "
            f"confidence gets at most {limit} of those wrong."
        )
        notes.append(
            f"Here it got {rule.wrong[: rule.accepted].sum():,} of {rule.accepted:,} wrong. The "
            "promise holds for images like these, and only if the model was not trained on them."
        )
    elif len(rule.wrong) < rule.needed:
        answer = (
            f"Always, until there are more labels. To promise {limit} it needs at least "
            f"{rule.needed:,} labelled, familiar images, and has {len(rule.wrong):,}. "
            f"About {4 * rule.needed:,} would leave room for a mistake."
        )
    elif rule.risk_and_coverage()[0][rule.needed - 1 :].min() <= rule.error:
        answer = (
            f"Always, for now. Its surest answers stay under {limit} here, but too narrowly to "
            "promise that. Label more images, mend wrong labels, or allow a larger error."
        )
    else:
        answer = (
            f"Always: even among its surest answers, over {limit} are wrong. Mend wrong labels, "
            "improve the model, or allow a larger error."
        )
    return AuditSection(
        question, answer, " ".join(notes), _risk_chart(rule) if len(rule.wrong) > 1 else None
    )


def _rounded_up(belief: float) -> str:
    """To two digits of the doubt, and never more lenient than the rule."""
    digits = 1 + math.ceil(-math.log10(np.clip(1 - belief, 1e-12, 0.1)))
    return f"{math.ceil(belief * 10**digits) / 10**digits:.{digits}f}"


def _risk_chart(rule: Handover) -> Chart:
    risk, coverage = (100 * each for each in rule.risk_and_coverage())
    rows = np.unique(np.linspace(len(risk) // 50, len(risk) - 1, POINTS).astype(int))
    series = [
        Series("Error", coverage[rows], risk[rows], ACCENT),
        Series("Your limit", [0, 100], [100 * rule.error] * 2, NEUTRAL, "dash"),
    ]
    if last := [rule.accepted - 1] * bool(rule.accepted):
        series.append(
            Series("The rule", coverage[last], risk[last], UNFAMILIAR, None, "diamond", 11)
        )
    return Chart(
        "Risk and coverage", "Accepted, the surest first (%)", "Wrong among them (%)", series
    )


def labels_section(audit: DataAudit) -> AuditSection:
    question, suspects = "Which labels look wrong?", audit.suspects
    if not (audit.truth >= 0).any():
        return AuditSection(question, f"None can be checked. {audit.scan.in_distribution.reason}")
    if suspects.empty:
        return AuditSection(question, "None: the model agrees with every familiar image's label.")
    count = (suspects["label_doubt"] > SUSPECT).sum()
    answer = (
        f"Among familiar images, the model rejects {counted(len(suspects), 'label')}, and gives "
        f"{count:,} of those a probability under {1 - SUSPECT:.0%}. Check these first."
    )
    captions = {
        row: f"{shorten(each['true_label'], 14)}\nlikelier {shorten(each['label'], 14)}"
        for row, each in suspects.head(MOST_SUSPECTS).iterrows()
    }
    note = (
        "Each has its label, and the likelier one. The model may be wrong. For the files, "
        "sort the table by label_doubt."
    )
    return AuditSection(question, answer, note, images={"The most doubted labels": captions})


def groups_section(audit: DataAudit) -> AuditSection:
    question, sizes = "What has the model never seen?", np.bincount(audit.groups + 1)[1:]
    if not audit.scan.is_judged:
        return AuditSection(question, "That is not known.", audit.model.why_uncalibrated())
    if not len(sizes):
        return AuditSection(question, "Nothing here: every image is familiar.")
    share, groups = sizes.sum() / len(audit.groups), counted(len(sizes), "group")
    answer = f"{counted(sizes.sum(), 'image')} ({share:.1%}), in {groups} of look-alikes."
    if bdtrc(sizes.sum() - 1, len(audit.groups), BY_CHANCE) > 0.01:
        answer += " That is about as many as chance flags."
    images = {
        f"Group {group}: {counted(size, 'image')}": dict.fromkeys(
            audit.members(group).index[:MOST_ALIKE], ""
        )
        for group, size in enumerate(sizes[:MOST_GROUPS])
    }
    note = (
        "One ordinary image in twenty is flagged too. Label a group that matters, and train on it."
    )
    if len(sizes) > MOST_GROUPS:
        note = f"These are the largest {MOST_GROUPS}; the table has all. {note}"
    return AuditSection(question, answer, note, images=images, columns=MOST_ALIKE)


def classes_section(audit: DataAudit, classes: Mapping[str, ClassEvidence]) -> AuditSection:
    flagged = [f"“{name}”" for name, each in classes.items() if each.has_shortcut]
    answer = "No class was found to rest on one fixed patch. Look at the pictures all the same."
    if flagged:
        answer = (
            f"Perhaps on a shortcut: the evidence for {some(flagged, 5)} peaks on one fixed patch. "
            "Look there for a watermark, a ruler or text."
        )
    elif all(math.isnan(each.switched) for each in classes.values()):
        answer = "There are too few images of each to test for a shortcut. Look at the pictures."
    shown, rows = list(classes.items())[:MOST_CLASSES], list[Row]()
    columns = 5 if len(shown) <= 10 else COLUMNS
    for start in range(0, len(shown), columns):
        band = shown[start : start + columns]
        patches = [Panel("", "", _mosaic(each.patches)) for _, each in band]
        rows.append(Row([_mean_panel(*each) for each in band], columns, bars=False))
        rows.append(Row(patches, columns, bars=False, titles=False))
    method = method_for(audit.model).method_title
    whose = "labelled as" if (audit.truth >= 0).any() else "taken for"
    note = (
        f"Above, the mean map over images {whose} each class, by {method}, each "
        "scaled to its peak. Below, the patches that weigh most in the surest of them."
    )
    if len(classes) > len(shown):
        note += f" These are {len(shown)} of {len(classes):,} classes; uc.audit has all their maps."
    return AuditSection("What does each class rest on?", answer, note, rows=rows)


def _mean_panel(name: str, evidence: ClassEvidence) -> Panel:
    values = resize(evidence.mean_map, evidence.mean_image.shape[:2])
    about = "a shortcut?" if evidence.has_shortcut else counted(evidence.count, "image")
    return Panel(shorten(name, 18), about, evidence.mean_image, values / (values.max() or 1))


def _mosaic(patches: Sequence[Pixels]) -> Pixels:
    """Two by two, with a grey line between."""
    side = max(len(each) for each in patches)
    zoom = math.ceil(48 / side)
    tiles = [
        np.atleast_3d(resize(x, (side, side))).repeat(zoom, 0).repeat(zoom, 1) for x in patches
    ]
    tiles += [np.full_like(tiles[0], 0.5)] * (PATCHES - len(tiles))
    a, b, c, d = (np.pad(x, ((0, 2), (0, 2), (0, 0)), constant_values=0.5) for x in tiles)
    return np.vstack([np.hstack([a, b]), np.hstack([c, d])])[:-2, :-2].squeeze()


def audit_figure(
    audit: DataAudit, rule: Handover, sections: Sequence[AuditSection]
) -> ResultFigure[DataAudit]:
    model, scan = audit.model, audit.scan
    notice, title = model.spec.about.notice, f"Audit of {model.name} on {scan.data.name}"
    blocks: list[Block] = [*titled(title, scan.summary(), notice)]
    for number, section in enumerate(sections, start=1):
        blocks += [NEW_PAGE, Text(notice, "notice")] if section.rows else []
        blocks += [Text(f"{number}. {section.question}", "heading"), Text(section.answer)]
        blocks += [Charts([section.chart], 0.22)] if section.chart else []
        for name, images in section.images.items():
            panels = [_picture(audit, *each) for each in images.items()]
            is_captioned = any(images.values())
            blocks += [] if is_captioned else [Text(name, "note")]
            blocks.append(Row(panels, section.columns, titles=is_captioned))
        blocks += [*section.rows, Text(section.note, "note")]
    caption = " ".join([f"{title}.", *(f"{x.question} {x.answer}" for x in sections), notice])
    table = audit.table.assign(accepted=rule.accepts(audit.table))
    return ResultFigure("audit", audit, blocks, caption.strip(), {"audit": table})


def _picture(audit: DataAudit, row: int, caption: str) -> Panel:
    image, (label, _, likelier) = audit.scan.data.items[row].read(), caption.partition("\n")
    return marked([Panel(label, likelier, shrink(image.pixels, SIDE))], image)[0]
