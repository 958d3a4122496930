"""Ascend C pasted into a kernel, with pointers and scalars passed as $N."""

import numpy as np

import asctile


@asctile.jit
def scale(x_ptr, out_ptr, factor: float, count: asctile.ConstExpr[int]):
    start = asctile.block_idx() * count
    asctile.inline(
        """
        GlobalTensor<float> x, out;
        x.SetGlobalBuffer($0);
        out.SetGlobalBuffer($1);
        LocalTensor<float> tile(TPosition::VECCALC, 0, $3);
        DataCopy(tile, x, $3);
        SetFlag<HardEvent::MTE2_V>(EVENT_ID0);
        WaitFlag<HardEvent::MTE2_V>(EVENT_ID0);
        Muls(tile, tile, $2, $3);
        SetFlag<HardEvent::V_MTE3>(EVENT_ID0);
        WaitFlag<HardEvent::V_MTE3>(EVENT_ID0);
        DataCopy(out, tile, $3);
        """,
        [x_ptr + start, out_ptr + start, factor, count],
    )


def main():
    x = np.random.default_rng(0).standard_normal(4 * 256, np.float32)
    out = np.empty_like(x)
    scale[4](x, out, 2.5, 256)
    np.testing.assert_array_equal(out, x * np.float32(2.5))
    print("scale agrees with NumPy")


if __name__ == "__main__":
    main()
