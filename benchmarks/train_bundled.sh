#!/usr/bin/env bash
# The recipe of the bundled models: a first pass of RoBERTa, from which `base` trains on, and
# from whose labels of real_unlabelled `small` is distilled. The last stages teach `small` opinions.
# The stages before those made the bundled weights from the dataset of version 0.1.0, which has
# no opinions; run them with that version to repeat them exactly.
# Usage: benchmarks/train_bundled.sh RUNS_FOLDER [--data-dir FOLDER]. It resumes if run again.
set -euo pipefail
here=$(dirname "$0") runs=$1
shift
data=("$@") labelled=(real_all real_extra all)

train() { # NAME FLAGS...
  [ -f "$runs/$1/training_summary.json" ] ||
    dtsa-coref train --output-dir "$runs/$1" "${data[@]}" --encoder-dropout 0 "${@:2}"
}

teach() { # INPUT NAME FLAGS...
  if [ ! -f "$runs/$2.jsonl" ] || [ -f "$runs/$2.jsonl.resume" ]; then
    dtsa-coref predict "$1" --model "$runs/teacher" --min-score 0 -o "$runs/$2.jsonl" --resume "${@:3}"
  fi
}

train teacher --dataset "${labelled[@]}" --encoder FacebookAI/roberta-base --lora-rank 32 \
  --num-train-epochs 4
[ -d "$runs/first-pass" ] || cp -r "$runs/teacher/adapter" "$runs/first-pass"

# Books, restaurants and Amazon clothing are scarce in real_more, so they are shown twice.
python - "$runs/more-again.jsonl" "${data[@]:1}" <<'END'
import sys
from pathlib import Path

from dtsa_coref.formats.outputs import write_records
from dtsa_coref.formats.records import load_split

scarce = [
    record
    for record in load_split("real_more", "train", *sys.argv[2:])
    if record["domain"] in ("book", "restaurant") or record["id"].startswith("amazon_clothing")
]
write_records(scarce.copy, Path(sys.argv[1]))
END
train base --dataset real_all real_more all --train-file "$runs/more-again.jsonl" \
  --model "$runs/first-pass" --lora-rank 32 --learning-rate 3e-4 --head-learning-rate 4e-4 \
  --num-train-epochs 1 --save-steps 0.25

teach hf:dtsa_coref:real_unlabelled taught "${data[@]}" --backend openvino
# Most unlabelled reviews are of clothing, so the other three domains are shown a second time.
grep -E '^\{"id": "(airbnb|oats_hotels|amazon_books|subjqa_(restaurants|tripadvisor|books))' \
  "$runs/taught.jsonl" >"$runs/taught-again.jsonl"

# Narrow windows are faster, and teach the head to link mentions across them.
batches=(--batch-tokens 1024 --per-device-train-batch-size 64 --learning-rate 1.5e-4)
train student --dataset real_all "${labelled[@]}" "${labelled[@]}" \
  --train-file "$runs/taught.jsonl" "$runs/taught-again.jsonl" \
  --encoder sentence-transformers/all-MiniLM-L6-v2 --window-size 256 "${batches[@]}" \
  --num-train-epochs 1 --save-steps 0.1

python "$here/pair_clauses.py" "${data[@]}" >"$runs/pairs.txt"
teach "$runs/pairs.txt" pairs
python "$here/bury_records.py" "$runs/pairs.jsonl" "$runs/buried.jsonl" "${data[@]}"

train tuned --dataset "${labelled[@]}" real_more \
  --train-file "$runs/pairs.jsonl" "$runs/buried.jsonl" --model "$runs/student" "${batches[@]}" \
  --num-train-epochs 3
python "$here/average_models.py" "$runs/student" "$runs/tuned" "$runs/entities" "${data[@]}"

mix() { python "$here/mix_records.py" "$runs/$1.jsonl" "${data[@]}" "${@:2}"; }
one_pass=(--validation-dataset real_all real_feedback --per-device-train-batch-size 64 --num-train-epochs 1)
mix mix
train opinions --train-file "$runs/mix.jsonl" --model "$runs/entities" "${one_pass[@]}" \
  --learning-rate 1.3e-4 --head-learning-rate 6e-4 --save-steps 0.125
# That costs strict F1, which a step back toward the start regains.
mix refit --passes 1 --entities-only 0
python "$here/average_models.py" "$runs/entities" "$runs/opinions" "$runs/averaged" "${data[@]}" \
  --share 0.3 --refit "$runs/refit.jsonl"
# The step back weakens what only the last run taught: hard cases, and silence on other languages.
mix short --short-cases
train small --train-file "$runs/short.jsonl" --model "$runs/averaged" "${one_pass[@]}" \
  --learning-rate 4e-5 --head-learning-rate 1e-4

python "$here/bundle_model.py" base "$runs/base" "${data[@]}" \
  --own-files 'the book, restaurant and Amazon clothing reviews of `real_more` a second time' \
  --recipe '`first-pass` is the same adapter on FacebookAI/roberta-base, after four epochs at 4e-4 on `real_all`, `real_extra` and `all`. The recipe is benchmarks/train_bundled.sh of dtsa-coref.'
python "$here/bundle_model.py" small "$runs/small" "${data[@]}" \
  --drawn-from hard real_all real_feedback real_long real_extra all \
  --own-files 'and reviews in other languages with nothing judged' \
  --recipe 'That is the last stage, on a sample of those configs. The encoder began as sentence-transformers/all-MiniLM-L6-v2, and learnt targets from the labelled reviews and from 30,569 that a RoBERTa model had labelled. It then learnt opinions and roles from four passes over the 12,268 English reviews that have them. `averaged` is that model, moved three tenths of the way back to where it was before opinions, with its opinion and role layers trained again. The recipe is benchmarks/train_bundled.sh of dtsa-coref.'
