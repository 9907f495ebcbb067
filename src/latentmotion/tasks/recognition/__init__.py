"""Naming the action under way, from a prefix or in an uncut stream."""
