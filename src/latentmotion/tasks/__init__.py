"""Recognition, forecasting, streaming and evaluation."""
