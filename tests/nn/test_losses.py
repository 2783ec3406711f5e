import math

import pytest
import torch

from gsir.nn.losses import cross_view, info_nce, next_alpha


def looped(queries, keys, temperature):
    losses = []
    for shape, own in enumerate(queries):
        for query in own:
            scores = [
                math.exp(torch.cosine_similarity(query, key, 0) / temperature) for key in keys
            ]
            losses.append(-math.log(scores[shape] / sum(scores)))
    return sum(losses) / len(losses)


@pytest.mark.parametrize("queries_a_shape", [1, 3])
def test_cross_view_matches_a_loop(queries_a_shape):
    queries, keys = torch.randn(10, queries_a_shape, 7), torch.randn(10, 7)
    expected = (looped(queries[:5], keys[5:], 0.2) + looped(queries[5:], keys[:5], 0.2)) / 2
    assert float(cross_view(queries, keys, 0.2)) == pytest.approx(expected, rel=1e-5)


def test_collapsed_features_cost_the_log_of_the_batch():
    assert float(info_nce(torch.ones(8, 1, 3), torch.ones(8, 3), 0.1)) == pytest.approx(math.log(8))


def test_alpha_halves_until_the_terms_balance():
    assert [next_alpha(alpha, chamfer=3, contrast=1) for alpha in (1, 0.5, 0.25)] == [
        0.5,
        0.25,
        0.25,
    ]
