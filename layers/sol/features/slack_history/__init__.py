"""Reads the past of a Slack channel through the API, when an admin asks."""
