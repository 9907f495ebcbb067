"""The Deep Variational Bayes Filter."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from latentmotion.core import cluster
from latentmotion.core.encoder import Encoded, Features, Latents
from latentmotion.core.estimator import check_count
from latentmotion.core.padding import pad_rows
from latentmotion.core.preprocessor import Prepared
from latentmotion.core.scaling import Scaling
from latentmotion.errors import InputError
from latentmotion.neural.batches import Stretch
from latentmotion.neural.dynamics import Plan
from latentmotion.neural.estimator import NeuralEncoder
from latentmotion.neural.gaps import Nearest
from latentmotion.neural.locally_linear import START_FRAMES, LocallyLinear, first_state, run_ahead, run_filter
from latentmotion.neural.objective import Objective, Weights
from latentmotion.neural.sensors import EVIDENCE, Likelihood
from latentmotion.neural.settings import check_window
from latentmotion.neural.training_set import TrainingSet

_STEPS_A_CALL = 64
_WARM_UP = 0.2  # The share of the steps over which the KL weight rises.
_EVIDENCE_AN_AXIS = 2
_FAR = 50.0  # The prior keeps states within a few units of zero, so a filter this far out has run away.


class _Belief(NamedTuple):
    """The filter after a step: the gaps' memory, the state, and the control that acts next."""

    nearest: Nearest
    state: np.ndarray
    control: np.ndarray


def _in_blocks(run: Callable[..., Any], state: np.ndarray, *inputs: np.ndarray) -> np.ndarray:
    """A compiled recursion over any number of steps, from one program for one step and one for many."""
    n_steps = len(inputs[0])
    size = 1 if n_steps == 1 else _STEPS_A_CALL
    blocks = [state[None].astype(np.float32)]
    for at in range(0, n_steps, size):
        padded = (pad_rows(rows[at : at + size].astype(np.float32), size) for rows in inputs)
        blocks.append(np.asarray(run(blocks[-1][-1], *padded)))
    return np.concatenate(blocks)[1 : n_steps + 1].astype(float)


def _by_step(controls: np.ndarray, frame_of_step: np.ndarray) -> np.ndarray:
    """The mean control since the step before. Filtered steps lag, so that is the one that acts next."""
    sums = np.cumsum(np.pad(controls, ((1, 0), (0, 0))), axis=0)
    ends = frame_of_step + 1
    starts = np.minimum(np.append(0, ends)[:-1], frame_of_step)
    return (sums[ends] - sums[starts]) / (ends - starts)[:, None]


