"""Reads a Slack export."""
