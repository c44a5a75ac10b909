"""Passes that turn work-items and work-groups into loops."""
