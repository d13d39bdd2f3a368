"""The data of judge_streams.py: noisy audio from the real recipe, a model's outputs for it, and their errors."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import soundfile

import kaldi_mtd
from kaldi_mtd.config.recipe import load_config_layers
from kaldi_mtd.io.kaldi_tables import TableWriter
from kaldi_mtd.io.text import read_tokens, write_map
from kaldi_mtd.pipeline.analysis import Analysis
from kaldi_mtd.pipeline.inference import prepare_shards
from kaldi_mtd.pipeline.requests import find_requests
from kaldi_mtd.recognizers.kaldi.phones import PhoneSet
from kaldi_mtd.scoring.error_counts import count_errors

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
SAMPLE_RATE = 16000
NOISES = {"dev": ("babble", "rain"), "test": ("boat", "city", "waves")}
SNRS = (0, 5, 10, 15, 20)
FUSION_SNR = 10
SIMILAR_PER_CONDITIONS = {"dev": ("babble10", "rain15"), "test": ("city10", "boat15", "waves15")}

LONG_RECORDING_COUNT = 24
BLOCK_COUNT = 4  # per long recording; a block has one burst of noise, and is followed by a pause
UTTERANCES_PER_BLOCK = 6
UTTERANCES_PER_SPEAKER = 12
BURST_SECONDS = (3, 3, 4, 6, 8)
BURST_SNRS = (5, 5, 0, -5)
PAUSE_SECONDS_RANGE = (3, 15)
PAUSE_DBFS_RANGE = (-80, -55)
DIGITAL_SILENCE_PERIOD = 3  # every third recording has all-zero pauses


class ModelSetup(NamedTuple):
    directory: str
    graph_directory: str
    acoustic_scale: float


MODELS = {
    "tdnn": ModelSetup("exp/tdnn", "exp/tri1/graph_phone", 0.2),
    "gmm": ModelSetup("exp/tri1", "exp/tri1/graph_phone", 0.2),
    "chain": ModelSetup("exp/chain/tdnn", "exp/chain/tree/graph", 1.0),
}


@dataclass
class RecordingLabels:
    """The duration of a long recording, and the start and end of its events, in seconds."""

    duration: float = 0.0
    noise_intervals: list = field(default_factory=list)
    pause_intervals: list = field(default_factory=list)


def run_shell(command):
    """Run `command` in the recipe, appending its stderr to the file `log`."""
    with open("log", "a") as log:
        subprocess.run(["bash", "-eo", "pipefail", "-c", command], check=True, stdout=subprocess.DEVNULL, stderr=log)


@contextmanager
def redirect_stderr_to_log():
    """Append the stderr of this process and of its Kaldi subprocesses to the file `log`."""
    descriptor = sys.stderr.fileno()
    with open("log", "a") as log, os.fdopen(os.dup(descriptor), "w") as original_stderr:
        os.dup2(log.fileno(), descriptor)
        try:
            yield
        finally:
            os.dup2(original_stderr.fileno(), descriptor)


def add_noise(speech, noise, snr, random):
    start = random.integers(len(noise) - len(speech))
    excerpt = noise[start : start + len(speech)]
    power_ratio = (speech @ speech) / (excerpt @ excerpt)
    return speech + excerpt * np.sqrt(power_ratio * 10 ** (-snr / 10))


def read_audio(key):
    return soundfile.read(f"audio/test/{key}.flac")[0]


class Experiment:
    """One model on one half of the speakers and noises. It runs in a copy of the recipe, and caches its files there."""

    def __init__(self, model_name, half, max_utterances):
        self.half = half
        self.setup = MODELS[model_name]
        self.model_file = f"{self.setup.directory}/final.mdl"
        self.directory = Path(f"judge/{model_name}_{half}_{max_utterances}")
        self.directory.mkdir(parents=True, exist_ok=True)
        all_keys = read_tokens("data/test/spk2utt")
        first_index = 1 if half == "test" else 0
        self.keys_by_speaker = {speaker: all_keys[speaker] for speaker in sorted(all_keys)[first_index::2]}
        self.speakers = {key: name for name, keys in self.keys_by_speaker.items() for key in keys[:max_utterances]}
        self.noises = {name: soundfile.read(SHARED / f"noise/{name}.flac")[0] for name in NOISES[half]}

    @property
    def conditions(self):
        """Names such as city05, for a noise and an SNR."""
        return [f"{noise}{snr:02}" for noise in self.noises for snr in SNRS]

    @property
    def frame_shift_option(self):
        return f"--frame-shift={(self.directory / 'shift').read_text().strip()}"

    def run_model(self, name, recordings, speakers):
        """Write `name`.likes and `name`.post, with features and i-vectors computed as for any new audio."""
        data_directory = Path(f"data/judge_{self.directory.name}_{name}")
        data_directory.mkdir(exist_ok=True)
        for key, samples in recordings:
            soundfile.write(data_directory / f"{key}.wav", samples / max(1, abs(samples).max()), SAMPLE_RATE, "PCM_16")
        write_map(data_directory / "wav.scp", {key: data_directory / f"{key}.wav" for key in speakers})
        write_map(data_directory / "utt2spk", speakers)

        options = {"model_dir": [self.setup.directory], "data": [str(data_directory)], "train_data": ["none"]}
        analysis = Analysis(load_config_layers(options | {"nj": ["1"]}, [], Path.cwd()))
        with (
            redirect_stderr_to_log(),
            analysis.open_sets(find_requests(analysis.recipe, analysis.layers)),
            TableWriter(f"ark:{self.directory}/{name}.likes") as likelihood_writer,
            TableWriter(f"ark:{self.directory}/{name}.post") as posterior_writer,
        ):
            plan = analysis.sets[0].evaluation_set.inference
            for shard in prepare_shards(plan, len(speakers), analysis.runner):
                for recognition in plan.recognizer.recognize(shard, analysis.shell):
                    likelihood_writer.write(recognition.utterance_id, recognition.log_likelihoods)
                    posterior_writer.write(recognition.utterance_id, recognition.posteriors.probabilities)
        (self.directory / "shift").write_text(f"{plan.recognizer.frame_shift}\n")
        shutil.rmtree(data_directory)

    def count_phone_errors(self, likelihood_command):
        """Decode the log-likelihoods that a command prints, and score them against the clean audio's alignment."""
        references = self._load_reference_phones()
        hypothesis_file = self.directory / "hyp"
        run_shell(
            f"{likelihood_command} | decode-faster-mapped --beam=9 --max-active=500 "
            f"--acoustic-scale={self.setup.acoustic_scale} {self.model_file} {self.setup.graph_directory}/HCLG.fst "
            f"ark:- ark:/dev/null ark:- | ali-to-phones {self.model_file} ark:- ark,t:{hypothesis_file}"
        )
        phone_names = PhoneSet(Path(self.setup.directory, "phones.txt")).by_id
        phone_ids = read_tokens(hypothesis_file)
        hypotheses = {}
        for key in references:
            phones = [phone_names[int(phone_id)] for phone_id in phone_ids.get(key, ())]
            hypotheses[key] = [phone for phone in phones if phone != "SIL"]
        counts = count_errors(references, hypotheses)
        rows = [(key, count.errors, count.reference_length) for key, count in counts.items()]
        return pd.DataFrame(rows, columns=["utt", "errors", "length"])

    def load_condition_errors(self, condition):
        """Return the errors by utterance, first running the model on the condition if it is not cached."""
        path = self.directory / f"{condition}.tsv"
        if not path.exists():
            random = np.random.default_rng(list(condition.encode()))
            noise = self.noises[condition[:-2]]
            snr = int(condition[-2:])
            recordings = ((key, add_noise(read_audio(key), noise, snr, random)) for key in self.speakers)
            self.run_model(condition, recordings, self.speakers)
            likelihood_file = self.directory / f"{condition}.likes"
            self.count_phone_errors(f"cat {likelihood_file}").to_csv(path, sep="\t", index=False)
            if condition not in SIMILAR_PER_CONDITIONS[self.half] and snr != FUSION_SNR:
                likelihood_file.unlink()  # it is large, and only fusion reads it
        return pd.read_csv(path, sep="\t").set_index("utt")

    def fit_calibration(self):
        """Return the path of a calibration on all conditions of this half, fitting it if it is not cached."""
        path = self.directory / "calibration.json"
        if path.exists():
            return path
        measure_tables = []
        error_tables = []
        measure_file = self.directory / "measures"
        for condition in self.conditions:
            errors = self.load_condition_errors(condition).reset_index()
            run_shell(f"mtd-measures {self.frame_shift_option} ark:{self.directory}/{condition}.post {measure_file}")
            measures = pd.read_csv(measure_file, sep="\t")
            measure_tables.append(measures.assign(utt=measures.utt + condition))
            speakers = errors.utt.map(self.speakers)
            error_tables.append(errors.assign(utt=errors.utt + condition, speaker=speakers, condition=condition))
        kaldi_mtd.save_calibration(kaldi_mtd.calibrate(pd.concat(measure_tables), pd.concat(error_tables)), path)
        return path

    def load_long_recording_labels(self):
        """Return the labels by key, first writing the recordings' posteriors to long.post if they are not cached."""
        path = self.directory / "long_labels.json"
        if not path.exists():
            labels = {f"long{index:02}": RecordingLabels() for index in range(LONG_RECORDING_COUNT)}
            random = np.random.default_rng(1)
            recordings = (
                (key, self._synthesize_long_recording(index, labels[key], random)) for index, key in enumerate(labels)
            )
            self.run_model("long", recordings, {key: key for key in labels})
            (self.directory / "long.likes").unlink()
            path.write_text(json.dumps(labels, default=asdict))
        return {key: RecordingLabels(**fields) for key, fields in json.loads(path.read_text()).items()}

    def _load_reference_phones(self):
        path = self.directory / "ref"
        if not path.exists():
            decode = f"{self.setup.directory}/decode_test"
            run_shell(f"{ROOT}/run.sh --stage 4 --stop-stage 4 --nj 1 --train-data none --decode-dir {decode}")
            shutil.copy(f"{decode}/scoring_mtd/errors/phones.ref", path)
        return {key: phones for key, phones in read_tokens(path).items() if key in self.speakers}

    def _synthesize_long_recording(self, recording_index, labels, random):
        """Return concatenated utterances of several speakers with bursts and pauses, and record those in `labels`."""
        speakers = random.permutation(list(self.keys_by_speaker))
        keys = [key for speaker in speakers for key in self.keys_by_speaker[speaker][:UTTERANCES_PER_SPEAKER]]
        segments = []
        sample_count = 0
        for block_index in range(BLOCK_COUNT):
            block_keys = keys[block_index * UTTERANCES_PER_BLOCK : (block_index + 1) * UTTERANCES_PER_BLOCK]
            speech = np.concatenate([read_audio(key) for key in block_keys])
            burst_length = random.choice(BURST_SECONDS) * SAMPLE_RATE
            burst_start = random.integers(len(speech) - burst_length)
            burst = slice(burst_start, burst_start + burst_length)
            noise = self.noises[random.choice(list(self.noises))]
            speech[burst] = add_noise(speech[burst], noise, random.choice(BURST_SNRS), random)
            labels.noise_intervals.append([(sample_count + index) / SAMPLE_RATE for index in (burst.start, burst.stop)])
            sample_count += len(speech)

            pause_length = random.integers(*(seconds * SAMPLE_RATE for seconds in PAUSE_SECONDS_RANGE))
            pause = random.normal(size=pause_length) * 10 ** (random.uniform(*PAUSE_DBFS_RANGE) / 20)
            if recording_index % DIGITAL_SILENCE_PERIOD == 0:
                pause[:] = 0
            labels.pause_intervals.append([sample_count / SAMPLE_RATE, (sample_count + len(pause)) / SAMPLE_RATE])
            sample_count += len(pause)
            segments += [speech, pause]
        labels.duration = sample_count / SAMPLE_RATE
        return np.concatenate(segments)
