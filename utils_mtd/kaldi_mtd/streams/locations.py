"""The position of a monitored utterance, and of its degraded stretches, in the full recording."""

from pathlib import Path
from typing import NamedTuple

from kaldi_mtd.io.data_directory import read_segments
from kaldi_mtd.io.shell import PROCESS_CONTEXT, ShellContext

SEGMENT_TIME_DECIMALS = 3
_CENTISECONDS_PER_SECOND = 100  # segment ids hold times in centiseconds, as in Kaldi's recipes

type Channel = int | list[int]


class Segment(NamedTuple):
    """An interval of a recording, in seconds."""

    segment_id: str
    recording_id: str
    start: float
    end: float
    channel: Channel


class Location(NamedTuple):
    """The recording that contains an utterance, and the utterance's offset into it in seconds."""

    recording_id: str
    offset: float = 0.0
    channel: Channel = 0

    def create_segment(self, key: str, start: float, end: float) -> Segment:
        """Return the segment from `start` to `end`, which are seconds from the start of the utterance `key`."""
        recording_start = round(self.offset + start, SEGMENT_TIME_DECIMALS)
        recording_end = round(self.offset + end, SEGMENT_TIME_DECIMALS)
        start_label = round(_CENTISECONDS_PER_SECOND * recording_start)
        end_label = round(_CENTISECONDS_PER_SECOND * recording_end)
        return Segment(
            segment_id=f"{key}-{start_label:08d}-{end_label:08d}",
            recording_id=self.recording_id,
            start=recording_start,
            end=recording_end,
            channel=self.channel,
        )


def read_segment_locations(data_directory: Path) -> dict[str, Location]:
    """Return the location of each utterance in the segments file of `data_directory`."""
    segments = read_segments(data_directory)
    return {key: Location(segment.recording_id, segment.start) for key, segment in segments.items()}


def read_cut_locations(
    manifest: str, channel_index: int | None, context: ShellContext = PROCESS_CONTEXT
) -> dict[str, Location]:
    """Return the location of each cut of `manifest` that has exactly one track apart from padding.

    `channel_index` selects among the channels of a multi-channel cut. The default is the first.
    """
    from kaldi_mtd.io.cuts import list_unpadded_tracks, read_cuts  # imports Lhotse, which is optional

    locations = {}
    for cut in read_cuts(context.resolve_path(manifest)):
        tracks = list_unpadded_tracks(cut)
        if len(tracks) != 1:
            continue
        track = tracks[0]
        channel = track.channel[channel_index or 0] if track.num_channels > 1 else track.channel
        locations[cut.id] = Location(track.recording_id or cut.id, track.start, channel)
    return locations
