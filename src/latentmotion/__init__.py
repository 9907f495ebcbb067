"""Learn small, smooth latent spaces from motion, name an action early and predict the rest."""

from importlib import import_module
from typing import Any

from latentmotion.classes import STORED

__version__ = "0.1.0"

_ESTIMATORS = (
    *("MotionModel", "Recognizer", "Forecaster", "PCA", "VAE", "VAEDMP", "DVBF", "VTSFE"),
    *("GPLVM", "BayesianGPLVM", "DynamicalGPLVM", "MRD", "DeepGPLVM", "GPAutoencoder"),
    *("GPRegressor", "SparseGPRegressor", "DeepGPRegressor", "NARX"),
)
# Names load on first use, so that `import latentmotion` and `--help` do not wait for JAX.
_OBJECTS = {name: STORED[name] for name in _ESTIMATORS} | {
    "DataWarning": "errors",
    "InputError": "errors",
    "Joint": "motion.skeleton",
    "Recording": "motion.recording",
    "Skeleton": "motion.skeleton",
    "assess": "tasks.evaluation",
    "write_report": "report.page",
    "fill": "gp.filling",
    "evaluate": "tasks.evaluation",
    "load": "core.model_file",
    "checkpoints": "core.checkpoints",
    "cluster": "core.cluster",
    "read": "io.reading",
    "joint_positions": "motion.kinematics",
    "read_all": "io.reading",
    "read_folder": "io.reading",
    "write": "io.writing",
}
_MODULES = {"datasets": "datasets", "kernels": "gp.kernels", "plot": "report.plot"}

__all__ = sorted([*_OBJECTS, *_MODULES])


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{_MODULES[name]}")
    if name in _OBJECTS:
        return getattr(import_module(f"{__name__}.{_OBJECTS[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
