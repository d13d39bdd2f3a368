#!/usr/bin/env python3
"""Write a Hugging Face CTC model's log-posteriors and greedy transcripts for a Lhotse cut manifest.

Needs `pip install transformers` and the lhotse extra. For a Kaldi data dir, make cuts with `lhotse kaldi import`.

  local/dump_ctc_posteriors.py cuts_test.jsonl.gz exp/wav2vec2/test
  mtd/run.sh --stage 3 --data cuts_test.jsonl.gz --decode-dir exp/wav2vec2/test --frame-shift 0.02 \\
      --posteriors scp:exp/wav2vec2/test/posteriors.scp --hyp exp/wav2vec2/test/hyp.txt
"""

import logging
from collections.abc import Iterator
from pathlib import Path

from kaldi_mtd.arrays import Array
from kaldi_mtd.cli.common import ToolParser, define_tool, show_progress
from kaldi_mtd.io.files import write_text
from kaldi_mtd.io.kaldi_tables import TableWriter
from kaldi_mtd.io.overwrite import require_distinct_output

logger = logging.getLogger("kaldi_mtd.dump_ctc_posteriors")  # define_tool prints only the package's loggers

DEFAULT_MODEL = "facebook/wav2vec2-base-960h"


class CtcModel:
    """A Hugging Face CTC model with its feature extractor and tokenizer."""

    def __init__(self, name_or_directory: str) -> None:
        from transformers import AutoModelForCTC, AutoProcessor  # imported late, so that --help is fast

        self._processor = AutoProcessor.from_pretrained(name_or_directory)
        self._network = AutoModelForCTC.from_pretrained(name_or_directory, use_safetensors=True)
        self._network.eval()
        self._network.requires_grad_(False)
        self.sampling_rate: int = self._processor.feature_extractor.sampling_rate
        self.frame_shift: float = self._network.config.inputs_to_logits_ratio / self.sampling_rate

    def recognize(self, samples: Array) -> tuple[Array, str]:
        """Return the log-posteriors and the greedy transcript of mono audio at `sampling_rate`."""
        inputs = self._processor(samples, sampling_rate=self.sampling_rate, return_tensors="pt")
        logits = self._network(**inputs).logits[0]
        log_posteriors = logits.log_softmax(dim=-1).numpy()
        transcript = self._processor.decode(logits.argmax(dim=-1))
        return log_posteriors, transcript


def load_audio(manifest_path: str, sampling_rate: int) -> Iterator[tuple[str, Array]]:
    """Yield each cut's id and the samples of its first channel."""
    from lhotse import CutSet

    for cut in CutSet.from_file(manifest_path):
        resampled_cut = cut if cut.sampling_rate == sampling_rate else cut.resample(sampling_rate)
        yield cut.id, resampled_cut.load_audio()[0]


@define_tool("dump_ctc_posteriors.py")
def main(parser: ToolParser) -> None:
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a model's name or directory (default: %(default)s)")
    parser.add_argument("cuts")
    parser.add_argument("output_directory", type=Path)
    arguments = parser.parse_arguments()

    output_directory = arguments.output_directory
    wspecifier = f"ark,scp:{output_directory / 'posteriors.ark'},{output_directory / 'posteriors.scp'}"
    hypothesis_path = output_directory / "hyp.txt"
    for output in (wspecifier, hypothesis_path):
        require_distinct_output(output, [arguments.cuts])

    model = CtcModel(arguments.model)
    hypothesis_lines = []
    with TableWriter(wspecifier) as writer:
        for key, samples in show_progress(load_audio(arguments.cuts, model.sampling_rate)):
            log_posteriors, transcript = model.recognize(samples)
            writer.write(key, log_posteriors)
            hypothesis_lines.append(f"{key} {transcript}\n")
    write_text(hypothesis_path, "".join(hypothesis_lines))
    logger.info("wrote %d utterances; the frame shift is %s s", writer.count, model.frame_shift)


if __name__ == "__main__":
    raise SystemExit(main())
