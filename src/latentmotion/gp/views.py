"""Encoders of several views: a dict of named inputs, or one input whose columns are dealt out to views."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from latentmotion.core.encoder import Encoder
from latentmotion.core.inputs import Clips, as_clips
from latentmotion.core.preprocessor import Prepared
from latentmotion.errors import InputError
from latentmotion.motion.matching import ChannelMatch, column_of
from latentmotion.motion.recording import Recording


class ViewEncoder(Encoder):
    """A mixin that goes first among the bases. Views are joined side by side, so the rest sees one input.

    A model fitted on a dict takes dicts, in which views may be absent, and gives frames back as dicts.
    An input that is no dict and has no `views` is one view, named "all".
    """

    views: Mapping[Any, Any] | None
    view_columns_: dict[Any, np.ndarray]
    """The columns of each view in the joined input."""
    view_layouts_: dict[Any, dict] | None
    """The channels and units of each view, if they came as a dict."""

    @property
    def view_names_(self) -> list[Any]:
        return list(self.view_columns_)

    def fit(self, X: Any, y: Any = None, *, groups: Any = None) -> Self:
        """Learn from a dict of views with the same rows, or from one input that `views` divides."""
        if not isinstance(X, Mapping):
            self.view_layouts_ = None
            self.view_columns_ = _dealt_columns(self.views, as_clips(X).recordings[0])
            return super().fit(X, y, groups=groups)
        if self.views is not None:
            raise InputError("views names columns of one input, but X is already a dict of views")
        firsts = {name: clips.recordings[0] for name, clips in _as_views(X).items()}
        self.view_layouts_ = {
            name: {"channels": of.channels, "units": of.units} for name, of in firsts.items()
        }
        ends = np.cumsum([first.values.shape[1] for first in firsts.values()])
        self.view_columns_ = dict(zip(X, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))
        return super().fit(self._joined(X), y, groups=groups)

    def prepare(self, X: Any) -> tuple[Clips, list[Prepared]]:
        check_is_fitted(self)
        return super().prepare(self._joined(X))

    def inverse_transform(self, Z: Any, *, start: Any = None, return_std: bool = False) -> Any:
        """Frames of every view for latent rows."""
        check_is_fitted(self)
        result = super().inverse_transform(Z, start=self._joined(start), return_std=return_std)
        return self._by_view(result) if self.view_layouts_ else result

    def impute(self, X: Any, *, return_std: bool = False) -> Any:
        """The input with every NaN, and every absent view, filled in."""
        result = super().impute(X, return_std=return_std)
        return self._by_view(result, X) if isinstance(X, Mapping) else result

    def predict_view(self, X: Any, view: Any, *, return_std: bool = False) -> Any:
        """One view from the others. What X holds of that view is ignored."""
        check_is_fitted(self)
        self._check_names([view])
        clips = as_clips(self._joined(X))
        hidden = np.isin(np.arange(self.n_features_in_), self.view_columns_[view])
        layout = self.preprocessor_.layout
        holed = [_in_layout(clip, layout) for clip in clips]
        holed = [clip.replace(values=np.where(hidden, np.nan, clip.values)) for clip in holed]
        parts = [clips.mirror(part) for part in super().impute(holed, return_std=True)]
        return _take_columns(tuple(parts) if return_std else parts[0], self.view_columns_[view])

    def _view_features(self) -> list[np.ndarray]:
        """A feature that channels of several views share goes to the first."""
        owner = np.zeros(self.preprocessor_.n_features, int)
        for number, columns in reversed(list(enumerate(self.view_columns_.values()))):
            owner[self.preprocessor_.features_of(columns.tolist())] = number
        features = [np.flatnonzero(owner == number) for number in range(len(self.view_columns_))]
        for name, own in zip(self.view_columns_, features, strict=True):
            if not len(own):
                raise InputError(
                    f"views[{name!r}]: its channels only share joints with others; pass body=False"
                )
        return features

    def _by_view(self, result: Any, given: Mapping | None = None) -> Any:
        """Split joined frames, or a pair of them. `given` views get their own order and units back."""
        if isinstance(result, tuple):
            return tuple(self._by_view(part, given) for part in result)
        views = {name: _take_columns(result, columns) for name, columns in self.view_columns_.items()}
        for name, clips in _as_views(given).items() if given else ():
            parts = [views[name]] if clips.form == "single" else views[name]
            matches = [ChannelMatch.between(clip, self._layout(name)) for clip in clips]
            restored = [match.to_source(part) for match, part in zip(matches, parts, strict=True)]
            views[name] = clips.mirror(restored)
        return views

    def _check_names(self, names: Any) -> None:
        for name in names:
            if name not in self.view_columns_:
                raise InputError(
                    f"there is no view {name!r}; the views are {', '.join(map(repr, self.view_columns_))}"
                )

    def _layout(self, name: Any) -> Recording:
        columns = self.view_columns_[name]
        if self.view_layouts_ is None:
            return self.preprocessor_.layout.take_channels(columns.tolist()).replace(skeleton=None)
        empty = np.empty((0, len(columns)))
        return Recording(empty, **self.view_layouts_[name], source=f"the view {name!r}")

    def _joined(self, X: Any) -> Any:
        if not isinstance(X, Mapping):
            return X
        self._check_names(X)
        views = _as_views(X)
        first = next(iter(views.values()))
        joined = [
            self._side_by_side({name: clips.recordings[i] for name, clips in views.items()})
            for i in range(len(first))
        ]
        return joined[0] if first.form == "single" else joined

    def _side_by_side(self, parts: dict[Any, Recording]) -> Recording:
        lead = next((part for part in parts.values() if part.times is not None), next(iter(parts.values())))
        width = sum(map(len, self.view_columns_.values()))
        values, units = np.full((len(lead), width), np.nan), np.full(width, "", dtype=object)
        for name, columns in self.view_columns_.items():
            layout, part = self._layout(name), parts.get(name)
            units[columns] = layout.units or ""
            if part is None:
                continue
            if len(part) != len(lead) or (part.rate and lead.rate and not np.isclose(part.rate, lead.rate)):
                raise InputError(f"views must have the same frames, but {part!r} differs from {lead!r}")
            values[:, columns] = ChannelMatch.between(part, layout).to_target(part.values)
        known = None if self.view_layouts_ else self.preprocessor_.layout
        names, skeleton = (known.channels, known.skeleton) if known is not None else (None, None)
        return lead.replace(values=values, channels=names, units=list(units), skeleton=skeleton)


def _as_views(X: Mapping) -> dict[Any, Clips]:
    views = {name: as_clips(view, name=f"X[{name!r}]") for name, view in X.items()}
    if not views:
        raise InputError("X holds no views")
    if len({len(clips) for clips in views.values()}) > 1:
        counts = ", ".join(f"{name!r} has {len(clips)}" for name, clips in views.items())
        raise InputError(f"X: the views must have the same number of recordings, but {counts}")
    return views


def _in_layout(clip: Recording, layout: Recording) -> Recording:
    values = ChannelMatch.between(clip, layout).to_target(clip.values)
    return clip.replace(values=values, channels=layout.channels, units=layout.units)


def _take_columns(result: Any, columns: np.ndarray) -> Any:
    if isinstance(result, list | tuple):
        return type(result)(_take_columns(part, columns) for part in result)
    return result[..., columns]


def _dealt_columns(views: Mapping | None, clip: Recording) -> dict[Any, np.ndarray]:
    everything = np.arange(clip.values.shape[1])
    if views is None:
        return {"all": everything}
    if not isinstance(views, Mapping) or not views:
        raise InputError(f"views must be a dict from each view's name to its columns, not {views!r}")
    dealt = {name: _columns(name, chosen, clip) for name, chosen in views.items()}
    counts = np.bincount(np.concatenate(list(dealt.values())), minlength=len(everything))
    for column in np.flatnonzero(counts != 1)[:1]:
        raise InputError(
            f"views: {clip.channel_name(column)} is in {counts[column]} views, but must be in one"
        )
    return dealt


def _columns(name: Any, chosen: Any, clip: Recording) -> np.ndarray:
    try:
        if not isinstance(chosen, slice):
            entries = [chosen] if np.ndim(chosen) == 0 else chosen
            chosen = [column_of(at, clip.channels or ()) if isinstance(at, str) else at for at in entries]
        columns = np.arange(clip.values.shape[1])[chosen]
    except (InputError, IndexError) as error:
        raise InputError(f"views[{name!r}]: {clip.name} has no such column ({error})") from error
    if not len(columns):
        raise InputError(f"views[{name!r}] has no columns")
    return columns
