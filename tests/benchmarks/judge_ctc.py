"""The correlation between mu and WER for each treatment of CTC blank frames, on wav2vec2 in noise.

usage: python tests/benchmarks/judge_ctc.py WORK_DIR      # needs transformers and ../shared; about ten minutes
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from lhotse import CutSet, Recording, SupervisionSegment

from kaldi_mtd import mu
from kaldi_mtd.io.text import read_tokens
from kaldi_mtd.measures.blanks import BlankHandling, handle_blank
from kaldi_mtd.measures.frames import FrameReader
from kaldi_mtd.report.correlation import format_coefficient
from kaldi_mtd.scoring.error_counts import count_errors, sum_error_counts
from kaldi_mtd.statistics.correlation import compute_correlations
from kaldi_mtd.statistics.records import OverallGroup

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
CLEAN_SNR = 99  # no noise is added
SNRS = [-5, 0, 5, 10, 15, 20, CLEAN_SNR]
CONDITIONS_PER_UTTERANCE = 2
SPEAKER_ID_LENGTH = 6  # the prefix of an utterance id
FRAME_SHIFT = 0.02
BLANK_COLUMN = 0
MEASURES = [*(handling.value for handling in BlankHandling), "entropy"]


def create_clean_cut(utterance_id, text, condition):
    cut = Recording.from_file(SHARED / f"recipe/audio/test/{utterance_id}.flac").to_cut()
    supervision = SupervisionSegment(
        id=utterance_id,
        recording_id=cut.recording_id,
        start=0,
        duration=cut.duration,
        text=text,
        speaker=utterance_id[:SPEAKER_ID_LENGTH],
        custom={"condition": condition},
    )
    cut.supervisions = [supervision]
    return cut


def generate_cuts():
    """Yield each test utterance in two random conditions: clean, or one of five noises at -5 to 20 dB."""
    generator = np.random.default_rng(0)
    noises = [Recording.from_file(path).to_cut() for path in sorted((SHARED / "noise").glob("*.flac"))]
    for line in (SHARED / "recipe/data/test/text").read_text().splitlines():
        utterance_id, text = line.split(" ", maxsplit=1)
        for snr in generator.choice(SNRS, CONDITIONS_PER_UTTERANCE, replace=False).tolist():
            noise = noises[generator.integers(len(noises))]
            cut = create_clean_cut(utterance_id, text, "clean" if snr == CLEAN_SNR else f"{snr} dB")
            if snr != CLEAN_SNR:
                offset = round(generator.uniform(0, noise.duration - cut.duration), 2)
                cut = cut.mix(noise.truncate(offset=offset, duration=cut.duration), snr=snr)
            yield cut.with_id(f"{utterance_id}-snr{snr}")


def run_recognizer(directory):
    """Write cuts.jsonl.gz, posteriors.ark and hyp.txt."""
    directory.mkdir(parents=True, exist_ok=True)
    manifest_path = directory / "cuts.jsonl.gz"
    CutSet.from_cuts(generate_cuts()).to_file(manifest_path)
    subprocess.run([sys.executable, ROOT / "local/dump_ctc_posteriors.py", manifest_path, directory], check=True)


def build_utterance_table(directory, supervisions, error_counts):
    """Return a row per utterance with its WER, speaker, condition and MEASURES."""
    reader = FrameReader(f"ark:{directory}/posteriors.ark", frame_shift=FRAME_SHIFT)
    rows = []
    for key, posteriors in reader:
        row = {
            "wer": error_counts[key].error_rate,
            "speaker": supervisions[key].speaker,
            "condition": supervisions[key].condition,
            "entropy": -(posteriors * np.log(posteriors)).sum(axis=1).mean(),
        }
        for handling in BlankHandling:
            row[handling.value] = mu(reader.compute_curve(key, handle_blank(posteriors, BLANK_COLUMN, handling)))
        rows.append(row)
    return pd.DataFrame(rows)


def print_correlations(label, table):
    for record in compute_correlations(table, MEASURES, ["wer"]):
        if record.group in (OverallGroup.POOLED, OverallGroup.WITHIN_CONDITIONS):
            print(f"{label:15}{record.group:19}{record.measure:13}{format_coefficient(record.pearson)}")


def main(directory):
    if not (directory / "hyp.txt").exists():
        run_recognizer(directory)
    supervisions = {cut.id: cut.supervisions[0] for cut in CutSet.from_file(directory / "cuts.jsonl.gz")}
    references = {key: supervision.text.split() for key, supervision in supervisions.items()}
    error_counts = count_errors(references, read_tokens(directory / "hyp.txt"))
    print(sum_error_counts(error_counts.values()).format_line("WER"))

    table = build_utterance_table(directory, supervisions, error_counts)
    speaker_indices, _ = pd.factorize(table["speaker"], sort=True)
    print_correlations("all", table)
    print_correlations("even speakers", table[speaker_indices % 2 == 0])
    print_correlations("odd speakers", table[speaker_indices % 2 == 1])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
