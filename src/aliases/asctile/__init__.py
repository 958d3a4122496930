"""The AscTile language."""

from pypto.asctile.language import *  # noqa: F403
