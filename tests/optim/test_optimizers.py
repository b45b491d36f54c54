import copy

import torch

from tabdeep.optim import FlatAdam


def test_flat_adam_matches_torch_adam_with_clipping():
    network = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.Linear(4, 1))
    reference = copy.deepcopy(network)
    optimizer = FlatAdam(network.parameters(), torch.tensor(0.01), 2.0)
    reference_optimizer = torch.optim.Adam(reference.parameters(), 0.01)
    for scale in (0.1, 10, 1, 5):
        inputs = torch.randn(8, 3) * scale
        gradients = torch.autograd.grad(network(inputs).square().mean(), optimizer.parameters)
        with torch.no_grad():
            optimizer.step(gradients)
        reference_optimizer.zero_grad()
        reference(inputs).square().mean().backward()
        torch.nn.utils.clip_grad_norm_(reference.parameters(), 2.0)
        reference_optimizer.step()
    for actual, expected in zip(network.parameters(), reference.parameters(), strict=True):
        assert torch.allclose(actual, expected, atol=1e-5)
