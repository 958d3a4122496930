"""Torch's recurrent layers become one loop over the sequence, whatever its length."""

import pytest
from printing.kit import Operator

from pypto.error import FeError

pytest.importorskip("torch")

# Every parameter is a corner of `w`, each a little further along.
LAYER = """
layer = torch.nn.{}.eval()
with torch.no_grad():
    for at, p in enumerate(layer.parameters()):
        p.copy_(0.3 * (w[: p.shape[0], at : at + p.shape[1]] if p.ndim == 2 else w[: len(p), at]))
{}
"""
SIZES = {"T": 1, "B": 1}, {"T": 4, "B": 5}


def layer(folder, kind, ending, more="", x="f32[T, B, 8]"):
    return Operator(folder, f"x: {x}, w: f32[32, 40]{more}", LAYER.format(kind, ending), "torch", 1)


@pytest.mark.parametrize(
    ("kind", "ending", "more"),
    [
        ("GRU(8, 4, 2, bidirectional=True)", "return layer(x, h)", ", h: f32[4, B, 4]"),
        ("LSTM(8, 8, proj_size=4, batch_first=True)", "y, s = layer(x)\nreturn y, *s", ""),
        ("RNN(8, 8, bias=False, nonlinearity='relu')", "return layer(x[:, 0])", ""),
    ],
)
@pytest.mark.filterwarnings("ignore:LSTM with projections")
def test_a_dynamic_sequence(tmp_path, kind, ending, more):
    layer(tmp_path, kind, ending, more).build(blocks={"B": 2, "T": 2}).agrees(*SIZES)


def test_the_trace_is_the_layer(tmp_path):
    ending = "y, s = layer(x)\nreturn y, *s"
    layer(tmp_path, "LSTM(8, 4, bidirectional=True)", ending).check(*SIZES)


def test_both_directions_share_a_loop_on_the_model(tmp_path):
    ending = "y, s = layer(x.float())\nreturn y.half(), *s"
    operator = layer(tmp_path, "LSTM(8, 8, bidirectional=True)", ending, x="f16[30, 3, 8]")
    operator.build(on_model=True).agrees()
    assert operator.source.count("pypto.loop(30,") == 1
    assert operator.source.count("pypto.tanh(") == 2


def test_dropout_between_layers_is_refused_in_training(tmp_path):
    operator = layer(tmp_path, "GRU(8, 4, 2, dropout=0.5)", "return layer.train()(x)")
    with pytest.raises(FeError, match="draws random numbers"):
        operator.trace()


def test_a_layer_can_be_converted_and_take_its_dropout_as_an_argument(tmp_path):
    kind = "GRU(8, 4, 2, dropout=rate).double().to(x.dtype)"
    inputs = "x: f16[T, B, 8], w: f16[32, 40]"
    Operator(tmp_path, inputs, LAYER.format(kind, "return layer(x)"), "torch", 1, rate=0.5).check(
        *SIZES
    )
