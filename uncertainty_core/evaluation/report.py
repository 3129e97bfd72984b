"""A finished evaluation, and its file. It holds statistics, and nothing about any one image."""

import json
from typing import Any, Literal, Self

import pandas as pd
from pydantic import ConfigDict, Field, ValidationError

from uncertainty_core.analysis.metrics import Array, interval
from uncertainty_core.errors import InputError, check_version, reason
from uncertainty_core.parameters import Record

FORMAT, FORMAT_VERSION = "doubtmap-evaluation", 1
SetKind = Literal["in-distribution", "foreign", "attacked foreign", "attacked own", "corrupted"]
Plot = Literal["roc", "histogram", "reliability", "risk"]


class _ReportPart(Record):
    model_config = ConfigDict(ser_json_inf_nan="constants")


class Estimate(_ReportPart):
    """A figure with its 95% interval. ``score`` is empty where it depends on none."""

    set: str
    method: str
    score: str
    measure: str
    value: float
    low: float | None = None
    high: float | None = None

    @classmethod
    def of(cls, place: tuple[str, str, str], measure: str, values: Array) -> Self:
        """From the figure, followed by its resamples."""
        found = [values[0], *(interval(values) if values[1:].size else ())]
        numbers = (float(f"{each:.5g}") for each in found)
        fields = zip(cls.model_fields, (*place, measure, *numbers), strict=False)
        return cls.model_validate(dict(fields))


class Curve(_ReportPart):
    """Points of a plot, for a method's own score."""

    plot: Plot
    set: str
    method: str
    x: list[float]
    y: list[float]


class SetRecord(_ReportPart):
    kind: SetKind
    count: int


class Report(_ReportPart):
    """``sets`` starts with the in-distribution one. ``methods`` gives each one's own score."""

    format: str = FORMAT
    format_version: int = FORMAT_VERSION
    model: str
    model_digest: str
    notice: str
    plan: dict[str, Any]
    sets: dict[str, SetRecord] = Field(min_length=1)
    methods: dict[str, str] = Field(min_length=1)
    notes: list[str]
    cells: list[Estimate] = Field(min_length=1)
    curves: list[Curve]

    def table(self) -> pd.DataFrame:
        """A row per figure."""
        table = pd.DataFrame([cell.model_dump() for cell in self.cells])
        table.insert(1, "count", table["set"].map({k: x.count for k, x in self.sets.items()}))
        return table

    def summary(self, score: str | None = None, figure: str = "value") -> pd.DataFrame:
        """A row per set and method, under ``score`` or else under each method's own."""
        table = self.table()
        wanted = table["method"].map(self.methods) if score is None else score
        table = table[(table["score"] == wanted) | (table["score"] == "")]
        wide = table.pivot_table(figure, ["set", "count", "method"], "measure", sort=False)
        return wide.reset_index().rename_axis(columns=None)

    def pack(self) -> bytes:
        return self.model_dump_json(exclude_none=True).encode() + b"\n"


def read_report(name: str, content: bytes) -> Report:
    foreign = f"{name} is not a saved evaluation. Choose the evaluation.json that one wrote."
    try:
        fields = json.loads(content)
        if fields["format"] != FORMAT:
            raise InputError(foreign)
        check_version(name, fields["format_version"], FORMAT_VERSION)
        return Report.model_validate(fields)
    except InputError:
        raise
    except ValidationError as error:
        raise InputError(f"{name} is damaged ({reason(error)}). Run it again.") from error
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(foreign) from error
