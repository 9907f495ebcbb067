"""Pictures on matplotlib axes. Each function takes `ax`; without it, pyplot makes a new figure."""

from latentmotion.report.plot.bands import forecast, reconstruction, regression
from latentmotion.report.plot.bodies import animate, skeleton
from latentmotion.report.plot.latent import latent_paths, relevance
from latentmotion.report.plot.scores import accuracy, confusion, forecast_error

__all__ = [
    "accuracy",
    "animate",
    "confusion",
    "forecast",
    "forecast_error",
    "latent_paths",
    "reconstruction",
    "regression",
    "relevance",
    "skeleton",
]
