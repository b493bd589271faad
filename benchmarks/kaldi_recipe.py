"""Kaldi's standard recipe, from its programs alone: the peer for alignment, training and decoding.

`python -m benchmarks.kaldi_recipe WORKSPACE FOLDER` runs it alone. The workspace needs prepare/langmod, and a whole
16 kHz WAV file in data/audio for each record's adc. The test set is prepare/testIDs, or else prepare/devIDs.

Each stage runs once and is kept: in the folder that PYJANUS_BENCHMARK_CACHE names, or else in the benchmark's own.
All scripts run in that folder, `Recipe.folder`, which holds:

    train/ test/   wav.scp, text, text.int, utt2spk, spk2utt, feats.ark (13 MFCC less each speaker's mean)
    lang/          words.txt, phones.txt, topo, L.fst, L_disambig.fst, G.fst
    mono/ tri/     final.mdl, tree, ali.ark, graphs.ark, HCLG.fst; tri/final.mat is LDA and MLLT in one
    sat/           the same after speaker-adaptive training, and final.alimdl for the first pass
"""

import json
import math
import os
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from benchmarks.harness import SHARED, Skip, Timing, measure_kaldi
from pyjanus.files.lists import parse_record, split_list

AN4 = SHARED / "an4"
SCALES = "--transition-scale=1.0 --acoustic-scale=0.1 --self-loop-scale=0.1"
POSITIONS = ("B", "E", "I", "S")
SILENCE = 1
"""The number of the silence phone."""

FEATURES = """
compute-mfcc-feats --dither=0 --use-energy=false scp:{data}/wav.scp ark,scp:{data}/mfcc.ark,{data}/mfcc.scp
compute-cmvn-stats --spk2utt=ark:{data}/spk2utt scp:{data}/mfcc.scp ark:{data}/cmvn.ark
apply-cmvn --utt2spk=ark:{data}/utt2spk ark:{data}/cmvn.ark ark:{data}/mfcc.ark ark:{data}/feats.ark
"""
MODEL_FEATURES = {
    "mono": "add-deltas ark:{data}/feats.ark ark:{data}/mono.ark\n",
    "tri": """
splice-feats --left-context=3 --right-context=3 ark:{data}/feats.ark ark:{data}/spliced.ark
transform-feats tri/final.mat ark:{data}/spliced.ark ark:{data}/tri.ark
""",
}

_LANGUAGE = """
for name in L L_disambig; do
  fstcompile --isymbols=lang/phones.txt --osymbols=lang/words.txt lang/$name.txt |
    fstarcsort --sort_type=olabel > lang/$name.fst
done
arpa2fst --disambig-symbol='#0' --read-symbol-table=lang/words.txt lang/langmod lang/G.fst
"""

_MONOPHONES = f"""
add-deltas ark:train/feats.ark ark:train/mono.ark
feats=ark:train/mono.ark
subset-feats --n=10 $feats ark:mono/some.ark
gmm-init-mono --shared-phones=lang/sets.int --train-feats=ark:mono/some.ark lang/topo 39 mono/final.mdl mono/tree
compile-train-graphs mono/tree mono/final.mdl lang/L.fst ark:train/text.int ark:mono/graphs.ark
align-equal-compiled ark:mono/graphs.ark $feats ark:mono/ali.ark
count=$(gmm-info mono/final.mdl | awk '/gaussians/ {{print $NF}}'); step=$(( (1000 - count) / 30 )); beam=6
for i in $(seq 0 39); do
  if [[ " 1 2 3 4 5 6 7 8 9 10 12 14 16 18 20 23 26 29 32 35 38 " == *" $i "* ]]; then
    gmm-align-compiled {SCALES} --beam=$beam --retry-beam=40 mono/final.mdl ark:mono/graphs.ark $feats ark:mono/ali.ark
    beam=10
  fi
  gmm-acc-stats-ali mono/final.mdl $feats ark:mono/ali.ark mono/acc
  gmm-est --min-gaussian-occupancy=$(( i ? 10 : 3 )) --mix-up=$count --power=0.25 mono/final.mdl mono/acc mono/final.mdl
  count=$(( count + (i >= 1 && i <= 30) * step ))
done
"""

