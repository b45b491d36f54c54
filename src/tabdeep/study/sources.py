"""Detecting edits to the user's code, after which results would not be comparable."""

from collections.abc import Iterable, Mapping
from typing import Any

from tabdeep.utils.source_hashes import SourceHashes, check_sources_unchanged, compute_source_hashes
from tabdeep.utils.user_code import get_code_names


def hash_user_code(all_values: Iterable[Mapping[str, Any]]) -> SourceHashes:
    """Hash the code that any of these settings name."""
    name_lists = (names for values in all_values for names in get_code_names(values).values())
    return compute_source_hashes(*sorted(set().union(*name_lists)))


def check_study_sources(hashes: SourceHashes) -> None:
    advice = "Results of different code are not comparable. Restore it, or choose a new --out."
    check_sources_unchanged(hashes, "this study or search began", advice)
