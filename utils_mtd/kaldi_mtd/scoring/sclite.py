"""Reading sclite's alignments (.sgml and .pra files) with the error counts that sclite computed."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import msgspec

from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.data_directory import Segment, read_segments, read_utterance_ids
from kaldi_mtd.io.files import read_text
from kaldi_mtd.io.text import read_optional_map
from kaldi_mtd.scoring.error_counts import ErrorCounts
from kaldi_mtd.scoring.normalization import Transcripts
from kaldi_mtd.scoring.transcripts import TranscriptPair

_SGML_PATH = re.compile(r"<PATH (?P<attributes>[^\n]*)>\n(?P<body>.*?)</PATH>", re.DOTALL)
_SGML_ATTRIBUTE = re.compile(r'(\w+)="([^"]*)"')
# One aligned pair: C(orrect), S, D or I, then the reference word and the hypothesis word, each optional.
_SGML_PAIR = re.compile(r'(?:^|:)([CSDI]),(?:"(\S*?)")?,(?:"(\S*?)")?(?=[,:]|$)')
_PRA_ENTRY = re.compile(
    r"id: \((?P<id>.*)\)\n(?:Labels: .*\n)?(?:File: (?P<file>.*)\nChannel: .*\n)?"
    r"Scores: \(#C #S #D #I\) (?P<correct>\d+) (?P<substitutions>\d+) (?P<deletions>\d+) (?P<insertions>\d+)"
    r"(?P<body>[\s\S]*?)(?=\nid: |\Z)"
)


class _ScoredSegment(msgspec.Struct, frozen=True, kw_only=True):
    """One segment of sclite's output. Identifiers are in lower case, because sclite folds case."""

    id: str
    file: str | None
    channel: str | None = None
    time_span: tuple[float, float] | None = None
    reference: list[str]
    hypothesis: list[str]
    counts: ErrorCounts


class _UtteranceIndex:
    """Finds the utterance of a data directory to which a segment of sclite's output belongs."""

    def __init__(self, data_directory: Path) -> None:
        self.utterance_ids = read_utterance_ids(data_directory)
        self._ids_by_lower_case = {utterance_id.lower(): utterance_id for utterance_id in self.utterance_ids}
        # The key is (file, channel), or (recording,) if reco2file_and_channel has no entry.
        self._segments: dict[tuple[str | None, ...], dict[str, Segment]] = defaultdict(dict)
        if (data_directory / "segments").is_file():
            files_and_channels = read_optional_map(data_directory / "reco2file_and_channel")
            for utterance_id, segment in read_segments(data_directory).items():
                file_and_channel = files_and_channels.get(segment.recording_id, segment.recording_id)
                self._segments[tuple(file_and_channel.lower().split())][utterance_id] = segment

    def find_utterance_id(self, scored: _ScoredSegment) -> str:
        """Match by time if possible, otherwise by id or file name. An unmatched segment keeps sclite's id."""
        candidates = self._segments.get((scored.file, scored.channel)) or self._segments.get((scored.file,))
        if candidates and scored.time_span is not None:
            # The STM file's segments can differ from the data directory's.
            start, end = scored.time_span
            overlap, utterance_id = max(
                (min(end, segment.end) - max(start, segment.start), utterance_id)
                for utterance_id, segment in candidates.items()
            )
            return utterance_id if overlap > 0 else scored.id
        for name in (scored.id, scored.file):
            if name in self._ids_by_lower_case:
                return self._ids_by_lower_case[name]
        return scored.id


def read_sclite(path: Path, data_directory: Path) -> TranscriptPair:
    """Read a .sgml or .pra file, keyed by the utterance ids of `data_directory`."""
    index = _UtteranceIndex(data_directory)
    references: Transcripts = {}
    hypotheses: Transcripts = {}
    counts: dict[str, ErrorCounts] = {}
    for segment in _read_sgml(path) if path.suffix == ".sgml" else _read_pra(path):
        utterance_id = index.find_utterance_id(segment)
        references.setdefault(utterance_id, []).extend(segment.reference)
        hypotheses.setdefault(utterance_id, []).extend(segment.hypothesis)
        counts[utterance_id] = counts.get(utterance_id, ErrorCounts()) + segment.counts
    if index.utterance_ids and index.utterance_ids.isdisjoint(references):
        raise InputError(
            f"{path}: its segments match no utterance of {data_directory}; to match by time, run sclite with -o sgml"
        )
    return TranscriptPair(references, hypotheses, counts)


def _read_sgml(path: Path) -> Iterator[_ScoredSegment]:
    for match in _SGML_PATH.finditer(read_text(path)):
        attributes = dict(_SGML_ATTRIBUTE.findall(match["attributes"].lower()))
        operations = []
        reference = []
        hypothesis = []
        for operation, reference_word, hypothesis_word in _SGML_PAIR.findall(match["body"].strip()):
            if operation == "C":  # includes word fragments and omitted optional words
                hypothesis_word = reference_word
            operations.append(operation)
            if reference_word:
                reference.append(reference_word)
            if hypothesis_word:
                hypothesis.append(hypothesis_word)
        yield _ScoredSegment(
            id=attributes["id"].strip("()"),
            file=attributes.get("file"),
            channel=attributes.get("channel"),
            time_span=(float(attributes["r_t1"]), float(attributes["r_t2"])) if "r_t1" in attributes else None,
            reference=reference,
            hypothesis=hypothesis,
            counts=ErrorCounts(
                reference_length=len(operations) - operations.count("I"),
                insertions=operations.count("I"),
                deletions=operations.count("D"),
                substitutions=operations.count("S"),
            ),
        )


def _read_pra(path: Path) -> Iterator[_ScoredSegment]:
    for match in _PRA_ENTRY.finditer(read_text(path)):
        substitutions = int(match["substitutions"])
        deletions = int(match["deletions"])
        yield _ScoredSegment(
            id=match["id"].strip("()").lower(),
            file=match["file"].lower() if match["file"] else None,
            reference=_parse_pra_words(match["body"], "REF"),
            hypothesis=_parse_pra_words(match["body"], "HYP"),
            counts=ErrorCounts(
                reference_length=int(match["correct"]) + substitutions + deletions,
                insertions=int(match["insertions"]),
                deletions=deletions,
                substitutions=substitutions,
            ),
        )


def _parse_pra_words(body: str, label: str) -> list[str]:
    """Return the words of the lines with `label`. Errors are in upper case there, and gaps are asterisks."""
    lines = re.findall(rf"^(?:>> )?{label}:(.*)", body, re.MULTILINE)  # ">> " starts a continuation line
    return [word for word in " ".join(lines).lower().split() if word.strip("*")]