_STEPS = f"""
align() {{
  gmm-align-compiled {SCALES} --beam=10 --retry-beam=40 $1/final.mdl ark:$1/graphs.ark $feats ark:$1/ali.ark
}}
posteriors() {{
  ali-to-post ark:$1/ali.ark ark:tri/all.post
  weight-silence-post 0.0 {SILENCE} $1/final.mdl ark:tri/all.post ark:tri/speech.post
}}
mllt() {{
  posteriors tri
  gmm-acc-mllt --rand-prune=4 tri/final.mdl $feats ark:tri/speech.post tri/acc
  est-mllt tri/step.mat tri/acc
  gmm-transform-means tri/step.mat tri/final.mdl tri/final.mdl
  compose-transforms tri/step.mat tri/final.mat tri/final.mat
  transform-feats tri/final.mat ark:train/spliced.ark $feats
}}
fmllr() {{  # the system whose alignments and model are used
  posteriors $1
  gmm-est-fmllr --spk2utt=ark:train/spk2utt $1/final.mdl $feats ark:tri/speech.post ark:sat/step.ark
  if [ $1 = sat ]; then compose-transforms --b-is-affine=true ark:sat/step.ark ark:sat/trans.ark ark:sat/both.ark
  else mv sat/step.ark sat/both.ark; fi
  mv sat/both.ark sat/trans.ark
  feats=ark:train/sat.ark
  transform-feats --utt2spk=ark:train/utt2spk ark:sat/trans.ark ark:train/tri.ark $feats
}}
triphones() {{  # from, to, leaves, Gaussians, what is estimated in passes 2, 4, 6 and 12
  count=$3
  acc-tree-stats --ci-phones={SILENCE} $1/final.mdl $feats ark:$1/ali.ark $2/tree.acc
  cluster-phones $2/tree.acc lang/sets.int $2/questions.int
  cat lang/positions.int >> $2/questions.int
  compile-questions lang/topo $2/questions.int $2/questions.qst
  build-tree --max-leaves=$3 --cluster-thresh=-1 $2/tree.acc lang/roots.int $2/questions.qst lang/topo $2/tree
  gmm-init-model $2/tree $2/tree.acc lang/topo $2/final.mdl
  convert-ali $1/final.mdl $2/final.mdl $2/tree ark:$1/ali.ark ark:$2/ali.ark
  compile-train-graphs $2/tree $2/final.mdl lang/L.fst ark:train/text.int ark:$2/graphs.ark
  for i in $(seq 1 34); do
    if (( i % 10 == 0 )); then align $2; fi
    if [[ " 2 4 6 12 " == *" $i "* ]]; then $5; fi
    gmm-acc-stats-ali $2/final.mdl $feats ark:$2/ali.ark $2/acc
    gmm-est --mix-up=$count --power=0.25 $2/final.mdl $2/acc $2/final.mdl
    count=$(( count + (i <= 25) * ($4 - $3) / 25 ))
  done
}}
"""

_TRIPHONES = f"""{_STEPS}
feats=ark:train/mono.ark
align mono
triphones mono deltas $sizes_deltas true
align deltas
splice-feats --left-context=3 --right-context=3 ark:train/feats.ark ark:train/spliced.ark
posteriors deltas
acc-lda --rand-prune=4 deltas/final.mdl ark:train/spliced.ark ark:tri/speech.post tri/acc
est-lda --dim=40 tri/final.mat tri/acc
feats=ark:train/tri.ark
transform-feats tri/final.mat ark:train/spliced.ark $feats
triphones deltas tri $sizes_tri mllt
"""

_ADAPTIVE = f"""{_STEPS}
feats=ark:train/tri.ark
align tri
fmllr tri
triphones tri sat $sizes_tri "fmllr sat"
ali-to-post ark:sat/ali.ark ark:sat/all.post
gmm-acc-stats-twofeats sat/final.mdl $feats ark:train/tri.ark ark:sat/all.post sat/acc
gmm-est --power=0.25 --remove-low-count-gaussians=false sat/final.mdl sat/acc sat/final.alimdl
"""

