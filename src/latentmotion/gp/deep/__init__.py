"""Gaussian processes stacked in layers. Layers are counted from the top, where the inputs or latents are."""
