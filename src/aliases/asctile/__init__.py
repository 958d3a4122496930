"""The AscTile language."""

from pypto.tile.language import *  # noqa: F403
