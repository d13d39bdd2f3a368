"""run.sh rebuilds the features that a model takes: LDA, fMLLR and online CMVN."""

import shutil

import pytest

import tiny
from support import get_summary_line, read_numbers
from tiny_reference import compute_utterance_mu, read_phone_posteriors

# Trains exp/sat with LDA and fMLLR, decodes with and without the transforms, and writes build/<decode>.likes.
TRAIN_SAT_MODEL = r"""
dir=exp/sat
mkdir -p $dir/decode_test
cp exp/mono/{tree,phones.txt,cmvn_opts} $dir/ && cp -r exp/mono/graph $dir/
echo --left-context=1 --right-context=1 >$dir/splice_opts
splice_features() { apply-cmvn --utt2spk=ark:data/$1/utt2spk scp:data/$1/cmvn.scp scp:data/$1/feats.scp ark:- |
  splice-feats --left-context=1 --right-context=1 ark:- ark:-; }
ali-to-post ark:build/ali.ark ark:build/post.ark
splice_features train | acc-lda exp/mono/final.mdl ark:- ark:build/post.ark build/lda.acc
est-lda --dim=10 $dir/final.mat build/lda.acc
for set in train test; do splice_features $set | transform-feats $dir/final.mat ark:- ark:build/$set.lda; done
gmm-init-mono --shared-phones=data/lang/phones/sets.int --train-feats=ark:build/train.lda data/lang/topo 10 build/0.mdl build/tree
gmm-acc-stats-ali build/0.mdl ark:build/train.lda ark:build/ali.ark - | gmm-est build/0.mdl - $dir/final.alimdl
gmm-est-fmllr --spk2utt=ark:data/train/spk2utt $dir/final.alimdl ark:build/train.lda ark:build/post.ark ark:$dir/trans.1
transform-feats --utt2spk=ark:data/train/utt2spk ark:$dir/trans.1 ark:build/train.lda ark:- |
  gmm-acc-stats-ali $dir/final.alimdl ark:- ark:build/ali.ark - | gmm-est $dir/final.alimdl - $dir/final.mdl
gunzip -c exp/mono/decode_test/lat.*.gz | lattice-to-post --acoustic-scale=0.1 ark:- ark:- |
  gmm-est-fmllr --spk2utt=ark:data/test/spk2utt $dir/final.mdl ark:build/test.lda ark:- ark:$dir/decode_test/trans.1
transform-feats --utt2spk=ark:data/test/utt2spk ark:$dir/decode_test/trans.1 ark:build/test.lda ark:build/test.sat
gmm-latgen-faster --allow-partial=true $dir/final.mdl $dir/graph/HCLG.fst ark:build/test.sat "ark:|gzip >$dir/decode_test/lat.1.gz"
cp -r $dir/decode_test $dir/decode_test.si && rm $dir/decode_test.si/trans.1
gmm-compute-likes $dir/final.mdl ark:build/test.sat ark:build/decode_test.likes
gmm-compute-likes $dir/final.alimdl ark:build/test.lda ark:build/decode_test.si.likes
"""
COMPUTE_ONLINE_LIKELIHOODS = """
compute-cmvn-stats scp:data/train/feats.scp exp/mono/global_cmvn.stats
apply-cmvn-online --config=exp/mono/{config_name} --spk2utt=ark:data/test/spk2utt exp/mono/global_cmvn.stats \\
  scp:data/test/feats.scp ark:- | add-deltas ark:- ark:- | gmm-compute-likes exp/mono/final.mdl ark:- ark:online.likes
"""
APPLY_TRANSFORMS = "transform-feats --utt2spk=ark:data/test/utt2spk ark:exp/{model_name}/decode_test/trans.1"
MMI_RESULTS = "exp/mmi/decode_test/scoring_mtd"


@pytest.fixture(scope="module")
def sat_recipe(built_recipe, run_kaldi, tmp_path_factory):
    recipe = shutil.copytree(built_recipe, tmp_path_factory.mktemp("sat") / "recipe")
    run_kaldi(TRAIN_SAT_MODEL, cwd=recipe)
    return recipe


