"""Scoring models on recordings, beside simple baselines."""

from latentmotion.tasks.evaluation.forecasts import ForecastScores
from latentmotion.tasks.evaluation.labels import RecognitionScores
from latentmotion.tasks.evaluation.results import Evaluation
from latentmotion.tasks.evaluation.runs import assess, evaluate

__all__ = ["Evaluation", "ForecastScores", "RecognitionScores", "assess", "evaluate"]
