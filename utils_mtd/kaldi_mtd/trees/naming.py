"""What the names of columns and classes imply: which columns are groups or derive from errors, and the error class."""

import re
from collections.abc import Hashable, Sequence

DEFAULT_GROUP_COLUMNS = ("utt", "utt_id", "utterance", "utterance_id", "spk", "spk_id", "speaker", "speaker_id")

_ERROR_DERIVED_COLUMN = re.compile(
    r"(^|_)([wpcst]er|errs?|errors?|ins|del|subs?|insertions|deletions|substitutions|correct|accuracy|hyp|predicted)($|_)"
)
_ERROR_NAME = re.compile(r"err|wrong|fail|incorrect|miss")
_CORRECT_NAME = re.compile(r"correct|^ok$")
_BOOLEAN_CLASSES = (["0", "1"], ["0.0", "1.0"], ["false", "true"], ["no", "yes"])


def is_error_derived_column(name: str) -> bool:
    """Return whether `name` implies a column that is known only after scoring, such as "wer" or "word_errors"."""
    # The "per" in "words_per_second" is not the phone error rate.
    return _ERROR_DERIVED_COLUMN.search(name.lower().replace("_per_", "_")) is not None


def infer_error_class(target: str, classes: Sequence[Hashable]) -> int | None:
    """Return the index of the class that means an error, if there are two classes and the names imply one."""
    if len(classes) != 2:
        return None
    class_names = [str(label).lower() for label in classes]
    error_indices = [index for index, name in enumerate(class_names) if _ERROR_NAME.match(name)]
    if len(error_indices) == 1:
        return error_indices[0]
    if class_names not in _BOOLEAN_CLASSES:
        return None
    if _ERROR_NAME.search(target.lower()):
        return 1
    if _CORRECT_NAME.search(target.lower()):
        return 0
    return None
