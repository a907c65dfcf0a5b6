"""The first day with real hardware: a report of what it does, for its owner to send back."""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from optibench.core.bench import Bench
from optibench.core.bench.registry import KINDS
from optibench.core.errors import InputError, OptibenchError
from optibench.core.files import check_suffix, replacing
from optibench.core.operator import Operator, at_the_terminal
from optibench.core.settings import BenchSettings
from optibench.core.types import FilePath
from optibench.drivers.dmp40 import Dmp40
from optibench.drivers.dmp40.checklist import Checklist
from optibench.workflows.doctor import Diagnosis, diagnose

FORMAT, VERSION = "optibench.first-day", 1


def first_day(
    bench: FilePath, out: FilePath, *, with_faults: bool = False, operator: Operator = at_the_terminal
) -> dict[str, Any]:
    """Run the mirror's checklist and the doctor, and write what they found as JSON, also if nothing works."""
    check_suffix(out, "the report", ".json")
    if Path(out).exists():
        raise InputError(f"{out}: already exists; choose another name")
    diagnosis, checklist, settings, stopped = diagnose(bench), {}, None, None
    try:
        settings = BenchSettings.load(bench)
        with _open(settings, diagnosis, operator) as opened:
            if isinstance(opened.mirror, Dmp40):
                checklist = Checklist(opened, opened.mirror, operator).run(with_faults)
            else:
                stopped = 'the checklist is for a mirror with driver = "dmp40"'
    except OptibenchError as error:
        stopped = str(error)
    report = {
        "format": FORMAT,
        "version": VERSION,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "checklist": checklist,
        "stopped": stopped,
        "doctor": diagnosis.summary(),
        "settings": settings and settings.model_dump(mode="json"),
    }
    with replacing(out) as temporary:
        temporary.write_text(json.dumps(report, indent=1, ensure_ascii=False), encoding="utf-8")
    return report


def _open(settings: BenchSettings, diagnosis: Diagnosis, operator: Operator) -> Bench:
    """The checklist takes no frame, so it runs without the devices that the doctor finds at fault."""
    at_fault = {finding.where for finding in diagnosis.findings if finding.level == "fault"}
    absent = {}
    for kind in at_fault & KINDS.keys() - {"mirror"}:
        table = settings.table(kind)
        own: dict[str, Any] = {key: getattr(table, key) for key in type(table).model_fields} | {"driver": "sim"}
        absent[kind] = type(table).model_construct(**own)
    return Bench.open(settings.model_copy(update=absent), operator)
