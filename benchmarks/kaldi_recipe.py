"""Kaldi's standard recipe on AN4, from its programs alone: the peer for alignment, training and decoding.

Each stage runs once and is kept: in the folder that PYJANUS_BENCHMARK_CACHE names, or else in the benchmark's own.
All scripts run in that folder, `Recipe.folder`, which holds:

    train/ test/   wav.scp, text, text.int, utt2spk, spk2utt, feats.ark (13 MFCC less each speaker's mean)
    lang/          words.txt, phones.txt, topo, L.fst, L_disambig.fst, G.fst
    mono/ tri/     final.mdl, tree, ali.ark, graphs.ark, HCLG.fst; tri/final.mat is LDA and MLLT in one
"""

import json
import math
import os
import re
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

_LANGUAGE = f"""
for name in L L_disambig; do
  fstcompile --isymbols=lang/phones.txt --osymbols=lang/words.txt lang/$name.txt |
    fstarcsort --sort_type=olabel > lang/$name.fst
done
arpa2fst --disambig-symbol='#0' --read-symbol-table=lang/words.txt '{AN4}/prepare/langmod' lang/G.fst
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
triphones() {{  # from, to, leaves, Gaussians, the passes that estimate MLLT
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
    if [[ " $5 " == *" $i "* ]]; then mllt; fi
    gmm-acc-stats-ali $2/final.mdl $feats ark:$2/ali.ark $2/acc
    gmm-est --mix-up=$count --power=0.25 $2/final.mdl $2/acc $2/final.mdl
    count=$(( count + (i <= 25) * ($4 - $3) / 25 ))
  done
}}
"""

_TRIPHONES = f"""{_STEPS}
feats=ark:train/mono.ark
align mono
triphones mono deltas 300 2000
align deltas
splice-feats --left-context=3 --right-context=3 ark:train/feats.ark ark:train/spliced.ark
posteriors deltas
acc-lda --rand-prune=4 deltas/final.mdl ark:train/spliced.ark ark:tri/speech.post tri/acc
est-lda --dim=40 tri/final.mat tri/acc
feats=ark:train/tri.ark
transform-feats tri/final.mat ark:train/spliced.ark $feats
triphones deltas tri 300 3000 "2 4 6 12"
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

    def __init__(self, work: Path) -> None:
        if not AN4.is_dir():
            raise Skip("the reference data (../shared) is not here")
        self.folder = Path(os.environ.get("PYJANUS_BENCHMARK_CACHE") or work).resolve() / "kaldi-an4"
        for name in ("lang", "mono", "deltas", "tri"):
            (self.folder / name).mkdir(parents=True, exist_ok=True)
        lines = (AN4 / "prepare" / "dbase.dat").read_text().splitlines()
        self.records = {key: parse_record(record) for key, record in map(split_list, lines)}
        self.lexicon = _read_lexicon()
        self.words = ["<eps>", *sorted({word for word, _ in self.lexicon}), "#0", "<s>", "</s>"]

    def features(self) -> Timing:
        """Make lang/, train/ and test/."""
        if not (self.folder / "features.json").exists():
            _write_language(self.folder / "lang", self.lexicon, self.words)
            self.data("train", "trainIDs")
            self.data("test", "testIDs")
            measure_kaldi(_LANGUAGE + FEATURES.format(data="test"), self.folder, 1)
        return self._once("features", FEATURES.format(data="train"))

    def monophones(self) -> Timing:
        """Make mono/: 1,000 Gaussians from a flat start."""
        return _sum(self.features(), self._once("mono", _MONOPHONES))

    def triphones(self) -> Timing:
        """Make tri/: 3,000 Gaussians over LDA and MLLT, by way of triphones over deltas."""
        return _sum(self.monophones(), self._once("tri", _TRIPHONES))

    def data(self, name: str, id_file: str, repeats: int = 1) -> None:
        """Write a data folder for one of AN4's lists. Each repeat has its own names for utterances and speakers."""
        keys = (AN4 / "prepare" / id_file).read_text().split()
        copies = [f"+{copy}" if copy else "" for copy in range(repeats)]
        records = {key + copy: (self.records[key], copy) for copy in copies for key in keys}
        numbers = {word: str(number) for number, word in enumerate(self.words)}
        tables: dict[str, dict[str, str]] = defaultdict(dict)
        for key, (record, copy) in records.items():
            speaker = record["speaker"] + copy
            tables["wav.scp"][key] = str(AN4 / "data" / "audio" / record["adc"])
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


def _read_lexicon() -> list[tuple[str, tuple[str, ...]]]:
    """The spoken words, with phones named by their place in the word, as Kaldi's recipes have them."""
    lexicon = []
    for spelling, pronunciation in map(split_list, (AN4 / "prepare" / "dict").read_text().splitlines()):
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
