"""Products into the index: whole rebuilds, single changes, and the step back."""
