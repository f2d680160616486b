"""Scoring rankers against graded judgments, and fitting settings to them."""