_FIRST_TRANSFORM = """
gmm-post-to-gpost sat/final.alimdl ark:test/tri.ark ark:test/speech.post ark:test/gpost
gmm-est-fmllr-gpost --spk2utt=ark:test/spk2utt sat/final.mdl ark:test/tri.ark ark:test/gpost ark:test/first.ark
transform-feats --utt2spk=ark:test/utt2spk ark:test/first.ark ark:test/tri.ark ark:test/sat.ark
"""

_DECODE_FMLLR = f"""
scale=--acoustic-scale=0.083333
search="gmm-latgen-faster $scale --lattice-beam=6 --allow-partial=true"
posteriors() {{
  lattice-to-post $scale ark:$1 ark:test/all.post
  weight-silence-post 0.01 {SILENCE} sat/final.mdl ark:test/all.post ark:test/speech.post
}}
$search --beam=10 --max-active=2000 sat/final.alimdl sat/HCLG.fst ark:test/tri.ark ark:test/first.lat
posteriors test/first.lat
{_FIRST_TRANSFORM}
$search --beam=13 --max-active=7000 --determinize-lattice=false sat/final.mdl sat/HCLG.fst ark:test/sat.ark \\
  ark:test/states.lat
lattice-determinize-pruned $scale --beam=4 ark:test/states.lat ark:test/second.lat
posteriors test/second.lat
gmm-est-fmllr --spk2utt=ark:test/spk2utt sat/final.mdl ark:test/sat.ark ark:test/speech.post ark:test/second.ark
compose-transforms --b-is-affine=true ark:test/second.ark ark:test/first.ark ark:test/trans.ark
transform-feats --utt2spk=ark:test/utt2spk ark:test/trans.ark ark:test/tri.ark ark:test/sat.ark
gmm-rescore-lattice sat/final.mdl ark:test/states.lat ark:test/sat.ark ark:test/rescored.lat
lattice-determinize-pruned $scale --beam=6 ark:test/rescored.lat ark:test/sat.lat
"""

_ALIGN_FMLLR = f"""
align="gmm-align-compiled {SCALES} --beam=10 --retry-beam=40"
compile-train-graphs sat/tree sat/final.mdl lang/L.fst ark:test/text.int ark:test/graphs.ark
$align sat/final.alimdl ark:test/graphs.ark ark:test/tri.ark ark:test/first.ali
ali-to-post ark:test/first.ali ark:test/all.post
weight-silence-post 0.0 {SILENCE} sat/final.mdl ark:test/all.post ark:test/speech.post
{_FIRST_TRANSFORM}
$align sat/final.mdl ark:test/graphs.ark ark:test/sat.ark ark:test/sat.ali
"""

_RESCORE = """
for weight in $(seq 9 24); do for penalty in 0 0.5 1 1.5 2; do
  lattice-scale --inv-acoustic-scale=$weight ark:test/sat.lat ark:- |
    lattice-add-penalty --word-ins-penalty=$penalty ark:- ark:- | lattice-best-path ark:- ark,t:test/hypotheses.int
  compute-wer --text --mode=all ark:test/text.int ark:test/hypotheses.int |
    awk -v pair="$weight $penalty" '/WER/ {print pair, $2}'
done; done > test/rates
"""

_GRAPH = """
cd {system}
fsttablecompose ../lang/L_disambig.fst ../lang/G.fst | fstdeterminizestar --use-log=true | fstminimizeencoded |
  fstpushspecial > LG.fst
fstcomposecontext --context-size={width} --central-position={centre} --read-disambig-syms=../lang/disambig.int \
  ilabels LG.fst | fstarcsort --sort_type=ilabel > CLG.fst
make-h-transducer --disambig-syms-out=disambig.int --transition-scale=1.0 ilabels tree final.mdl Ha.fst
fsttablecompose Ha.fst CLG.fst | fstdeterminizestar --use-log=true | fstrmsymbols disambig.int | fstrmepslocal |
  fstminimizeencoded | add-self-loops --self-loop-scale=0.1 --reorder=true final.mdl |
  fstconvert --fst_type=const > HCLG.fst
"""


