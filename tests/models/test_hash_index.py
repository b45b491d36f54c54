import numpy as np
import pytest

from tabdeep import RunError
from tabdeep.jit import get_cached_kernel
from tabdeep.models.hash_index import MISSING_ROW, HashIndex, find_row, insert_key


def test_colliding_keys_keep_their_rows_as_the_index_grows_until_it_is_full():
    index, keys = HashIndex.allocate(1501), np.arange(1500, dtype=np.uint64) << np.uint64(9)
    insert, find = get_cached_kernel(insert_key), get_cached_kernel(find_row)
    assert [insert(index, key) for key in keys] == list(range(1, 1501))
    assert [find(index, key) for key in keys] == list(range(1, 1501))
    assert find(index, np.uint64(1)) == MISSING_ROW and index.slot_count == 4096
    with pytest.raises(RunError, match="visited states exceed the limit"):
        insert(index, np.uint64(1))


def test_more_stored_keys_than_the_capacity_are_refused():
    with pytest.raises(ValueError, match="expected 1 to 4 int64 keys"):
        HashIndex.allocate(4).set_keys(np.arange(5))
