"""How much is left to the model. Every workaround for a small one is in `small.py`."""

from tabmate_llm_worker.model.profiles import Profile
from tabmate_llm_worker.policy.default import DirectCall, Planning, Policy
from tabmate_llm_worker.policy.small import SmallModelPolicy

__all__ = ["DirectCall", "Planning", "Policy", "policy_for"]


def policy_for(profile: Profile) -> Policy:
    return SmallModelPolicy() if profile.is_small else Policy()