@dataclass(eq=False, repr=False, kw_only=True)
class DVBF(NeuralEncoder):
    """Locally linear latent dynamics with inferred process noise (Karl et al., 2017).

    `transform` is a causal filter, so its state can hold velocities, and may have more axes than the data.
    If the training recordings have `controls`, the control in a frame's row acts on the step to the next.

    Args:
        n_matrices: Linear systems in the mixture.
        window: Frames in a training window; the first three give the start.
        n_samples: Rollouts through each window.
        batch_size: Windows in a step.

    The other settings are `NeuralEncoder`'s.
    """

    n_matrices: int = 4
    window: int = 16
    batch_size: int = 16

    needs_model_rate = True
    _fewest_frames: ClassVar[int] = START_FRAMES + 1
    _auto_epochs: ClassVar[int] = 300

    @property
    def _n_latent(self) -> int:
        return int(self.n_components)

    @property
    def _n_controls(self) -> int:
        return 0 if self.control_scaling_ is None else len(self.control_scaling_.center)

    def _plan(self) -> Plan:
        check_count("n_matrices", self.n_matrices)
        return Plan(check_window(self.window, least=START_FRAMES + 1), int(self.n_samples))

    def _dynamics(self, data: TrainingSet, rng: np.random.Generator) -> LocallyLinear:
        return LocallyLinear.create(self._n_latent, self._n_controls, int(self.n_matrices), rng)

    def _objective(
        self, data: TrainingSet, likelihood: Likelihood, rng: np.random.Generator
    ) -> tuple[Objective, int]:
        """Windows only: terms on single frames would keep velocity out of the state."""
        plan = self._plan()
        steps_an_epoch = data.batches_an_epoch(int(self.batch_size) * plan.window)
        # Where surprise is cheap, the noise does all the work and the transition learns nothing.
        dearer = 1 if self.observation_variance else EVIDENCE / (_EVIDENCE_AN_AXIS * self._n_latent)
        weights = Weights.create(
            1 / plan.window, dearer * self.kl_weight, 0, _WARM_UP * self._n_steps(steps_an_epoch)
        )
        windows = self._windows(data, data.pool(rng), rng)
        return Objective(likelihood, windows, None, weights, plan, False), steps_an_epoch

    def _controls_of(self, clips: list[Prepared]) -> list[np.ndarray]:
        given = (clip.recording.controls for clip in clips)
        width = int(cluster.most(next((rows.shape[1] for rows in given if rows is not None), 0)))
        self.control_scaling_ = None
        if width:
            blocks = [_checked(clip.recording.controls, width, clip.recording.name) for clip in clips]
            self.control_scaling_ = Scaling.fit(blocks)
        return [self._step_controls(clip) for clip in clips]

    def _frame_controls(self, clip: Prepared) -> np.ndarray:
        if self.control_scaling_ is None:
            return clip.frames[:, :0]
        # A stream's frames come without their recording, and so without controls.
        given = clip.recording.controls if len(clip.recording) == len(clip.frames) else None
        return self.control_scaling_.apply(_checked(given, self._n_controls, clip.recording.name))

    def _step_controls(self, clip: Prepared) -> np.ndarray:
        return _by_step(self._frame_controls(clip), clip.frame_of_step)

    def _filter(self, filled: Features, controls: np.ndarray, belief: _Belief | None) -> Latents:
        system, measured = self.model_.dynamics, self._frame_latents(filled)
        limits = np.outer([-_FAR, _FAR], np.ones(self.n_components_)).astype(np.float32)
        run = partial(run_filter, system, limits)
        if belief is not None:
            return _in_blocks(run, belief.state, np.vstack([belief.control, controls[:-1]]), measured)
        first = np.asarray(first_state(system, measured[0].astype(np.float32)))
        return np.vstack([first, _in_blocks(run, first, controls[:-1], measured[1:])])

    def _latents_of(self, stretches: list[Stretch]) -> Latents:
        return np.concatenate([self._filter(part.values, part.controls, None) for part in stretches])

    def follow(self, prepared: Prepared, state: Any = None) -> Encoded:
        steered = replace(prepared, steps=np.hstack([prepared.steps, self._step_controls(prepared)]))
        return super().follow(steered, state)._replace(prepared=prepared)

    def encode_next(self, rows: Features, state: _Belief | None = None) -> tuple[Latents, _Belief]:
        """Each row holds the features, and then the scaled controls if the model has any."""
        features, controls = np.split(rows, [len(self.gains_)], axis=1)
        filled, nearest = self.gap_filler_.fill_next(
            features * self.gains_, None if state is None else state.nearest
        )
        states = self._filter(filled, controls, state)
        return states, _Belief(nearest, states[-1].copy(), controls[-1].copy())

    def _finish(self, data: TrainingSet) -> None:
        states = self._latents_of(data.sample(4096))
        margin = 0.25 * np.ptp(states, axis=0)
        self.state_limits_ = np.array([states.min(axis=0) - margin, states.max(axis=0) + margin], np.float32)
        self.states_ = states[np.linspace(0, len(states) - 1, min(len(states), 512)).astype(int)].astype(
            np.float32
        )

    def simulate(self, start: Any, n_frames: int | None = None, *, controls: Any = None) -> np.ndarray:
        """The frames after the recording `start` if there is no process noise; shape (n_frames, channels).

        `controls` has a row for each coming frame, as a recording's would, and then gives `n_frames`.
        """
        return self._ahead(self._one_clip(start, "start"), 1, n_frames, controls, None)[0]

    def sample(
        self,
        n_samples: int = 1,
        n_frames: int | None = None,
        *,
        start: Any = None,
        controls: Any = None,
        random_state: Any = None,
    ) -> np.ndarray:
        """Like `simulate`, with noise drawn from its prior; shape (n_samples, n_frames, channels).

        Without `start`, the movements go on from states seen in training. The default length is 70 frames.
        """
        rng = self._generator(n_samples, random_state)
        return self._ahead(
            None if start is None else self._one_clip(start, "start"), n_samples, n_frames, controls, rng
        )

    def _ahead(
        self, clip: Prepared | None, n_samples: int, n_frames: int | None, controls: Any, rng: Any
    ) -> np.ndarray:
        coming = self._coming_controls(n_frames, controls)
        if clip is None:
            cursor, states = self.preprocessor_.start(None), rng.choice(self.states_, n_samples)
            n_channels, past, past_steps = self.n_features_in_, coming[:1], np.zeros(1, int)
        else:
            cursor, states = clip.cursor, np.tile(self.follow(clip).step_latents[-1], (n_samples, 1))
            n_channels, past, past_steps = (
                clip.recording.values.shape[1],
                self._frame_controls(clip),
                clip.frame_of_step,
            )
        n_steps = cursor.steps_for(len(coming))
        # Empty frames show where the coming steps fall, so that each takes its control as in training.
        due = cursor.copy().push(np.full((len(coming), n_channels), np.nan)).frame_of_step
        due = len(past) + np.append(due, np.full(n_steps, len(coming) - 1))[: n_steps - 1]
        acting = _by_step(np.vstack([past, coming]), np.append(past_steps, due))[-n_steps:]
        inputs = np.repeat(acting[:, None], n_samples, axis=1)
        noise = (np.zeros if rng is None else rng.standard_normal)((n_steps, *states.shape))
        paths = _in_blocks(
            partial(run_ahead, self.model_.dynamics, self.state_limits_), states, inputs, noise
        )
        return cursor.extend(self._decode_paths(paths.swapaxes(0, 1)), len(coming))

    def _coming_controls(self, n_frames: int | None, controls: Any) -> np.ndarray:
        """Scaled controls for each coming frame; they have no columns if the model has none."""
        if self.control_scaling_ is None:
            if controls is not None:
                raise InputError("controls were given, but the model was trained on recordings without any")
            return np.empty((70 if n_frames is None else check_count("n_frames", n_frames), 0))
        rows = _checked(
            None if controls is None else np.column_stack([controls]), self._n_controls, "the coming frames"
        )
        if not len(rows) or n_frames not in (None, len(rows)):
            raise InputError(
                f"controls has {len(rows)} rows, but needs one for each of {n_frames or 'the'} frames"
            )
        return self.control_scaling_.apply(rows)


def _checked(controls: np.ndarray | None, width: int, name: str) -> np.ndarray:
    if controls is None or controls.shape[1] != width:
        found = "none" if controls is None else controls.shape[1]
        raise InputError(
            f"{name}: the model takes {width} control{'s' * (width != 1)} a frame, but there are {found}"
        )
    if not np.isfinite(controls).all():
        raise InputError(f"{name}: the controls must be finite, with no gaps")
    return controls
