"""Searches for faster blocks and tile shapes, and keeps them for the next build."""
