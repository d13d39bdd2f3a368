"""The tracks of a Lhotse cut, excluding padding, which would otherwise be measured as noise."""

from lhotse.cut import Cut, MixedCut, PaddingCut


def list_unpadded_tracks(cut: Cut) -> list[Cut]:
    """Flatten a cut to the cuts that it mixes, except PaddingCuts. A simple cut is its own only track."""
    if isinstance(cut, PaddingCut):
        return []
    if not isinstance(cut, MixedCut):
        return [cut]
    tracks = []
    for track in cut.tracks:
        tracks += list_unpadded_tracks(track.cut)
    return tracks


def get_unpadded_span(cut: Cut) -> tuple[float, float]:
    """Return the start and end of the cut without its padding, in seconds from the start of the cut."""
    if isinstance(cut, PaddingCut):
        return 0.0, 0.0
    if not isinstance(cut, MixedCut):
        return 0.0, cut.duration
    starts = []
    ends = []
    for track in cut.tracks:
        if list_unpadded_tracks(track.cut):
            start, end = get_unpadded_span(track.cut)
            starts.append(float(track.offset + start))
            ends.append(float(track.offset + end))
    return min(starts, default=0.0), max(ends, default=0.0)
