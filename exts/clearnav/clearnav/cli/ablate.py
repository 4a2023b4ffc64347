"""`clearnav ablate`"""

import json
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clearnav.cli import DEVICE_HELP, verb_parser
from clearnav.cli.evaluate import progress
from clearnav.cli.trial_options import SUITE_HELP, add_output_options, check_outputs, trial_of, write_outputs
from clearnav.errors import InputError
from clearnav.files import write_json
from clearnav.learn.config import TrainConfig

if TYPE_CHECKING:
    from clearnav.evaluate.trial import Trial

TERMS = ("proximity", "slip", "look-ahead")
ARMS = {"none": (), **{term: (term,) for term in TERMS}, "all": TERMS}
"""Which of the paper's three terms each arm keeps."""
STEPS = 1_500_000


def common_config() -> TrainConfig:
    """The default preset without cruise, which rewards flying where the camera looks, as two of the terms do."""
    config = TrainConfig(steps=STEPS)
    return replace(config, objective=replace(config.objective, weights=replace(config.objective.weights, cruise=0.0)))


def arm_config(common: TrainConfig, arm: str, seed: int) -> TrainConfig:
    objective, kept = common.objective, ARMS[arm]
    weights = replace(objective.weights, **{term: 0.0 for term in ("proximity", "slip") if term not in kept})
    objective = replace(objective, weights=weights, look_ahead=objective.look_ahead if "look-ahead" in kept else None)
    return replace(common, objective=objective, seed=seed)


def _check_same(folder: Path, config: TrainConfig) -> None:
    from clearnav.learn.run import Run

    if (folder / "config.json").exists() and replace(Run(folder).config, workers=None) != replace(config, workers=None):
        raise InputError(f"{folder} was trained with other settings: give those again, or choose another --out")


def _finish(folder: Path, config: TrainConfig, device: str) -> None:
    """Train whatever is left of a run."""
    from clearnav.learn.trainer import resume, train
    from clearnav.policy import POLICY_FILE

    if not (folder / "config.json").exists():
        train(config, folder, device)
    elif not (folder / POLICY_FILE).exists():
        resume(folder, device)


def _score(folder: Path, trial: "Trial", flights: int, device: str) -> dict[str, Any]:
    """The run's score, which is flown unless its folder holds it."""
    from clearnav.policy import Policy

    policy, file = Policy(folder), folder / "score.json"
    setup = json.loads(json.dumps(trial.setup))
    wanted = {
        "sha256": policy.sha256,
        "suite": trial.suite,
        "flights": flights * len(trial.scenarios),
        "setup": setup,
    }
    with suppress(OSError, ValueError):
        if wanted.items() <= (scored := json.loads(file.read_bytes())).items():
            return scored
    with progress(f"flying {folder.name}") as advance:
        write_json(file, scored := trial.fly([policy], flights, device, advance))
    return scored


def main(arguments: list[str]) -> None:
    parser = verb_parser("ablate")
    parser.epilog = f"Any setting of `clearnav train` applies to all runs, such as --steps (default: {STEPS:,})."
    where = "where the runs go; the same command picks up there (default: runs/ablation)"
    parser.add_argument("--out", type=Path, default=Path("runs/ablation"), metavar="DIR", help=where)
    parser.add_argument("--seeds", type=int, default=3, metavar="N", help="runs of each arm (default: 3)")
    parser.add_argument("--suite", default="static", help=SUITE_HELP)
    parser.add_argument("--flights", type=int, default=128, metavar="N", help="in each scenario (default: 128)")
    parser.add_argument("--device", default="auto", help=DEVICE_HELP)
    add_output_options(parser)
    options, settings = parser.parse_known_args(arguments)
    if not 1 <= options.seeds <= 100:
        parser.error(f"--seeds must be from 1 to 100, not {options.seeds}")

    from clearnav.cli.train import read_settings
    from clearnav.evaluate import ablation
    from clearnav.evaluate.flights import POINT_MASS, check_count
    from clearnav.evaluate.table import show
    from clearnav.sim.device import resolve_device

    common = read_settings(common_config(), settings)
    if common.minutes:
        parser.error("runs must be equally long to be compared: give --steps, and not --minutes")
    if common.preset != "default":
        parser.error("the ablation is of the default preset: give single settings, and not --preset")
    check_count(options.flights)
    trial, device = trial_of(options.suite, False, None, POINT_MASS), resolve_device(options.device)
    runs = {
        options.out / f"{arm}_seed{seed}": (arm, arm_config(common, arm, seed))
        for seed, arm in product(range(common.seed, common.seed + options.seeds), ARMS)
    }
    for folder, (_, config) in runs.items():
        _check_same(folder, config)
    check_outputs(options, [])
    scores: dict[str, list[dict[str, Any]]] = {arm: [] for arm in ARMS}
    for number, (folder, (arm, config)) in enumerate(runs.items(), 1):
        _finish(folder, config, options.device)
        scores[arm].append(_score(folder, trial, options.flights, device))
        print(f"run {number} of {len(runs)}, {folder.name}: {scores[arm][-1]['success_pct']:.1f} % success", flush=True)
    document = ablation.summarise(scores, common.steps)
    write_json(options.out / "ablation.json", document)
    show(tables := ablation.tables(document))
    write_outputs(options, document, ablation.records(document), tables)
    if options.report:
        ablation.write_report(options.report, document)
