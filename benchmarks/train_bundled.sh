#!/usr/bin/env bash
# The recipe of the bundled models: train `base`, let it label real_unlabelled, distil `small`.
# Usage: benchmarks/train_bundled.sh RUNS_FOLDER [--data-dir FOLDER]. It resumes if run again.
set -euo pipefail
here=$(dirname "$0") runs=$1
shift
labelled=(real_all real_extra all)

[ -f "$runs/base/training_summary.json" ] || dtsa-coref train "$@" \
  --dataset "${labelled[@]}" --encoder FacebookAI/roberta-base --lora-rank 32 \
  --encoder-dropout 0 --num-train-epochs 4 --output-dir "$runs/base"

if [ ! -f "$runs/taught.jsonl" ] || [ -f "$runs/taught.jsonl.resume" ]; then
  dtsa-coref predict hf:dtsa_coref:real_unlabelled "$@" --model "$runs/base" \
    --backend openvino --min-score 0 -o "$runs/taught.jsonl" --resume
fi

# Most unlabelled reviews are of clothing, so the other three domains are shown a second time.
grep -E '^\{"id": "(airbnb|oats_hotels|amazon_books|subjqa_(restaurants|tripadvisor|books))' \
  "$runs/taught.jsonl" >"$runs/taught-again.jsonl"

# Narrow windows are faster, and teach the head to link mentions across them.
[ -f "$runs/student/training_summary.json" ] || dtsa-coref train "$@" \
  --dataset real_all "${labelled[@]}" "${labelled[@]}" \
  --train-file "$runs/taught.jsonl" "$runs/taught-again.jsonl" \
  --encoder sentence-transformers/all-MiniLM-L6-v2 --window-size 256 --encoder-dropout 0 \
  --learning-rate 1.5e-4 --batch-tokens 1024 --per-device-train-batch-size 64 \
  --num-train-epochs 1 --save-steps 0.1 --output-dir "$runs/student"

if [ ! -f "$runs/pairs.jsonl" ] || [ -f "$runs/pairs.jsonl.resume" ]; then
  python "$here/pair_clauses.py" "$@" >"$runs/pairs.txt"
  dtsa-coref predict "$runs/pairs.txt" --model "$runs/base" --min-score 0 \
    -o "$runs/pairs.jsonl" --resume
fi

python "$here/bury_records.py" "$runs/pairs.jsonl" "$runs/buried.jsonl" "$@"

[ -f "$runs/small/training_summary.json" ] || dtsa-coref train "$@" \
  --dataset "${labelled[@]}" --train-file "$runs/pairs.jsonl" "$runs/buried.jsonl" \
  --model "$runs/student" --encoder-dropout 0 --learning-rate 5e-5 --head-learning-rate 1e-4 \
  --batch-tokens 1024 --per-device-train-batch-size 64 --num-train-epochs 1 \
  --output-dir "$runs/small"

python "$here/bundle_model.py" base "$runs/base" "$@" \
  --recipe "The recipe is benchmarks/train_bundled.sh of dtsa-coref."
python "$here/bundle_model.py" small "$runs/small" "$@" \
  --recipe '`student` is sentence-transformers/all-MiniLM-L6-v2, distilled from `base` for one epoch at 1.5e-4. That epoch shows each labelled review two or three times, and once or twice each of the 30,569 reviews of `real_unlabelled`, as model-labelled by `base`. The recipe is benchmarks/train_bundled.sh of dtsa-coref.'
