"""Action masks, and the distribution of a policy's actions."""

import torch
from torch.distributions import Distribution

# Finite, as 0 times -inf in an entropy would be NaN.
ILLEGAL_ACTION_VALUE = -1e30


def mask_actions(values: torch.Tensor, action_mask: torch.Tensor | None) -> torch.Tensor:
    """Lower the illegal actions' Q-values or logits, so that no maximum or softmax selects them.

    Args:
        values: [..., actions].
        action_mask: [..., actions], true for a legal action. None or of width 0 allows all.
    """
    if action_mask is None or action_mask.shape[-1] == 0:
        return values
    return values.masked_fill(~action_mask, ILLEGAL_ACTION_VALUE)


class FastCategorical(Distribution):
    """The part of `torch.distributions.Categorical` that a loss needs, over the legal actions.

    The actions are the first dimension of `log_probs`, as PyTorch is slow along a short last one.
    """

    def __init__(self, logits: torch.Tensor, action_mask: torch.Tensor | None = None) -> None:
        super().__init__(batch_shape=logits.shape[:-1], validate_args=False)
        self.log_probs = mask_actions(logits, action_mask).movedim(-1, 0).log_softmax(0)

    def log_prob(self, value: torch.Tensor) -> torch.Tensor:
        return self.log_probs.gather(0, value.unsqueeze(0)).squeeze(0)

    def entropy(self) -> torch.Tensor:
        return -(self.log_probs.exp() * self.log_probs).sum(0)