class Recipe:
    """Each stage's method runs what it needs first, and returns the time of all that leads from audio to its result."""

    def __init__(self, work: Path, workspace: Path = AN4) -> None:
        if not workspace.is_dir():
            raise Skip(f"the data ({workspace}) is not here")
        self.workspace, self.prepare = workspace.resolve(), workspace.resolve() / "prepare"
        self.folder = Path(os.environ.get("PYJANUS_BENCHMARK_CACHE") or work).resolve() / f"kaldi-{self.workspace.name}"
        for name in ("lang", "mono", "deltas", "tri", "sat"):
            (self.folder / name).mkdir(parents=True, exist_ok=True)
        lines = (self.prepare / "dbase.dat").read_text().splitlines()
        self.records = {key: parse_record(record) for key, record in map(split_list, lines)}
        said = {word for record in self.records.values() for word in record["text"].split()}
        self.lexicon = [
            entry for entry in _read_lexicon(self.prepare / "dict") if entry[0] != "<unk>" or "<unk>" in said
        ]
        self.words = ["<eps>", *sorted({word for word, _ in self.lexicon}), "#0", "<s>", "</s>"]
        self.test_list = "testIDs" if self._keys("testIDs") else "devIDs"

    def features(self) -> Timing:
        """Make lang/, train/ and test/."""
        if not (self.folder / "features.json").exists():
            _write_language(self.folder / "lang", self.lexicon, self.words)
            (self.folder / "lang" / "langmod").write_bytes((self.prepare / "langmod").read_bytes())
            self.data("train", "trainIDs")
            self.data("test", self.test_list)
            measure_kaldi(_LANGUAGE + FEATURES.format(data="test"), self.folder, 1)
        return self._once("features", FEATURES.format(data="train"))

    def monophones(self) -> Timing:
        """Make mono/: 1,000 Gaussians from a flat start."""
        return _sum(self.features(), self._once("mono", _MONOPHONES))

    def triphones(self) -> Timing:
        """Make tri/: Gaussians over LDA and MLLT, by way of triphones over deltas."""
        return _sum(self.monophones(), self._once("tri", self._sizes() + _TRIPHONES))

    def adaptive(self) -> Timing:
        """Make sat/, as train_sat.sh does."""
        return _sum(self.triphones(), self._once("sat", self._sizes() + _ADAPTIVE))

    def decode_adapted(self) -> tuple[Timing, dict[tuple[float, float], float]]:
        """As decode_fmllr.sh: the time from audio to lattices, and the WER for each weight and penalty."""
        self.adaptive()
        self._once("sat-graph", _GRAPH.format(system="sat", width=3, centre=1))
        timing = self._once("sat-decode", (FEATURES + MODEL_FEATURES["tri"]).format(data="test") + _DECODE_FMLLR)
        self._once("sat-rescore", _RESCORE)
        rows = (map(float, line.split()) for line in (self.folder / "test" / "rates").read_text().splitlines())
        return timing, {(weight, penalty): rate for weight, penalty, rate in rows}

    def align_adapted(self) -> Timing:
        """Align the test set as align_fmllr.sh does: the time from audio to test/sat.ali."""
        self.adaptive()
        return self._once("sat-align", (FEATURES + MODEL_FEATURES["tri"]).format(data="test") + _ALIGN_FMLLR)

    def data(self, name: str, id_file: str, repeats: int = 1) -> None:
        """Write a data folder for a list of IDs. Each repeat has its own names for utterances and speakers."""
        keys = sorted(self._keys(id_file), key=lambda key: self.records[key]["speaker"])
        copies = [f"+{copy}" if copy else "" for copy in range(repeats)]
        records = {key + copy: (self.records[key], copy) for copy in copies for key in keys}
        numbers = {word: str(number) for number, word in enumerate(self.words)}
        tables: dict[str, dict[str, str]] = defaultdict(dict)
        for key, (record, copy) in records.items():
            speaker = record["speaker"] + copy
            tables["wav.scp"][key] = str(self._audio(record))
            tables["text"][key] = record["text"]
            tables["text.int"][key] = " ".join(numbers[word] for word in record["text"].split())
            tables["utt2spk"][key] = speaker
            tables["spk2utt"][speaker] = f"{tables['spk2utt'].get(speaker, '')} {key}"
        (self.folder / name).mkdir(exist_ok=True)
        for file, table in tables.items():
            _write(self.folder / name / file, table.items())

    def decode(
        self, system: str = "tri", data: str = "test", *, lattices: bool = True, weight: float = 18, repeats: int = 1
    ) -> tuple[Timing, float]:
        """Decode a data folder at beam 13 with "mono" or "tri": the time from audio to words, and the WER."""
        self.triphones() if system == "tri" else self.monophones()
        width, centre = (3, 1) if system == "tri" else (1, 0)
        self._once(f"{system}-graph", _GRAPH.format(system=system, width=width, centre=centre))
        inputs = f"--beam=13 --max-active=7000 --acoustic-scale={1 / weight} --allow-partial=true"
        inputs += f" {system}/final.mdl {system}/HCLG.fst ark:{data}/{system}.ark"
        decoder = f"gmm-latgen-faster --lattice-beam=6 {inputs} ark:{data}/lattices.ark"
        script = (FEATURES + MODEL_FEATURES[system]).format(data=data)
        script += f"{decoder if lattices else f'gmm-decode-faster {inputs}'} ark,t:{data}/hypotheses.int"
        timing = measure_kaldi(script, self.folder, repeats)
        scoring = f"compute-wer --text --mode=all ark:{data}/text.int ark:{data}/hypotheses.int > {data}/wer"
        measure_kaldi(scoring, self.folder, 1)
        return timing, float((self.folder / data / "wer").read_text().split()[1])

    def _keys(self, id_file: str) -> list[str]:
        return (self.prepare / id_file).read_text().split() if (self.prepare / id_file).exists() else []

    def _audio(self, record: dict[str, str]) -> Path:
        return self.workspace / "data" / "audio" / record["adc"]

    def _sizes(self) -> str:
        """Leaves and Gaussians: AN4's, or speechocean's from an hour and a half of speech."""
        hours = sum(self._audio(self.records[key]).stat().st_size for key in self._keys("trainIDs")) / 32_000 / 3600
        sizes = ("300 2000", "300 3000") if hours < 1.5 else ("800 6000", "1000 10000")
        return "sizes_deltas='{}'; sizes_tri='{}'\n".format(*sizes)

    def _once(self, stage: str, script: str) -> Timing:
        record = self.folder / f"{stage}.json"
        if not record.exists():
            record.write_text(json.dumps(measure_kaldi(script, self.folder, 1)))
        return Timing(*json.loads(record.read_text()))


