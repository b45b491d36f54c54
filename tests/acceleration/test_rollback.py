import numpy as np
import torch

from tabdeep.acceleration.rollback import Rollback


def test_restore_undoes_writes_to_zero_pages_used_pages_and_generators():
    array = np.zeros(3_000, np.float32)
    array[1_500] = 1.0
    tensor, rollback = torch.from_numpy(array), Rollback()
    rollback.save([array[10:]], set())
    array[[0, 1_501, 2_999]] = 2.0
    rollback.save([tensor], set())
    tensor[1_500] = 3.0
    draw = torch.rand(())
    rollback.restore()
    assert array.nonzero()[0].tolist() == [1_500] and array[1_500] == 1
    assert torch.rand(()) == draw