@pytest.fixture
def mmi_recipe(sat_recipe, run_kaldi, tmp_path):
    """As after MMI training: exp/mmi has no final.alimdl, and its decode has no transforms of its own."""
    recipe = shutil.copytree(sat_recipe, tmp_path / "recipe")
    run_kaldi("cp -r exp/sat exp/mmi; rm -rf exp/mmi/{final.alimdl,mtd,*/trans.1,*/scoring_mtd,*.si}", cwd=recipe)
    return recipe


def read_expected_mu(likelihood_archive):
    """Return each utterance's mu, for a model without priors."""
    return pytest.approx(compute_utterance_mu(read_phone_posteriors(likelihood_archive)), rel=1e-3)


def analyze_logged_decode(recipe, run_sh, *, model_name, last_feature_command):
    """Write the log of exp/mmi/decode_test, run stage 3, and return the summary."""
    features = f"apply-cmvn scp:data/test/cmvn.scp scp:data/test/feats.scp ark:- | {last_feature_command} ark:- ark:- |"
    command = f'# gmm-latgen-faster exp/mmi/{model_name} "ark,s,cs:{features}"'
    tiny.write(recipe / "exp/mmi/decode_test/log/decode.1.log", [command])
    run_sh(recipe, "--stop-stage", 3, "--decode-dir", "exp/mmi/decode_test", "--train-data", "none")
    return (recipe / MMI_RESULTS / "summary").read_text()


def test_lda_and_fmllr_features_are_rebuilt(sat_recipe, run_sh):
    run_sh(sat_recipe, "--stop-stage", 4, "--model-dir", "exp/sat")
    for decode_name in ("decode_test", "decode_test.si"):
        results = sat_recipe / "exp/sat" / decode_name / "scoring_mtd"
        assert read_numbers(results / "post/utt2mu") == read_expected_mu(sat_recipe / f"build/{decode_name}.likes")
        assert get_summary_line(results, "DEGRADATION_POST")
        assert "never scored" in (results / "summary").read_text()


def test_decode_log_locates_transforms_of_another_decode(mmi_recipe, run_sh):
    command = APPLY_TRANSFORMS.format(model_name="sat")
    summary = analyze_logged_decode(mmi_recipe, run_sh, model_name="3.mdl", last_feature_command=command)
    assert "the decode used exp/mmi/3.mdl" in summary
    expected_mu = read_expected_mu(mmi_recipe / "build/decode_test.likes")
    assert read_numbers(mmi_recipe / MMI_RESULTS / "post/utt2mu") == expected_mu


@pytest.mark.parametrize(
    "command",
    [APPLY_TRANSFORMS.format(model_name="missing"), "fmpe-apply-transform exp/mmi/final.fmpe"],
    ids=["missing transforms", "fMPE"],
)
def test_lattices_are_used_when_logged_features_cannot_be_rebuilt(mmi_recipe, run_sh, command):
    summary = analyze_logged_decode(mmi_recipe, run_sh, model_name="final.mdl", last_feature_command=command)
    assert "from the lattices" in summary


@pytest.mark.parametrize("config_name", ["cmvn_opts", "conf/online_cmvn.conf"])
def test_online_cmvn_carries_over_within_speaker_at_any_shard_size(tiny_recipe, run_sh, run_kaldi, config_name):
    model_directory = tiny_recipe / "exp/mono"
    (model_directory / "cmvn_opts").unlink()
    (model_directory / "final.occs").unlink()
    (model_directory / "online_cmvn").touch()
    tiny.write(model_directory / config_name, ["--cmn-window=600", "--global-frames=10"])
    run_kaldi(COMPUTE_ONLINE_LIKELIHOODS.format(config_name=config_name), cwd=tiny_recipe)
    expected_mu = read_expected_mu(tiny_recipe / "online.likes")
    mu_file = model_directory / "decode_test/scoring_mtd/post/utt2mu"

    options = ["--stop-stage", 3, "--shard-size", 22, "--train-data", "none"]  # three even shards would split speakers
    run_sh(tiny_recipe, *options)
    assert read_numbers(mu_file) == expected_mu

    tiny.write(model_directory / config_name, ["--global-frames=200"])  # outdates the pass
    run_sh(tiny_recipe, *options)
    assert read_numbers(mu_file) != expected_mu
