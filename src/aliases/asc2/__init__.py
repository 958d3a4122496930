"""The AscTile language under its first name, with the calls of both spellings."""

from pypto.asctile import asc2 as _early
from pypto.asctile import language as _language
from pypto.asctile.language import *  # noqa: F403

copy, load, matmul_acc, store = _early.copy, _early.load, _early.matmul_acc, _early.store
tensor, Tensor = _language.global_tensor, _language.GlobalTensor
Tile, TileLocation = _language.LocalTensor, _language.TensorLocation
