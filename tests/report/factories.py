"""Synthetic run and study directories, so that tests know the expected result."""

import json

from tabdeep.report.conclusions import build_answer
from tabdeep.report.discovery import find_runs
from tabdeep.report.grouping import group_runs

AGENTS = {
    "table": {"kind": "table", "parameters": 32_000, "bytes": 128_000, "action_seconds": 2e-6},
    "tiles": {"kind": "tiles", "parameters": 1_500, "bytes": 6_000, "action_seconds": 4e-6},
    "mlp": {"kind": "network", "parameters": 5_000, "bytes": 20_000, "action_seconds": 3e-5},
}
METRICS_HEADER = ["frames", "seconds", "episodes", "train_return", "eval_return"]


def write_rows(path, header, rows):
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in [header, *rows]))


def make_evaluation(score, seed=0, **overrides):
    """Return an evaluation of 100 episodes whose 95% interval is `score` ± 1."""
    return {
        "episodes": 100,
        "seed": seed,
        "sample": False,
        "max_steps": 200,
        "return_mean": score,
        "return_ci95": [score - 1, score + 1],
        "success_rate": 1.0,
        "optimum": {"value": 425.0, "kind": "upper bound", "gap": 425 - score},
    } | overrides


def make_run(
    run_directory,
    algo="dqn",
    seed=0,
    score=100.0,
    *,
    seconds=1.0,
    curve=None,
    episode_log=(),
    summary=(),
    evaluation=(),
    agent=(),
    **settings,
):
    """Write a finished run.

    `curve` has the rows of metrics.csv, and `episode_log` the return and length of each episode.
    `summary`, `evaluation` and `agent` override keys of the corresponding records.
    """
    settings = {"algo": algo, "env": "gridworld", "seed": seed, "frames": 1000} | settings
    frames = settings["frames"] or 1000
    model = settings.get("model", "mlp" if algo in ("dqn", "ppo") else "table")
    content = {
        "status": "done",
        "frames": frames,
        "episodes": 10,
        "train_seconds": seconds,
        "agent": AGENTS[model] | dict(agent),
        "evaluation": make_evaluation(score, seed) | dict(evaluation),
    } | dict(summary)
    run_directory.mkdir(parents=True)
    (run_directory / "config.yaml").write_text(json.dumps(settings))  # JSON is YAML
    (run_directory / "summary.json").write_text(json.dumps(content))
    rows = curve or [(frames / 10, seconds / 10, 1, -50, -50), (frames, seconds, 10, score, "")]
    write_rows(run_directory / "metrics.csv", METRICS_HEADER, rows)
    episodes = [(number, *episode) for number, episode in enumerate(episode_log, start=1)]
    write_rows(run_directory / "episodes.csv", ["episode", "return", "length"], episodes)
    return run_directory


def make_seeds(root, algo, scores, *, seconds=1.0, label="", panel="", varied=(), **options):
    """Write a run for each score, and return their entries for `make_study`.

    Seed i takes i% longer than `seconds`. An option that is callable is called with the seed.
    """
    entries, first_index = [], len(list(root.glob("run-*")))
    for seed, score in enumerate(scores):
        name = f"run-{first_index + seed:03}"
        values = {key: value(seed) if callable(value) else value for key, value in options.items()}
        run_seconds = seconds * (1 + seed / 100)
        make_run(root / name, algo, seed, score, seconds=run_seconds, **values, **dict(varied))
        entries.append(
            {"folder": name, "algo": algo, "env": options.get("env", "gridworld"), "seed": seed}
            | {"label": label or algo, "panel": panel, "varied": dict(varied)}
        )
    return entries


def make_study(root, entries, **fields):
    study = {"name": "trial", "command": "tabdeep compare --seeds 5", "runs": entries}
    (root / "study.json").write_text(json.dumps(study | fields))


def make_returns(mean):
    """Return five scores with this mean and a variance of 2.5."""
    return [mean - 2, mean - 1, mean, mean + 1, mean + 2]


def load_comparisons(root):
    return group_runs(find_runs([root]))


def load_comparison(root):
    (comparison,) = load_comparisons(root)
    return comparison


def get_answer_text(root):
    return " ".join(build_answer(load_comparison(root)))
