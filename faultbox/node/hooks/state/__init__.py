"""Observe an unedited script's training state at each optimizer step, so that a restart can be compared with it."""
