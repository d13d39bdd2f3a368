"""The files behind scp entries, commands and specifiers."""

import pytest

from kaldi_mtd.io.dependencies import Untracked, list_entry_dependencies, list_source_dependencies
from kaldi_mtd.io.shell import ShellContext


@pytest.fixture
def context(tmp_path):
    for name in ("a.flac", "b c.wav", "noise.wav", "a.ark"):
        (tmp_path / name).touch()
    (tmp_path / "a.scp").write_text("u1 a.ark:12\nu2 a.ark:99[0:9]\n")
    return ShellContext(tmp_path)


def get_names(dependencies):
    return {item if item is Untracked.INPUT else item.name for item in dependencies}


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ("a.ark:12[0:5]", {"a.ark"}),
        ("flac -c -d -s a.flac |", {"a.flac"}),
        ("/usr/bin/sox 'b c.wav' -t wav - | sox -t wav - -r 8000 -t wav -|", {"b c.wav"}),
        ("cat a.flac | wav-reverberate --additive-signals='sox noise.wav -t wav - |' - - |", {"a.flac", "noise.wav"}),
        ("wav-reverberate --additive-signals=noise.wav,a.flac a.ark:5 - |", {"noise.wav", "a.flac", "a.ark"}),
    ],
)
def test_entry_depends_on_the_files_it_names(context, entry, expected):
    assert get_names(list_entry_dependencies([entry], context)) == expected


@pytest.mark.parametrize(
    "entry",
    [
        "local/fetch.sh a.flac |",
        "cat $AUDIO/a.flac |",
        "sox noise.wav *.flac -t wav - |",
        "ffmpeg -i rtsp://recorder/a -f wav - |",
        "cat a.flac | python3 enhance.py |",
        "sox -n -t wav - synth 1 noise |",
    ],
)
def test_command_with_hidden_inputs_is_untracked(context, entry):
    assert Untracked.INPUT in list_entry_dependencies([entry], context)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("a.flac", {"a.flac"}),
        ("ark:a.ark", {"a.ark"}),
        ("scp,p:a.scp", {"a.scp", "a.ark"}),
        ("ark:cat a.ark |", {"a.ark", Untracked.INPUT}),
        ("ark:-", {Untracked.INPUT, "stdin"}),
    ],
)
def test_source_dependencies_follow_the_specifier(context, source, expected):
    assert get_names(list_source_dependencies(source, context)) == expected
