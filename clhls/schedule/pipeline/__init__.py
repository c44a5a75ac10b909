"""Cuts a body into clusters, and schedules each as a pipeline."""
