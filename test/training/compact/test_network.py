import pytest

pytest.importorskip("torch")

import torch

from depth_perception.networks.compact import INPUTS, Compact, semantic_edges
from depth_perception.semantics.classes import UNLABELLED
from depth_perception.training.compact.learner import depth_loss, label_loss


def test_an_edge_shows_signed_in_the_channel_of_each_class_that_it_touches():
    image, masks = torch.zeros(1, 3, 4, 6), torch.zeros(1, 2, 4, 6)
    image[..., 3:], masks[:, 0, :, :3], masks[:, 1, :, 3:] = -1, 1, 1
    edges = semantic_edges(image, masks)
    assert edges[0, :, 1].tolist() == [[0, 0, -12, 0, 0, 0], [0, 0, 0, -12, 0, 0]]


@pytest.mark.parametrize("inputs", INPUTS)
def test_each_input_takes_any_even_size_and_depth_leaves_the_segmenter_alone(inputs):
    network = Compact(inputs, classes=4)
    log_depth, logits = network(torch.rand(2, 3, 34, 54))
    assert (log_depth.shape, logits.shape) == ((2, 34, 54), (2, 4, 17, 27))
    log_depth.sum().backward()
    assert all(weight.grad is None for weight in network.segmenter.parameters())


def test_the_losses_ignore_what_is_unknown_and_let_the_sky_be_any_distance():
    true_m = torch.tensor([10, torch.nan, torch.inf, 0])
    assert depth_loss(torch.tensor([10.0, 3, 900, 3]).log(), true_m) == 0
    assert depth_loss(torch.tensor([10.0, 3, 15, 3]).log(), true_m) > 0.1
    labels = torch.tensor([[[0, 1, UNLABELLED]]]).repeat(1, 500, 1)
    logits = 20 * torch.tensor([[[[1.0, 0, 1]], [[0, 1, 0]]]]).repeat(1, 1, 500, 1)
    assert label_loss(logits, labels) < 0.01 < 1 < label_loss(-logits, labels)
