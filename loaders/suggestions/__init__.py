"""Finds what is worth suggesting, in a catalogue and in the log."""
