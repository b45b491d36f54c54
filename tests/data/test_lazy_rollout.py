import torch
from helpers import make_small_settings, make_trainer


def test_lazy_rollout_collects_the_batches_of_a_forward_pass_at_each_step():
    settings = make_small_settings(
        "ppo", width=192, num_envs=40, batch_frames=800, frames=2400, max_steps=15
    )
    trainers = [make_trainer(**settings) for _ in range(2)]
    lazy, reference = (trainer.collector for trainer in trainers)
    assert lazy.lazy_rollout is not None
    reference.lazy_rollout = None
    for actual, expected in zip(lazy, reference, strict=True):
        assert (actual == expected).all()
        for trainer in trainers:  # the cached outputs must not outlive the batch
            with torch.no_grad():
                trainer.algorithm.model.head.bias[0] += 1


def test_padding_does_not_keep_the_observations_of_earlier_passes():
    settings = make_small_settings("ppo", width=192, num_envs=40, batch_frames=800, frames=800)
    collector = make_trainer(**settings).collector
    collector.start_batch()
    observations = collector.lazy_rollout.cache.requested_observations
    assert (observations == observations[0]).all()
