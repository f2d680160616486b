"""The log of searches and events: recording, import, export, tallies and erasure."""
