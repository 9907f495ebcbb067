"""Variational autoencoders with latent dynamics."""