def _sum(first: Timing, second: Timing) -> Timing:
    peak = max(first.peak_mb, second.peak_mb)
    return Timing(first.seconds + second.seconds, first.cpu_seconds + second.cpu_seconds, peak)


def _write(file: Path, rows: Iterable[Iterable[object]]) -> None:
    file.write_text("".join(" ".join(map(str, row)) + "\n" for row in rows))


def _read_lexicon(file: Path) -> list[tuple[str, tuple[str, ...]]]:
    """The spoken words, with phones named by their place in the word, as Kaldi's recipes have them."""
    lexicon = []
    for spelling, pronunciation in map(split_list, file.read_text().splitlines()):
        phones = pronunciation.split()
        if phones != ["SIL"]:
            places = "S" if len(phones) == 1 else "B" + "I" * (len(phones) - 2) + "E"
            lexicon.append((re.sub(r"\(\d+\)$", "", spelling), tuple(map("{}_{}".format, phones, places))))
    return lexicon


def _write_language(folder: Path, lexicon: list[tuple[str, tuple[str, ...]]], words: list[str]) -> None:
    bases = sorted({phone[:-2] for _, phones in lexicon for phone in phones})
    spoken = [f"{base}_{place}" for base in bases for place in POSITIONS]
    markers = [f"#{number}" for number in range(max(Counter(phones for _, phones in lexicon).values()) + 2)]
    numbers = {phone: number for number, phone in enumerate(["<eps>", "SIL", *spoken, *markers])}
    sets = [[SILENCE], *([numbers[f"{base}_{place}"] for place in POSITIONS] for base in bases)]
    _write(folder / "phones.txt", numbers.items())
    _write(folder / "words.txt", ((word, number) for number, word in enumerate(words)))
    _write(folder / "sets.int", sets)
    _write(folder / "roots.int", (["shared", "split", *members] for members in sets))
    _write(folder / "positions.int", zip(*sets[1:], strict=True))
    _write(folder / "disambig.int", ([numbers[marker]] for marker in markers))
    _write(folder / "L.txt", _lexicon_arcs(lexicon, None))
    _write(folder / "L_disambig.txt", _lexicon_arcs(lexicon, markers[-1]))
    speech = [[state, state + 1] for state in range(3)]
    silence = [[0, 1, 2, 3], [1, 2, 3, 4], [1, 2, 3, 4], [1, 2, 3, 4], [4, 5]]
    entries = _topology([numbers[phone] for phone in spoken], speech) + _topology([SILENCE], silence)
    (folder / "topo").write_text(f"<Topology>\n{entries}</Topology>\n")


