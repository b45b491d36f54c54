"""Tracing a function and lowering it, and comparing the program with PyTorch."""

import pytest
import torch

from tabdeep.acceleration.native import lower_trace
from tabdeep.acceleration.native.storage import get_storages, get_tensors
from tabdeep.acceleration.replay import make_step
from tabdeep.acceleration.rollback import Rollback
from tabdeep.acceleration.tracing import OperationTracer


class Harness:
    @staticmethod
    def trace(function, *inputs):
        rollback = Rollback()
        tracer = OperationTracer(2**30, rollback)
        outputs = get_tensors(tracer.trace(function, *inputs))
        assert not tracer.is_abandoned
        rollback.restore()
        return tracer.operations, outputs

    def lower(self, function, *inputs, is_exact=False):
        """The program and its outputs, which hold a wrong value until it runs."""
        operations, outputs = self.trace(function, *inputs)
        input_addresses = get_storages(inputs).keys()
        for address, storage in get_storages(outputs).items():
            if address not in input_addresses:
                storage.fill_(1)
        return lower_trace(operations, outputs, make_step, is_exact=is_exact), outputs

    def assert_matches_eager(self, function, *inputs, fallback_names=(), rtol=1e-5, atol=1e-6):
        """Compares the outputs, and the whole storage of each input to catch stray writes."""
        program, outputs = self.lower(function, *inputs)
        assert program.fallback_names == list(fallback_names)
        storages = [
            torch.empty(0, dtype=tensor.dtype).set_(tensor.untyped_storage())
            for tensor in get_tensors(inputs)
        ]
        initial_values = [storage.clone() for storage in storages]
        expected = [t.detach().clone() for t in get_tensors(function(*inputs)) + storages]
        for _ in range(2):  # the second call finds stale values in the scratch memory
            for storage, values in zip(storages, initial_values, strict=True):
                storage.copy_(values)
            program()
            actual = [tensor.detach() for tensor in outputs + storages]
            torch.testing.assert_close(actual, expected, rtol=rtol, atol=atol, equal_nan=True)
        return program


@pytest.fixture(scope="session")
def harness():
    return Harness()
