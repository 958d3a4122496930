"""Judges an implementation, tunes it, and keeps the output folder."""
