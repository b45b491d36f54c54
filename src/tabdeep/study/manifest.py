"""study.json, which maps runs to directories and keeps a changed study from reusing old runs."""

import itertools
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tabdeep.errors import InputError
from tabdeep.study.continuation import Entry, load_stored_settings
from tabdeep.study.runs import TRACKING_SETTINGS, StudyRun
from tabdeep.study.selection import MethodTuning
from tabdeep.utils import run_files
from tabdeep.utils.files import get_latest_path, write_json

MAX_DIRECTORY_NAME_LENGTH = 100
# Every version has stored these keys in each entry of study.json and trials.json.
REQUIRED_KEYS = {
    "runs": {"folder", "env", "algo", "seed", "settings"},
    "trials": {"settings", "score"},
}


@dataclass
class Manifest:
    """The content of study.json."""

    directory: Path
    metadata: dict[str, Any]
    plan: dict[str, StudyRun]  # by path, relative to `directory`
    tunings: list[MethodTuning] = field(default_factory=list)

    @property
    def path(self) -> Path:
        return self.directory / run_files.MANIFEST_FILE

    def save(self) -> None:
        tunings = [tuning.model_dump(mode="json") for tuning in self.tunings]
        entries = [_make_entry(run, path) for path, run in self.plan.items()]
        write_json(self.path, self.metadata | {"tuning": tunings, "runs": entries})


def read_record(directory: Path | None, file_name: str, entries_key: str) -> dict[str, Any]:
    """Read the JSON file of a stored study or search. Returns {} if `directory` is unused."""
    if directory is None:
        return {}
    path = get_latest_path(directory / file_name)
    if not path.is_file():
        if (directory / run_files.CONFIG_FILE).exists():
            raise InputError(f"{directory} holds a single run. Choose a new --out.")
        run_files.check_unused(directory)
        return {}
    try:
        record = json.loads(path.read_bytes())
        if all(
            REQUIRED_KEYS[entries_key] <= set(entry) and isinstance(entry["settings"], dict)
            for entry in record[entries_key]
        ):
            return record
    except (ValueError, KeyError, TypeError):
        pass
    raise InputError(f"{path} is empty, truncated or damaged. Restore it, or choose a new --out.")


def get_stored_paths(record: Mapping[str, Any]) -> set[str]:
    return {entry["folder"] for entry in record.get("runs", [])}


def format_differences(stored: Mapping[str, Any], current: Mapping[str, Any]) -> list[str]:
    return [
        f"{name} was {stored.get(name)!r:.60} and is now {current.get(name)!r:.60}"
        for name in {**stored, **current}
        if stored.get(name) != current.get(name) and name not in TRACKING_SETTINGS
    ]


def assign_run_directories(
    runs: list[StudyRun], record: Mapping[str, Any], study_directory: Path | None
) -> dict[str, StudyRun]:
    """Map relative paths to runs. Raises InputError if a run in `record` changed or is missing."""
    algos = {run.settings.algo for run in runs}
    stored_entries = [
        _add_missing_settings(entry) if entry["algo"] in algos else entry
        for entry in record.get("runs", [])
    ]
    runs_by_key = {_get_run_key(_make_entry(run, "")): run for run in runs}
    paths = {_get_run_key(entry): entry["folder"] for entry in stored_entries}
    for entry in stored_entries:
        run = runs_by_key.get(_get_run_key(entry))
        if change := _format_transfer_change(entry, run) if run else _format_change(entry, runs):
            raise InputError(
                f"{study_directory} holds a different study: {change}. Choose a new --out."
            )
    used_paths = {path.lower() for path in paths.values()}
    for key, run in runs_by_key.items():
        if key not in paths:
            paths[key] = _find_unused_path(run, used_paths)
            used_paths.add(paths[key].lower())
    return {paths[key]: run for key, run in runs_by_key.items()}


def _make_entry(run: StudyRun, path: str) -> Entry:
    settings = run.values
    return {
        "folder": path,
        **{name: settings[name] for name in ("env", "algo", "seed")},
        "label": run.label,
        "panel": run.panel,
        "varied": run.varied,
        "given": sorted(run.explicit_names),
        "budget_scale": run.budget_scale,
        "transfer": run.transfer,
        "settings": settings | {"sample": run.sample},
    }


def _add_missing_settings(entry: Entry) -> Entry:
    """Return `entry` with the default of each setting that was introduced after it was stored."""
    settings = load_stored_settings(entry["settings"] | {"algo": entry["algo"]})
    sample = entry["settings"].get("sample", False)
    return entry | {"settings": settings.model_dump(mode="json") | {"sample": sample}}


def _get_run_key(entry: Entry) -> str:
    settings = {
        name: value for name, value in entry["settings"].items() if name not in TRACKING_SETTINGS
    }
    return json.dumps([entry.get("label"), entry.get("panel"), settings], sort_keys=True)


def _format_change(stored: Entry, runs: list[StudyRun]) -> str:
    names = ("env", "label", "panel", "seed")
    entries = (_make_entry(run, "") for run in runs)
    matches = [entry for entry in entries if all(entry[name] == stored.get(name) for name in names)]
    if not matches:
        return f"this one lacks its run {stored.get('folder')}"
    differences = (format_differences(stored["settings"], entry["settings"]) for entry in matches)
    fewest_differences = min(differences, key=len)
    return f"in {stored.get('folder')}, {', '.join(fewest_differences)}"


def _format_transfer_change(stored: Entry, run: StudyRun) -> str:
    """Return "" unless one of the stored run's changed tasks was edited or removed."""
    transfer = stored.get("transfer", {})
    differences = format_differences(
        transfer, {label: run.transfer.get(label) for label in transfer}
    )
    return f"in {stored['folder']}, transfer {differences[0]}" if differences else ""


def _find_unused_path(run: StudyRun, used_paths: set[str]) -> str:
    name = re.sub(r"[^\w.]+", "-", run.title, flags=re.ASCII)[-MAX_DIRECTORY_NAME_LENGTH:]
    stem = f"runs/{name.strip('-.')}"
    paths = (f"{stem}-{index}" if index > 1 else stem for index in itertools.count(1))
    return next(path for path in paths if path.lower() not in used_paths)
