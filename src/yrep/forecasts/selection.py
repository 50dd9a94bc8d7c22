"""Records that are scored are those that a `select` step left, so their number is fixed."""

from collections.abc import Iterable
from dataclasses import replace

from yrep.spec.spec import Spec


def given_selection(spec: Spec, outcomes: Iterable[str]) -> Spec:
    """Each record has its law given that it was kept, which a step that reads no outcome does not change."""
    names = {"y", *outcomes}
    recording = {
        outcome: tuple(
            replace(step, kind="truncate") if step.kind == "select" else step
            for step in steps
            if step.kind != "select" or names & {node.name for node in step.expressions[""].names()}
        )
        for outcome, steps in spec.recording.items()
    }
    return replace(spec, recording=recording, population=None)
