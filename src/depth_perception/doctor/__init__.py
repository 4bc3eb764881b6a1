"""Checks of an installation, a bag or a live rig, each of which says what to fix."""
