"""Forecasting: a causal distribution over the weights of the forcing term, given the past."""
