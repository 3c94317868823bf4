"""The outcome of `explain`: as JSON, and in words and tables."""

from dataclasses import dataclass
from typing import Any

from mlagents_tf.core.commands import join_command
from mlagents_tf.tools.compare.statistics import Estimate, Judgement
from mlagents_tf.tools.compare.tables import Table, estimate_text, number
from mlagents_tf.tools.explain.differences import Difference
from mlagents_tf.tools.explain.search import Cause
from mlagents_tf.tools.explain.trials import Trial

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Explanation:
    """What `explain` returns. `to_dict()` is what the command prints with `--json`."""

    behavior: str
    baseline: list[str]
    candidate: list[str]
    """Each side's overrides."""
    differences: dict[str, Difference]
    judgement: Judgement
    margin: float
    causes: list[Cause]
    """The largest first."""
    closed: Estimate | None
    """On fresh seeds, the effect of all causes together."""
    unexplained: Estimate
    """The candidate's lead over that; without a cause, the whole gap."""
    flags: list[str]
    """Overrides that turn the baseline into one with all causes flipped."""
    trials: list[Trial]
    notes: list[str]
    is_complete: bool

    @property
    def verdict(self) -> str:
        return self.judgement.verdict

    @property
    def difference(self) -> float:
        """The candidate's final return less the baseline's."""
        return self.judgement.difference.value

    @property
    def interval(self) -> tuple[float, float] | None:
        return self.judgement.difference.interval

    @property
    def considered(self) -> list[str]:
        """The differences that act on this config."""
        return list(self.differences)

    @property
    def runs(self) -> int:
        return sum(len(trial.seeds) for trial in self.trials)

    @property
    def command_line(self) -> str:
        return join_command(word for flag in self.flags for word in ("--set", flag))

    def to_dict(self) -> dict[str, Any]:
        return {
            "version": FORMAT_VERSION,
            "behavior": self.behavior,
            "verdict": self.judgement.verdict,
            "difference": self.judgement.difference.value,
            "interval": self.judgement.difference.interval,
            "margin": self.margin,
            "seeds_needed": self.judgement.seeds_needed,
            "considered": list(self.differences),
            "causes": [
                {
                    "name": cause.name,
                    "defect": self.differences[cause.name].defect or None,
                    "effect": cause.effect.value,
                    "interval": cause.effect.interval,
                    "together_with": cause.together_with,
                }
                for cause in self.causes
            ],
            "closed": self.closed and self.closed._asdict(),
            "unexplained": self.unexplained._asdict(),
            "flags": self.flags,
            "runs": self.runs,
            "complete": self.is_complete,
            "experiments": [
                {**trial._asdict(), "folder": str(trial.folder), "scores": trial.scores.tolist()}
                for trial in self.trials
            ],
            "notes": self.notes,
        }

    def label(self, cause: Cause) -> str:
        defect = self.differences[cause.name].defect
        partners = f", only with {' and '.join(cause.together_with)}" if cause.together_with else ""
        return f"{cause.name} ({defect}){partners}" if defect else f"{cause.name}{partners}"

    def causes_table(self) -> Table:
        rows = [
            [self.label(cause), estimate_text(cause.effect, "+"), self.describe(cause.name)]
            for cause in self.causes
        ]
        return Table("Causes, on fresh seeds, with 95% intervals", ["Cause", "Effect", "What changes"], rows)

    def describe(self, name: str) -> str:
        difference = self.differences[name]
        state = difference.changes.get(f"corrections.{name}")
        return difference.meaning if state is None else f"{'On' if state else 'Off'}: {difference.meaning}"

    def differences_table(self) -> Table:
        rows = [[name, each.defect, self.describe(name)] for name, each in self.differences.items()]
        return Table("Differences that can act here", ["Name", "Defect", "In the candidate"], rows)

    def trials_table(self) -> Table:
        rows = []
        for trial in self.trials:
            is_all = bool(trial.flipped) and len(trial.flipped) == len(self.differences)
            flipped = (
                "Everything: the candidate" if is_all else ", ".join(trial.flipped) or "Nothing: the baseline"
            )
            rows.append([flipped, f"{trial.seeds[0]} to {trial.seeds[-1]}", number(trial.scores.mean())])
        return Table(f"The experiments: {self.runs} runs", ["Flipped", "Seeds", "Final return"], rows)

    def summary(self) -> str:
        gap, verdict = self.judgement.difference, self.judgement.verdict
        text = f"The candidate's final return less the baseline's is {estimate_text(gap, '+')}."
        if not self.differences:
            return "The two sides compute the same on this config and scene, so there is no gap to explain."
        if verdict == "equivalent":
            return f"{text} That is within the margin of {number(self.margin)}, so no cause was looked for."
        if verdict == "inconclusive":
            seeds = self.judgement.seeds_needed
            advice = f" About {seeds:,} seeds would settle it." if seeds else ""
            return f"{text} No gap is shown, so no cause was looked for.{advice}"
        if self.closed is None:
            if not self.is_complete:
                return f"{text} The search for its cause is unfinished."
            return f"{text} No cause was confirmed: the gap may be spread over many, or need more seeds."
        whole = self.closed.value + self.unexplained.value
        share = f", or {self.unexplained.value / whole:z.0%} of the gap on those seeds" if whole else ""
        return (
            f"{text} On fresh seeds the causes together give {estimate_text(self.closed, '+')}, and leave "
            f"{estimate_text(self.unexplained, '+')} unexplained{share}."
        )
