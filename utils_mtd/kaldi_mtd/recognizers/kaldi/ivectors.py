"""Online i-vectors, computed as Kaldi's extract_ivectors_online.sh computes them."""

import re
from pathlib import Path

import msgspec

from kaldi_mtd.io.records import format_path
from kaldi_mtd.io.shell import ShellContext
from kaldi_mtd.recognizers.kaldi.model import find_option_value, read_setting

_FILE_OPTIONS = {
    "cmvn-config": "online_cmvn.conf",
    "lda-matrix": "final.mat",
    "global-cmvn-stats": "global_cmvn.stats",
    "diag-ubm": "final.dubm",
    "ivector-extractor": "final.ie",
}
_DEFAULT_OPTIONS = {
    "ivector-period": "10",
    "num-gselect": "5",
    "min-post": "0.025",
    "posterior-scale": "0.1",
    "max-remembered-frames": "1000",
    "max-count": "0",
}


class IvectorExtraction(msgspec.Struct, frozen=True, kw_only=True):
    data_directory: Path
    extractor_directory: Path
    directory: Path  # receives ivector_online.scp and ivector_period

    def list_recorded_configs(self) -> list[Path]:
        """Return the configs that the recipe's own i-vector directories beside the extractor keep."""
        parent = self.extractor_directory.parent
        return sorted([*parent.glob("conf/ivector_extractor.conf"), *parent.glob("*/conf/ivector_extractor.conf")])

    def read_options(self, shell: ShellContext) -> dict[str, str]:
        """Return the options of ivector-extract-online2, apart from --splice-config."""
        configs = map(read_setting, self.list_recorded_configs())
        recorded = next((config for config in configs if f"{self.extractor_directory.name}/final.ie" in config), "")
        options = {name: find_option_value(recorded, name, default) for name, default in _DEFAULT_OPTIONS.items()}
        for name, filename in _FILE_OPTIONS.items():
            options[name] = format_path(self.extractor_directory / filename, shell.directory)
        if (self.extractor_directory / "online_cmvn_iextractor").exists():
            options["online-cmvn-iextractor"] = "true"
        return options

    def read_splice_options(self) -> list[str]:
        return re.findall(r"--\S+", read_setting(self.extractor_directory / "splice_opts"))
