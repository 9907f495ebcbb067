"""An evaluation's figures, as tables and as JSON."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from latentmotion.tasks.evaluation.forecasts import ForecastScores
from latentmotion.tasks.evaluation.labels import RecognitionScores

_HORIZON_COLUMNS = 5


@dataclass(frozen=True, repr=False)
class Evaluation:
    """What `evaluate` and `assess` give. Printing it shows the tables.

    Attributes:
        folds: The groups held out in each fold; no folds for a model that was scored as it was.
        recognition, forecast: None where the model or the recordings do not allow them.
    """

    n_recordings: int
    folds: list[list[str]]
    recognition: RecognitionScores | None
    forecast: ForecastScores | None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), allow_nan=False)

    def __repr__(self) -> str:
        parts = [self._heading()]
        if self.recognition:
            parts += _recognition_parts(self.recognition)
        if self.forecast:
            parts += _forecast_parts(self.forecast)
        return "\n\n".join(parts)

    def _heading(self) -> str:
        if not self.folds:
            return f"{self.n_recordings} recordings, scored by a fitted model."
        if any(self.folds):
            n_groups = sum(map(len, self.folds))
            return f"{self.n_recordings} recordings; {n_groups} groups held out in {len(self.folds)} folds."
        return (
            f"{self.n_recordings} recordings held out in {len(self.folds)} folds. They have no groups,\n"
            "so the same person may be on both sides, and new people may fare worse."
        )


def _recognition_parts(scores: RecognitionScores) -> Iterator[str]:
    rows = [[method, *map(_percent, errors)] for method, errors in scores.errors.items()]
    yield _table(["Wrong labels, by share seen", *(f"{share * 100:g}%" for share in scores.shares)], rows)
    lines = [
        f"Right at {scores.frame_accuracy:.1%} of all frames. "
        f"Calibration error {scores.calibration_error:.3f}."
    ]
    rates = {name: _percent(rate) for name, rate in scores.decisions.items()}
    if scores.decisions["wrong"] is not None:
        lines.append(
            f"Committed to a label in {rates['committed']} of the clips, "
            f"after {rates['share_seen']} of their frames; {rates['wrong']} of those were wrong."
        )
    if scores.decisions["unknown"]:
        lines.append(f"Called {rates['unknown']} of the clips unknown.")
    yield "\n".join(lines)
    numbered = list(enumerate(zip(scores.classes, scores.confusion[-1], strict=True), start=1))
    rows = [[f"{number:2} {label}", *(str(n or ".") for n in counts)] for number, (label, counts) in numbered]
    yield _table(
        [f"Answers at {scores.shares[-1] * 100:g}%, by true action", *(str(n) for n, _ in numbered)], rows
    )


def _forecast_parts(scores: ForecastScores) -> Iterator[str]:
    shown = np.unique(np.linspace(0, len(scores.frames) - 1, _HORIZON_COLUMNS).round().astype(int)).tolist()
    ahead = [
        f"{scores.seconds[i] * 1000:.0f} ms" if scores.seconds else f"frame {scores.frames[i]}" for i in shown
    ]
    for measure, methods in scores.errors.items():
        rows = [[method, *(_figure(errors[i]) for i in shown)] for method, errors in methods.items()]
        yield _table([f"Forecast {measure}", *ahead], rows)
    yield _table(
        ["Within the 90% interval", *ahead], [["model", *(_percent(scores.coverage[i]) for i in shown)]]
    )


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.0f}" if value >= 1000 else f"{value:.3g}"


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Labels and units come from users' files, so a line break in one must not start a row."""
    cells = [[" ".join(cell.splitlines()) for cell in row] for row in (header, *rows)]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    return "\n".join("  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in cells)
