import torch

from tabdeep.optim.minibatches import EpochLoop


def test_each_epoch_has_each_row_once_with_its_columns_aligned():
    minibatches = []
    samples = {"action": torch.arange(10), "twice": torch.arange(10) * 2}
    EpochLoop(lambda minibatch: minibatches.append(minibatch) or {}, None)(samples, 2, 4)
    assert [len(minibatch["action"]) for minibatch in minibatches] == [4, 4, 2] * 2
    first, second = torch.cat([part["action"] for part in minibatches]).view(2, 10).tolist()
    assert sorted(first) == sorted(second) == list(range(10)) and first != second
    assert all(torch.equal(part["twice"], part["action"] * 2) for part in minibatches)
