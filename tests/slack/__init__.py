"""Sol on Slack: on its own simulator, and on a second one."""
