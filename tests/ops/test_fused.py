"""The CPU's fused kernels against the same operations in float64, which take plain torch."""

import pytest
import torch
from torch.testing import assert_close

from gsir import ops
from gsir.nn import Encoder, pool
from gsir.ops.cpu.simd import HAS_PAIR_PRODUCTS


def both(operation, *tensors, **options):
    doubled = [x.double() if x.is_floating_point() else x for x in tensors]
    return operation(*tensors, **options), operation(*doubled, **options)


def assert_near(actual, expected):
    assert_close(actual, expected, rtol=1e-4, atol=1e-4, check_dtype=False)


def assert_gradients_near(actual, expected, inputs):
    """Compare lists of outputs, and their gradients in a random direction."""
    assert_near(actual, expected)
    assert actual[0].grad_fn.name().startswith("_Pair")  # or torch would be compared with itself
    directions = [torch.randn_like(output) for output in actual]
    doubled = [direction.double() for direction in directions]
    assert_near(
        torch.autograd.grad(actual, inputs, directions),
        torch.autograd.grad(expected, inputs, doubled),
    )


@pytest.mark.parametrize(("rows", "inputs", "outputs"), [(1, 1, 1), (53, 3, 17), (100, 70, 96)])
def test_linear(rows, inputs, outputs):
    x, weight = torch.randn(2, rows, inputs), torch.randn(outputs, inputs)
    assert_near(*both(ops.pointwise_linear, x, weight, torch.randn(outputs)))
    with pytest.raises(ValueError, match=f"must have {inputs} channels"):
        ops.pointwise_linear(torch.randn(2, rows, inputs + 1), weight)


@pytest.mark.parametrize("inputs", [64, 70, 131, 512])
def test_rounded_products_keep_their_bound_at_any_scale(inputs):
    x = torch.randn(1, 40, inputs) * torch.logspace(-8, 8, 40)[:, None]
    weight = torch.randn(33, inputs) * torch.logspace(-4, 4, 33)[:, None]
    x[0, 0], x[0, 1], x[0, 2, 1:], weight[0], weight[1, 1:] = 0, 1, 0, 1, 0  # the extremes
    exact = ops.pointwise_linear(x, weight)
    with ops.rounded_products():
        rounded = ops.pointwise_linear(x, weight)
    lengths = x.norm(dim=2, keepdim=True) * weight.norm(dim=1)
    assert ((rounded - exact).abs() <= 3e-5 * inputs**0.5 * lengths).all()
    assert torch.equal(rounded, exact) != (HAS_PAIR_PRODUCTS and inputs % 2 == 0)
    assert torch.equal(ops.pointwise_linear(x, weight), exact)


@pytest.mark.parametrize(
    ("count", "width", "paired", "heads", "spread"),
    [(1, 4, 32, 4, 1), (19, 20, 32, 4, 30), (40, 160, 64, 4, 1), (5, 35, 32, 35, 1)],
)
def test_pair_attention(count, width, paired, heads, spread):
    qkv, pairs = torch.randn(2, count, 3 * width), torch.randn(2, count, count, paired)
    bias = spread * torch.randn(2, heads, count, count)
    inputs = [x.requires_grad_() for x in (qkv, pairs, bias)]
    actual, expected = both(ops.pair_attention, *inputs)
    assert_gradients_near([actual], [expected], inputs)


@pytest.mark.parametrize(
    ("count", "channels", "width", "biases"), [(1, 14, 32, 4), (21, 37, 64, 36)]
)
def test_pair_layers(count, channels, width, biases):
    seen, alike = torch.randn(2, count, count, channels), torch.randn(2, 3, count, count)
    sizes = (width, 2 * channels + 3), (width,), (biases, width)
    weights = [(torch.randn(size) / 6).requires_grad_() for size in sizes]
    outputs = both(ops.pair_layers, seen, alike, *weights, heads=4)
    assert_gradients_near(*([pairs, *each] for pairs, each in outputs), weights)


@pytest.mark.parametrize(("count", "vectors", "tensors"), [(1, 5, 8), (24, 5, 8), (7, 20, 19)])
def test_step_invariants(count, vectors, tensors):
    steps, roots = torch.randn(2, 5, 3, count), torch.randn(2, 5, tensors, 3, 3)
    steps[0, 0] = 0
    given = torch.randn(2, 5, vectors, 3), (roots @ roots.mT).flatten(3)
    assert_near(*both(ops.step_invariants, steps, *given))


def test_neighbours_of_some_points():
    fast, naive = both(ops.knn_around, torch.randn(2, 90, 3), torch.randint(90, (2, 21)), k=7)
    assert torch.equal(fast.sort().values, naive.sort().values)


@pytest.mark.parametrize("dynamic", [True, False])
def test_pooling_each_layer_equals_pooling_their_join(dynamic):
    encoder, x = Encoder((5, 33, 20), 5, dynamic), torch.randn(3, 15, 3).repeat(1, 2, 1)
    summary, features = encoder.summary(x, None, torch.full((3,), 30), 4), encoder(x)
    fused, joined = (summary.pooled, summary.taken), (pool(features), features[:, :4])
    assert_near([*fused, torch.cat(summary.parts, 2)], [*joined, features])
    weights, parameters = [torch.randn_like(each) for each in fused], list(encoder.parameters())
    assert_near(*(torch.autograd.grad(each, parameters, weights) for each in (fused, joined)))
    with torch.no_grad():
        assert_near(encoder.eval().describe(x, 1), pool(encoder.double()(x.double())))
