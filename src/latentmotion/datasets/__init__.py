"""Example data: simulated takes, and public data sets that are downloaded once."""

from latentmotion.datasets.public import load_cmu35, load_frey_faces, load_hdm05, load_oil_flow, load_xsens
from latentmotion.datasets.simulation import simulate
from latentmotion.datasets.sources import credit, fetch

__all__ = [
    "credit",
    "fetch",
    "load_cmu35",
    "load_frey_faces",
    "load_hdm05",
    "load_oil_flow",
    "load_xsens",
    "simulate",
]
