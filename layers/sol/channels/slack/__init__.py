"""Slack as a channel. docs/reference/slack.md says what people see."""
