"""A tiny decoded recipe, trained with Kaldi's binaries on synthetic audio in which each phone is a pair of tones."""

import wave

import numpy as np

TONES = {"AA": (700, 1200), "IY": (300, 2300), "UW": (350, 900), "S": (3200, 3700), "M": (250, 1500), "K": (1800, 2700)}
WORDS = {"SEE": "S IY", "SAW": "S AA", "ME": "M IY", "MOO": "M UW", "KEYS": "K IY S", "COOK": "K UW K", "AHM": "AA M"}
RATE = 8000
UTTERANCES_PER_SPEAKER = 8
HMM_STATE_COUNT = 3
TONE_AMPLITUDE = 2000
FULL_SCALE = 32767

# Computes the features, trains a monophone model, and decodes the test set in two jobs.
TRAIN = r"""
for set in train test; do
  compute-mfcc-feats --config=conf/mfcc.conf scp:data/$set/wav.scp ark:- |
    copy-feats --compress=true ark:- ark,scp:data/$set/feats.ark,data/$set/feats.scp
  compute-cmvn-stats --spk2utt=ark:data/$set/spk2utt scp:data/$set/feats.scp \
    ark,scp:data/$set/cmvn.ark,data/$set/cmvn.scp
  wav-to-duration scp:data/$set/wav.scp ark,t:data/$set/utt2dur
  apply-cmvn --utt2spk=ark:data/$set/utt2spk scp:data/$set/cmvn.scp scp:data/$set/feats.scp ark:- |
    add-deltas ark:- ark:build/$set.ark
done
cp -r conf data/train/
fstcompile --isymbols=data/lang/phones.txt --osymbols=data/lang/words.txt build/L.txt |
  fstarcsort --sort_type=olabel >data/lang/L.fst
fstcompile --isymbols=data/lang/words.txt --osymbols=data/lang/words.txt build/G.txt | fstarcsort >build/G.fst
dir=exp/mono
gmm-init-mono --shared-phones=data/lang/phones/sets.int --train-feats=ark:build/train.ark data/lang/topo 39 \
  $dir/final.mdl $dir/tree
compile-train-graphs $dir/tree $dir/final.mdl data/lang/L.fst ark:build/train.int ark:build/graphs.ark
align-equal-compiled ark:build/graphs.ark ark:build/train.ark ark:build/ali.ark
for gaussians in 24 24 24 24 30 40 50 60; do
  gmm-acc-stats-ali $dir/final.mdl ark:build/train.ark ark:build/ali.ark build/acc
  gmm-est --mix-up=$gaussians --write-occs=$dir/final.occs $dir/final.mdl build/acc $dir/final.mdl
  gmm-align-compiled --acoustic-scale=0.1 --self-loop-scale=0.1 --beam=50 $dir/final.mdl ark:build/graphs.ark \
    ark:build/train.ark ark:build/ali.ark
done
compile-graph --self-loop-scale=0.1 $dir/tree $dir/final.mdl data/lang/L.fst build/G.fst $dir/graph/HCLG.fst
cp -r data/lang/{words.txt,phones.txt,phones} $dir/graph/
cp data/lang/phones.txt $dir/
: >$dir/cmvn_opts
echo 2 >$dir/decode_test/num_jobs
for job in 1 2; do
  subset-feats --include=build/keys.$job ark:build/test.ark ark:- |
    gmm-latgen-faster --acoustic-scale=0.1 --beam=30 --lattice-beam=6 --allow-partial=true $dir/final.mdl \
      $dir/graph/HCLG.fst ark:- "ark:|gzip -c >$dir/decode_test/lat.$job.gz"
done
"""