def _topology(phones: list[int], successors: list[list[int]]) -> str:
    text = f"<TopologyEntry>\n<ForPhones> {' '.join(map(str, phones))} </ForPhones>\n"
    for state, targets in enumerate(successors):
        shares = [0.75, 0.25] if len(targets) == 2 else [0.25] * 4
        arcs = " ".join(map("<Transition> {} {}".format, targets, shares))
        text += f"<State> {state} <PdfClass> {state} {arcs} </State>\n"
    return f"{text}<State> {len(successors)} </State>\n</TopologyEntry>\n"


def _lexicon_arcs(lexicon: list[tuple[str, tuple[str, ...]]], silence_marker: str | None) -> list[tuple[object, ...]]:
    """Words loop at state 1; silence, at even odds, goes through state 2. With a marker, homophones get theirs."""
    half = math.log(2)
    arcs: list[tuple[object, ...]] = [(0, 1, "<eps>", "<eps>", half), (0, 2, "<eps>", "<eps>", half)]
    if silence_marker:
        arcs += [(2, 3, "SIL", "<eps>"), (3, 1, silence_marker, "<eps>"), (1, 1, "#0", "#0")]
    else:
        arcs += [(2, 1, "SIL", "<eps>")]
    free = 4 if silence_marker else 3
    homophones, seen = Counter(phones for _, phones in lexicon), Counter[tuple[str, ...]]()
    for word, phones in lexicon:
        seen[phones] += 1
        *leading, last = (*phones, f"#{seen[phones]}") if silence_marker and homophones[phones] > 1 else phones
        state = 1
        for phone in leading:
            arcs.append((state, free, phone, word))
            state, free, word = free, free + 1, "<eps>"
        arcs += [(state, 1, last, word, half), (state, 2, last, word, half)]
    return [*arcs, (1,)]


def main(workspace: str, folder: str) -> None:
    recipe = Recipe(Path(folder), Path(workspace))
    print(f"CPU time from audio to LDA and MLLT: {recipe.triphones().cpu_seconds:.1f} s", flush=True)
    print(f"CPU time from audio to the speaker-adaptive model: {recipe.adaptive().cpu_seconds:.1f} s", flush=True)
    print(f"CPU time to align {recipe.test_list}, both passes: {recipe.align_adapted().cpu_seconds:.1f} s", flush=True)
    timing, rates = recipe.decode_adapted()
    print(f"CPU time to decode {recipe.test_list}, both passes: {timing.cpu_seconds:.1f} s")
    weight, penalty = min(rates, key=rates.__getitem__)
    print(f"WER {rates[15, 0]:.2f}% at weight 15 and no penalty")
    print(f"WER {rates[weight, penalty]:.2f}% at the best weight and penalty, {weight:g} and {penalty:g}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit("usage: python -m benchmarks.kaldi_recipe WORKSPACE FOLDER")
    main(*sys.argv[1:])
