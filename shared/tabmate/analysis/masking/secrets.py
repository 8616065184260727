"""Credentials, taken out of a tool's error."""

from tabmate_probe.masking.secrets import mask_secrets

__all__ = ["mask_secrets"]