# Defines `score DECODE_DIR`, which writes the layout of steps/score_kaldi.sh.
SCORE = r"""
int2sym() { awk 'NR == FNR { word[$2] = $1; next } { for (i = 2; i <= NF; i++) $i = word[$i]; print }' "$1" -; }
score() {
  mkdir -p $1/scoring_kaldi/penalty_0.5
  cp data/test/text $1/scoring_kaldi/test_filt.txt
  for lmwt in 9 14; do
    gunzip -c $1/lat.*.gz | lattice-scale --inv-acoustic-scale=$lmwt ark:- ark:- |
      lattice-add-penalty --word-ins-penalty=0.5 ark:- ark:- | lattice-best-path ark:- ark,t:- |
      int2sym data/lang/words.txt >$1/scoring_kaldi/penalty_0.5/$lmwt.txt
    compute-wer --text --mode=present ark:data/test/text ark:$1/scoring_kaldi/penalty_0.5/$lmwt.txt >$1/wer_${lmwt}_0.5
  done
  for file in $1/wer_*; do echo "$(grep WER $file) $file"; done | sort -k2,2n | sed -n 1p >$1/scoring_kaldi/best_wer
}
"""


def write(path, lines):
    """Write a text file, creating its directory."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines))


def write_wav(path, samples):
    """Write 16-bit audio at RATE, creating its directory."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as stream:
        stream.setparams((1, 2, RATE, 0, "NONE", ""))
        stream.writeframes(samples.clip(-FULL_SCALE, FULL_SCALE).astype("<i2").tobytes())


