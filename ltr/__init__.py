"""Offline learning: logs, examples, models, evaluation."""
