"""Evaluating a run: every evaluator on every view, before and after each restoring attack."""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from itertools import product
from pathlib import Path

from accelerate.utils import broadcast_object_list, gather_object

from optibench.core.descent import cores_for_torch
from optibench.core.errors import ModelUnavailableError
from optibench.core.storage.run import Run
from optibench.core.types import FilePath, Progress, silent, tracked
from optibench.core.version import VERSION
from optibench.experiments.attacks.deconvolution import BEST
from optibench.experiments.evaluation.cache import Cache
from optibench.experiments.evaluation.captured import compared
from optibench.experiments.evaluation.comparison import make_views
from optibench.experiments.evaluation.evaluator import Evaluator, NotRunError, Study, choose_evaluators
from optibench.experiments.evaluation.gallery import choose_gallery, typical_face_width, write_gallery
from optibench.experiments.evaluation.pictures import Pictures
from optibench.experiments.evaluation.restoring import NETWORK, Restorers, deconvolved
from optibench.experiments.evaluation.results import NotRun, Results, folder_of
from optibench.experiments.evaluation.scenes import Scenes
from optibench.experiments.evaluation.sections import Tally
from optibench.experiments.evaluation.settings import Settings
from optibench.experiments.networks.running import ranks


def evaluate(run_file: FilePath, settings: Settings | None = None, progress: Progress = silent) -> Results:
    """The results, the cache and the trained attackers go into the folder `RUN.evaluation`.

    Under `torchrun` every process calls this, and they share the work through that folder.
    """
    settings, folder = settings or Settings(), folder_of(run_file)
    chosen = choose_evaluators(settings)
    with Run.open(run_file) as run, cores_for_torch():
        # Processes must agree on the scenes of a run that is still growing.
        ranks().wait_for_everyone()
        summary, (conditions, scored) = broadcast_object_list([run.summary(), compared(run)])
        now = datetime.now(UTC).isoformat(timespec="seconds")
        results = Results(
            software=f"optibench {VERSION}", created=now, run=summary, settings=settings.stored(), scenes=len(scored)
        )
        for condition in summary["conditions"]:
            if not condition["captures"]:
                _skipped(results, "Every evaluator", "it has no captures", condition["name"])
        if scored:
            scenes = Scenes(run, scored, settings.train, settings.train_photos, progress)
            cache = Cache(folder / "cache", progress)
            plain = [Pictures.of(view, cache) for view in make_views(scenes, conditions, settings, cache)]
            study = Study(
                scenes, plain[0], settings, choose_gallery(scenes, settings.gallery), folder / "networks", progress
            )
            results.views = [pictures.view.facts for pictures in plain]
            _score(study, plain, chosen, folder, results)
    if ranks().is_main_process:
        results.save(folder)
    ranks().wait_for_everyone()
    return Results.load(folder)


def _score(
    study: Study, plain: list[Pictures], chosen: dict[type[Evaluator], bool], folder: Path, results: Results
) -> None:
    tallies = [Tally(made) for kind, asked in chosen.items() if (made := _prepared(kind, asked, study, results))]
    restorers = Restorers(study.settings.restorer, study.networks, study.progress)
    attacks: dict[str, Callable[[Pictures], Pictures]] = {
        "Deconvolution": partial(deconvolved, method=BEST),
        NETWORK.capitalize(): restorers,
    }
    attacked, every = any(tally.evaluator.kind == "attack" for tally in tallies), []
    for pictures in tracked(plain, "Evaluating the views", study.progress):
        view, own = pictures.view.facts, [pictures]
        for name, attack in attacks.items() if attacked and view.hides else ():
            try:
                own.append(attack(pictures))
            except NotRunError as error:
                _skipped(results, name, str(error), view.name)
        for each, tally in product(own, tallies):
            # What restoring does for utility is told for the run's own captures alone, and by the last attack.
            if tally.evaluator.kind == "attack" or each is pictures or (view.kind == "captured" and each is own[-1]):
                try:
                    tally.add(each)
                except NotRunError as error:
                    _skipped(results, tally.evaluator.title, str(error), view.name)
        every += own
    results.sections = [tally.section() for tally in tallies]
    results.learning = list(restorers.learning)
    for tally in tallies:
        results.learning += tally.learning
        results.not_run += [NotRun(what=what, why=why) for what, why in tally.evaluator.not_run.items()]
    if ranks().is_main_process:
        results.face_width = typical_face_width(study)
        results.gallery = write_gallery(study, every, folder / "gallery")


def _prepared(kind: type[Evaluator], asked: bool, study: Study, results: Results) -> Evaluator | None:
    """If one process cannot load a model, all leave its evaluator out, or they would wait for each other."""
    evaluator, failures = None, []
    try:
        if not asked:
            raise NotRunError("it was not asked for")
        evaluator = kind(study)
    except (NotRunError, ModelUnavailableError) as error:
        failures.append(NotRun(what=kind.title, why=str(error), unavailable=isinstance(error, ModelUnavailableError)))
    results.not_run += (failures := gather_object(failures))[:1]
    return None if failures else evaluator


def _skipped(results: Results, what: str, why: str, view: str) -> None:
    """Views that lack the same for the same reason are listed together."""
    for each in results.not_run:
        if (each.what, each.why) == (what, why):
            each.views = list(dict.fromkeys([*each.views, view]))
            return
    results.not_run.append(NotRun(what=what, why=why, views=[view]))
