import numpy as np

import pypto

Rows = pypto.Tensor([pypto.DYNAMIC, 2])


def test_prints_come_in_program_order_with_the_valid_part_only(capsys):
    @pypto.jit
    def kernel(x: Rows):
        for i in pypto.loop(0, x.shape[0], 2):
            tile = x[i : i + 2] * 10
            pypto.pass_verify_print("at", i, cond=i != 2)
            pypto.pass_verify_print(tile.sum(1))
            pypto.pass_verify_print("never", cond=0)

    kernel(np.arange(10, dtype=np.int32).reshape(5, 2))
    assert capsys.readouterr().out.splitlines() == ["at 0", "[10 50]", "[ 90 130]", "at 4", "[170]"]
    kernel(np.zeros((600, 2), np.int32))
    assert capsys.readouterr().out.count("only 256 visits were kept") == 2


def test_tiles_are_saved_under_their_own_names(tmp_path):
    @pypto.jit(verify_options={"pass_verify_save_tensor_dir": tmp_path})
    def kernel(x: Rows):
        for i in pypto.loop(2):
            pypto.pass_verify_save(x[i * 2 : i * 2 + 2] + 1.0, "tile_$trip", trip=i)

    kernel(x := np.arange(6, dtype=np.float32).reshape(3, 2))
    assert np.array_equal(np.load(tmp_path / "tile_0.npy"), x[:2] + 1)
    assert np.array_equal(np.load(tmp_path / "tile_1.npy"), x[2:] + 1)