def synthesize_speech(words, pitch, snr, random):
    """Return the samples of `words` between two pauses, in white noise. `pitch` scales every frequency."""
    pause = np.zeros(RATE // 5)
    phones = [phone for word in words for phone in WORDS[word].split()]
    speech = np.concatenate([pause, *(_synthesize_phone(phone, pitch, random) for phone in phones), pause])
    noise = random.normal(size=len(speech)) * 10 ** (-snr / 20)
    return TONE_AMPLITUDE * (speech + noise)


def build_recipe(recipe, run_kaldi):
    """Create data/{train,test,lang} and exp/mono/decode_test: 64 test utterances of 8 speakers, at four SNRs."""
    random = np.random.default_rng(0)
    word_ids = _write_lang(recipe)
    train_text = _write_data(recipe, "train", [f"a{index}" for index in range(6)], snrs=[30, 20, 10], random=random)
    test_text = _write_data(recipe, "test", [f"t{index}" for index in range(8)], snrs=[20, 9, 5, 1], random=random)

    train_word_ids = {key: [word_ids[word] for word in words] for key, words in train_text.items()}
    _write_table(recipe / "build/train.int", train_word_ids)
    test_ids = list(test_text)
    write(recipe / "build/keys.1", test_ids[:32])
    write(recipe / "build/keys.2", test_ids[32:])
    write(recipe / "conf/mfcc.conf", [f"--sample-frequency={RATE}", "--use-energy=false", "--dither=0"])
    write(recipe / "path.sh", ["export PATH=$PWD/utils:$PATH", "export LC_ALL=C"])
    write(recipe / "cmd.sh", ["export decode_cmd=run.pl"])
    (recipe / "exp/mono/graph").mkdir(parents=True)
    (recipe / "exp/mono/decode_test").mkdir()
    run_kaldi(TRAIN + SCORE + "score exp/mono/decode_test", cwd=recipe)


def _synthesize_phone(phone, pitch, random):
    duration = random.uniform(0.07, 0.15)
    times = np.arange(int(RATE * duration)) / RATE
    return sum(np.sin(2 * np.pi * hertz * pitch * random.uniform(0.96, 1.04) * times) for hertz in TONES[phone])


def _join_fields(fields):
    return " ".join(map(str, fields))


def _write_table(path, table):
    """Write a Kaldi text table whose values are lists or single fields."""
    values = (_join_fields(value) if isinstance(value, list) else value for value in table.values())
    write(path, (f"{key} {value}" for key, value in zip(table, values, strict=True)))


def _list_position_dependent_phones(word):
    first, *inner, last = WORDS[word].split()
    return [f"{first}_B", *(f"{phone}_I" for phone in inner), f"{last}_E"]


def _write_lang(recipe):
    """Write data/lang and the text of the lexicon and grammar FSTs, and return the id of each word."""
    phone_sets = [["SIL"], ["SPN"]]
    for phone in TONES:
        phone_sets.append([f"{phone}_{position}" for position in "BEIS"])
    phones = [phone for phone_set in phone_sets for phone in phone_set]
    phone_ids = {phone: index for index, phone in enumerate(["<eps>", *phones])}
    lexicon = {"<UNK>": ["SPN"]} | {word: _list_position_dependent_phones(word) for word in sorted(WORDS)}
    word_ids = {word: index for index, word in enumerate(["<eps>", *lexicon])}

    lang = recipe / "data/lang"
    _write_table(lang / "phones.txt", phone_ids)
    _write_table(lang / "words.txt", word_ids)
    _write_table(lang / "phones/align_lexicon.txt", {word: [word, *lexicon[word]] for word in lexicon})
    write(lang / "oov.txt", ["<UNK>"])
    write(lang / "phones/silence.csl", ["1:2"])
    write(lang / "phones/sets.int", (_join_fields(map(phone_ids.get, phone_set)) for phone_set in phone_sets))
    write(lang / "topo", [_format_topology(map(phone_ids.get, phones))])
    write(recipe / "build/L.txt", _list_lexicon_arcs(lexicon))
    write(recipe / "build/G.txt", [*(f"0 0 {word} {word} 2" for word in WORDS), "0"])
    return word_ids


def _format_topology(phone_ids):
    states = [
        f"<State> {state} <PdfClass> {state} <Transition> {state} 0.75 <Transition> {state + 1} 0.25 </State>"
        for state in range(HMM_STATE_COUNT)
    ]
    states.append(f"<State> {HMM_STATE_COUNT} </State>")
    entry = f"<ForPhones> {_join_fields(phone_ids)} </ForPhones> {_join_fields(states)}"
    return f"<Topology> <TopologyEntry> {entry} </TopologyEntry> </Topology>"


def _list_lexicon_arcs(lexicon):
    """Each word leads from state 1 to state 2, and optional silence leads back."""
    arcs = ["0 1 SIL <eps>", "2 1 SIL <eps> 0.7", "2 1 <eps> <eps> 0.7", "1"]
    last_state = 2
    for word, phones in lexicon.items():
        states = [1, *range(last_state + 1, last_state + len(phones)), 2]
        last_state += len(phones)
        for index, phone in enumerate(phones):
            output_label = word if index == 0 else "<eps>"
            arcs.append(f"{states[index]} {states[index + 1]} {phone} {output_label}")
    return arcs


def _write_data(recipe, name, speakers, *, snrs, random):
    """Write data/<name> and its audio, and return each utterance's words."""
    text = {}
    utt2snr = {}
    utt2spk = {}
    spk2utt = {}
    for speaker in speakers:
        pitch = random.uniform(0.97, 1.03)
        spk2utt[speaker] = [f"{speaker}-{index}" for index in range(UTTERANCES_PER_SPEAKER)]
        for index, key in enumerate(spk2utt[speaker]):
            word_count = random.integers(4, 9)
            text[key] = random.choice(list(WORDS), word_count).tolist()
            utt2snr[key] = snrs[index % len(snrs)]
            utt2spk[key] = speaker
            write_wav(recipe / f"audio/{key}.wav", synthesize_speech(text[key], pitch, utt2snr[key], random))

    directory = recipe / "data" / name
    _write_table(directory / "text", text)
    _write_table(directory / "wav.scp", {key: f"audio/{key}.wav" for key in text})
    _write_table(directory / "utt2spk", utt2spk)
    _write_table(directory / "spk2utt", spk2utt)
    _write_table(directory / "utt2snr", utt2snr)
    _write_table(directory / "spk2gender", {speaker: "fm"[index % 2] for index, speaker in enumerate(speakers)})
    return text
