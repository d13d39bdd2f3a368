import pandas as pd

from kaldi_mtd import diagnose_table
from kaldi_mtd.report.tree_text import format_confusion_tree


def test_format_confusion_tree_reproduces_figure_1a_of_paper():
    hypotheses = ["d"] * 5 + ["t"] * 7 + ["g"] * 7 + ["k"] * 127
    frame = pd.DataFrame({"PhonemeRec": hypotheses, "C": [int(phone == "k") for phone in hypotheses]})

    lines = format_confusion_tree(diagnose_table(frame, "C", group_values=False))

    assert lines == [
        "PhonemeRec = d: 0.08333 0.9167 0",
        "PhonemeRec = g: 0.0625 0.9375 0",
        "PhonemeRec = k: 0.9961 0.003906 1",
        "PhonemeRec = t: 0.0625 0.9375 0",
    ]
