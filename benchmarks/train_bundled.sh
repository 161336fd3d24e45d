#!/usr/bin/env bash
# Makes bundled models from plain encoders. Run it again, and it goes on from where it stopped.
# Usage: benchmarks/train_bundled.sh RUNS_FOLDER [--data-dir FOLDER]
set -euo pipefail
here=$(dirname "$0") runs=$1
shift
data=("$@")
# glibc would hand each step's memory back to the system, which costs a tenth of the time.
export GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=20000000000

mix() { # NAME SOURCE=PASSES...
  [ -f "$runs/$1.jsonl" ] || python "$here/mix_records.py" "$runs/$1.jsonl" "${@:2}" "${data[@]}"
}

train() { # NAME FLAGS...: at most one pass over the mix of that name
  [ -f "$runs/$1/training_summary.json" ] ||
    dtsa-coref train --output-dir "$runs/$1" --train-file "$runs/$1.jsonl" "${data[@]}" \
      --lora-rank 32 --encoder-dropout 0 --per-device-train-batch-size 64 --num-train-epochs 1 \
      --eval-strategy no --save-steps 0.1 "${@:2}"
}

# 1. `large` learns from all the English labels. The lowest third of its encoder gets no adapter,
# which saves a fifth of the time. Foreign reviews that judge nothing teach it silence.
mix english real_all=2.4 real_feedback=2 real_feedback_more=2 real_extra=1.1 real_long=1.5 \
  real_long_more=1 hard=2.5 hard_more=1.7 all=0.6 real_more=0.5 --silence 800
train english --encoder FacebookAI/roberta-large --lora-from-layer 8 --head-size 384 \
  --validation-dataset real_all real_feedback hard \
  --learning-rate 2.5e-4 --head-learning-rate 5e-4 --warmup-steps 170 --max-steps 3600

# 2. It would still judge a tenth of foreign reviews, so it ends on more of them, and longer ones.
mix large real_all=0.03 real_feedback=0.03 real_feedback_more=0.02 real_long_more=0.01 \
  hard=0.04 hard_more=0.03 --silence 400 --silence-bytes 700
train large --model "$runs/english/adapter" --validation-dataset real_all real_feedback hard \
  --learning-rate 5e-5 --head-learning-rate 5e-5 --warmup-steps 10

# 3. A multilingual model, which is not bundled yet. It starts with the head of stage 1.
[ -d "$runs/borrowed" ] ||
  python "$here/borrow_head.py" "$runs/english" FacebookAI/xlm-roberta-base "$runs/borrowed" \
    --lora-rank 32 --lora-from-layer 2 "${data[@]}"
mix multilingual real_multilingual=3.5 real_multilingual_more=3 languages=1.5 languages_more=2.5 \
  real_all=1.2 real_feedback=1.5 real_feedback_more=1.5 real_extra=0.3 real_long=0.4 \
  real_long_more=0.35 hard=1.5 hard_more=1 all=0.2
train multilingual --model "$runs/borrowed" --validation-dataset real_multilingual real_feedback \
  --learning-rate 5e-4 --head-learning-rate 3e-4 --warmup-steps 0.03
