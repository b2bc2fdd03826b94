"""Imports an export: a reader for each service checks all of it, and `ChatWriter` stores what they find."""
