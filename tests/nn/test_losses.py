import math

import pytest
import torch

from gsir.pretrain.losses.chamfer import next_alpha
from gsir.pretrain.losses.contrast import cross_view, info_nce
from gsir.segment.task import soft_iou_loss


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


def test_soft_iou_matches_its_formula():
    chances, parts = torch.randn(2, 9, 4), torch.randint(3, (2, 9))
    chances[..., 3] = -torch.inf  # another category's part
    chances, ious = chances.softmax(2), []
    for own, actual in zip(chances, parts, strict=True):
        for part in range(3):
            common = own[actual == part, part].sum()
            ious.append((common + 1) / (own[:, part].sum() + (actual == part).sum() - common + 1))
    loss = soft_iou_loss(chances, parts, torch.tensor([3, 3]))
    torch.testing.assert_close(loss, 1 - torch.stack(ious).mean())


def test_dot_products_grow_with_the_features_and_cosines_do_not():
    keys = torch.eye(4)
    assert info_nce(3 * keys[:, None], keys, 1.0) == info_nce(keys[:, None], keys, 1.0)
    plain = info_nce(3 * keys[:, None], keys, 1.0, cosine=False)
    assert float(plain) == pytest.approx(math.log(1 + 3 * math.exp(-3)))
