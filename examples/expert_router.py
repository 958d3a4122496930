"""Routes each token to its best experts: a matmul, a softmax, top-k, and renormalised weights."""

import numpy as np

import pypto

Tokens = pypto.Tensor([pypto.DYNAMIC, pypto.STATIC])


@pypto.jit
def route(x: Tokens, gate: pypto.Tensor(), weights: Tokens, experts: Tokens):
    # Each stride gets its own copy of the body, so no block has a tail.
    for token, count in pypto.loop_unroll(x.shape[0], unroll_list=[32, 4]):
        logits = pypto.matmul(x[token : token + count], gate, pypto.DT_FP32)
        best, chosen = pypto.topk(pypto.softmax(logits, -1), experts.shape[1])
        weights[token:] = best / pypto.sum(best, -1, keepdim=True)
        experts[token:] = chosen


def main():
    generator = np.random.default_rng(0)
    x = generator.standard_normal((43, 96)).astype(np.float16)
    gate = (generator.standard_normal((96, 40)) / 8).astype(np.float16)
    weights, experts = np.empty((43, 4), np.float32), np.empty((43, 4), np.int32)
    route(x, gate, weights, experts)

    logits = x.astype(np.float64) @ gate
    chosen = np.argsort(-logits)[:, :4]
    best = np.exp(np.take_along_axis(logits, chosen, 1))
    np.testing.assert_array_equal(experts, chosen)
    np.testing.assert_allclose(weights, best / best.sum(1, keepdims=True), rtol=1e-5)
    print("route agrees with NumPy")


if __name__ == "__main__":
    main()
