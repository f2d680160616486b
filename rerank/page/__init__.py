"""Arranging: from scored candidates to the hits of one page."""
