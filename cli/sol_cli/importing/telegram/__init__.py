"""Reads a Telegram Desktop export."""
