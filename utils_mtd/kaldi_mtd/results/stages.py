"""The stages of an analysis."""

from enum import IntEnum


class Stage(IntEnum):
    CHECK_INPUTS = 0
    AUGMENT = 1
    DECODE_AUGMENTED = 2
    MEASURE = 3
    COUNT_ERRORS = 4
    CORRELATE = 5
    DIAGNOSE = 6
    PREDICT = 7
    REPORT = 8

    @property
    def prerequisites(self) -> list[Stage]:
        """The stages whose results for the same set this stage reads."""
        earlier_stages = [stage for stage in Stage if Stage.MEASURE <= stage < self]
        return [stage for stage in earlier_stages if (self, stage) != (Stage.PREDICT, Stage.DIAGNOSE)]

    @property
    def dependents(self) -> list[Stage]:
        return [stage for stage in Stage if self in stage.prerequisites]

    @property
    def task_name(self) -> str:
        """The name of the task that writes this stage's files in a scoring_mtd directory."""
        return f"stage{self.value}"

    @property
    def summary_name(self) -> str:
        """The path of this stage's StageSummary in a scoring_mtd directory."""
        return f"stages/{self.value}.json"
