"""Loading one Lhotse cut's features or custom array as a matrix with a row per frame."""

from typing import NamedTuple

import lhotse
import numpy as np
from lhotse.array import TemporalArray
from lhotse.cut import Cut

from kaldi_mtd.arrays import Array
from kaldi_mtd.exceptions import InputError
from kaldi_mtd.io.cut_tracks import get_unpadded_span, list_unpadded_tracks
from kaldi_mtd.io.lhotse_errors import convert_lhotse_errors

FEATURES = "features"  # the field name for a cut's features, stored or computed

_FRAME_COUNT_TOLERANCE = 4  # Kaldi, Lhotse and subsampling networks count the frames at the edges differently
_REJECTED_STORAGE_TYPES = {"memory_raw": "is a pickle, which is never loaded", "lilcom_url": "is on the network"}
_TIME_AXIS = -2


class CutArray(NamedTuple):
    frames: Array  # time is the second last axis; any earlier axes are channels
    frame_shift: float  # in seconds


def list_array_fields(cut: Cut) -> list[str]:
    """List the custom fields that hold a matrix over time, as posteriors do."""
    fields: dict[str, object] = {}
    for track in list_unpadded_tracks(cut):
        fields.update(track.custom or {})
    return [name for name, value in fields.items() if isinstance(value, TemporalArray) and len(value.shape) > 1]


def load_features(cut: Cut, *, use_stored: bool, channel: int | None) -> CutArray:
    """Load the stored features if `use_stored`, otherwise compute Lhotse's default filterbank."""
    if not use_stored:
        return _compute_features(cut)
    features = _load_stored_features(cut)
    is_multichannel = list_unpadded_tracks(cut)[0].num_channels > 1
    if channel is not None and is_multichannel and features.frames.ndim == 2:
        return _compute_features(cut)  # Lhotse's extractors store only the first channel
    return features


def load_custom_array(cut: Cut, field: str) -> CutArray:
    track, *other_tracks = list_unpadded_tracks(cut)
    if other_tracks:
        raise InputError(
            f"this MixedCut's {field} describes one track, not the mix; store the model's output on the mix"
        )
    array = (track.custom or {}).get(field)
    if not isinstance(array, TemporalArray):
        available_fields = list_array_fields(cut) or "none"
        raise InputError(f"this cut has no custom array over time named {field}; it has {available_fields}")
    _require_supported_storage(array.array.storage_type)
    return _load_window(track, array)


def select_channel(frames: Array, channel: int | None, field: str) -> Array:
    """Reduce `frames` to a float32 matrix: that of `channel`, or for features without one, all channels together."""
    channels = frames.reshape(-1, *frames.shape[_TIME_AXIS:]) if frames.size else np.zeros((1, 0, 0))
    channel_count = len(channels)
    if channel is not None and channel >= channel_count:
        raise InputError(f"there is no channel {channel}: its {field} have {channel_count}, counted from 0")
    if channel is not None or channel_count == 1:
        return np.asarray(channels[channel or 0], np.float32)
    if field != FEATURES:
        raise InputError(f"its {field} have {channel_count} channels; choose one as cuts,{field},0:PATH")
    # With this scale, the Euclidean distance of two rows is the root mean square of the channels' distances.
    return np.asarray(np.hstack(list(channels)) / np.float32(channel_count**0.5))


def _require_supported_storage(storage_type: str) -> None:
    if storage_type in _REJECTED_STORAGE_TYPES:
        raise InputError(f"{storage_type} storage {_REJECTED_STORAGE_TYPES[storage_type]}; store numpy files")


def _load_stored_features(cut: Cut) -> CutArray:
    tracks = list_unpadded_tracks(cut)
    for track in tracks:
        _require_supported_storage(track.features.storage_type)
    if len(tracks) == 1:
        return _load_window(tracks[0], tracks[0].features)
    with convert_lhotse_errors("mix the features of this MixedCut; compute them from the mixed audio instead"):
        frames = cut.load_features()
    return _trim_padding(cut, frames, cut.frame_shift)


def _compute_features(cut: Cut) -> CutArray:
    tracks = list_unpadded_tracks(cut)
    if not all(track.has_recording for track in tracks):
        raise InputError("this cut has neither features nor a recording")
    if len(tracks) == 1:
        cut = tracks[0]
    extractor = lhotse.Fbank(lhotse.FbankConfig(sampling_rate=cut.sampling_rate))
    frames = np.stack([extractor.extract(samples, cut.sampling_rate) for samples in cut.load_audio()])
    return _trim_padding(cut, frames, extractor.frame_shift)


def _trim_padding(cut: Cut, frames: Array, frame_shift: float) -> CutArray:
    start, end = get_unpadded_span(cut)
    return CutArray(frames[..., round(start / frame_shift) : round(end / frame_shift), :], frame_shift)


def _load_window(cut: Cut, array: TemporalArray | lhotse.Features) -> CutArray:
    """Load the cut's time span from a stored array, which may cover a whole recording."""
    frame_shift = array.frame_shift
    first_frame = round((cut.start - array.start) / frame_shift)
    frame_count = round(cut.duration / frame_shift)
    if first_frame < 0 or first_frame + frame_count > array.num_frames + _FRAME_COUNT_TOLERANCE:
        raise InputError(
            f"the cut spans {cut.start:g} to {cut.end:g} s, outside its array of {array.num_frames} frames of "
            f"{frame_shift:g} s from {array.start:g} s; correct the array's start or frame_shift"
        )

    is_custom = isinstance(array, TemporalArray)
    is_time_major = array.temporal_dim == 0 if is_custom else cut.num_channels == 1
    if is_time_major:
        frames = array.load(start=cut.start, duration=cut.duration)
        if len(frames) < frame_count - _FRAME_COUNT_TOLERANCE:
            raise InputError(f"the stored array gives {len(frames)} of the cut's {frame_count} frames; store it again")
        return CutArray(np.moveaxis(frames, 0, _TIME_AXIS), frame_shift)

    # Lhotse always slices the first axis, so load the whole array and slice it here.
    frames = np.asarray(array.array.load() if is_custom else array.load())
    time_axis = array.temporal_dim if is_custom else frames.shape.index(array.num_frames)
    frames = np.moveaxis(frames, time_axis, _TIME_AXIS)
    return CutArray(frames[..., first_frame : first_frame + frame_count, :], frame_shift)
