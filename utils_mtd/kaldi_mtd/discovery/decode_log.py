"""How a decode was run, from the command in the log of its first job."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from kaldi_mtd.io.files import decode_text
from kaldi_mtd.recognizers.kaldi.model import find_option_value

DEFAULT_ACOUSTIC_SCALE = 0.1
_MAX_COMMAND_BYTES = 1 << 16
_NETWORK_OPTION_NAMES = (
    "frames-per-chunk",
    "extra-left-context",
    "extra-right-context",
    "extra-left-context-initial",
    "extra-right-context-final",
)
_SEARCH_OPTION = re.compile(r"--(beam|max-active|min-active|lattice-beam|acoustic-scale)=([0-9.]+)(?!\S)")


@dataclass(frozen=True)
class DecodeLog:
    command: str  # empty if no log survives
    recipe_root: Path

    @classmethod
    def read(cls, decode_directory: Path | None, recipe_root: Path) -> Self:
        for pattern in ("log/decode*.1.log", "log/*rescore*.1.log"):
            for path in sorted(decode_directory.glob(pattern)) if decode_directory else ():
                with path.open("rb") as stream:
                    return cls(decode_text(stream.readline(_MAX_COMMAND_BYTES)), recipe_root)
        return cls("", recipe_root)

    @property
    def model_file(self) -> Path | None:
        names = re.findall(r"[^\s\"']+\.mdl", self.command)
        return self._resolve_path(names[-1]) if names else None

    @property
    def uses_speaker_transforms(self) -> bool:
        return "transform-feats --utt2spk" in self.command

    @property
    def feature_programs(self) -> set[str]:
        """The programs of the pipe from which the decoder read its features."""
        for pipe in re.findall(r'"ark[a-z,]*:([^"]*)\| *"', self.command):
            if "feats.scp" in pipe:
                return {command.split()[0] for command in pipe.split("|") if command.strip()}
        return set()

    @property
    def network_options(self) -> list[str]:
        """The chunk and context options, which nnet3-compute takes too."""
        values = {name: find_option_value(self.command, name) for name in _NETWORK_OPTION_NAMES}
        return [f"--{name}={value}" for name, value in values.items() if re.fullmatch(r"-?\d+", value)]

    @property
    def search_options(self) -> dict[str, str]:
        """The decoder's beams and acoustic scale. The decoder comes first in its pipe, so the first value wins."""
        return dict(reversed(_SEARCH_OPTION.findall(self.command)))

    @property
    def acoustic_scale(self) -> float:
        """The weight that the decoder gave to the acoustic scores as the lattices store them."""
        match [float(scale) for scale in re.findall(r"--acoustic-scale=([\d.]+)", self.command)]:
            case [decoding_scale, storage_scale]:
                return decoding_scale / storage_scale
            case [decoding_scale, *_] if decoding_scale < 1:
                return decoding_scale
            case _:
                return DEFAULT_ACOUSTIC_SCALE

    def find_directories(self, file_name: str) -> list[Path]:
        """Return the directories in which the command read `file_name`. A split directory stands for its parent."""
        names = re.findall(rf"([^\s:=\"']+?)(?:/split\d+\w*/\d+)?/{re.escape(file_name)}", self.command)
        return [path for path in map(self._resolve_path, names) if os.path.isdir(path)]

    def _resolve_path(self, name: str) -> Path:
        return Path(os.path.normpath(self.recipe_root / name))
