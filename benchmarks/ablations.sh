#!/usr/bin/env bash
# The paper's ablations of the compact model, each trained from scratch on one equal, small budget.
#     benchmarks/ablations.sh AIST_FOLDER RUNS_FOLDER [STEPS]
set -euo pipefail
data=$1 runs=$2 steps=${3:-200}

for variant in full:dance_model.fusion=hierarchical no-beat-loss:dance_training.loss_weights.beat=0 \
    undilated:dance_model.fusion=undilated concatenation:dance_model.fusion=concatenation; do
    run=$runs/${variant%%:*}
    mkdir -p "$run"
    if [ -d "$runs/full/estimator" ] && [ ! -d "$run/estimator" ]; then
        cp -r "$runs/full/estimator" "$run"
    fi
    # Keyframes are what the fusion is for, so they are given as often as in the paper.
    beatit train "$data" -o "$run" --set "dance_training.steps=$steps" --set "${variant#*:}" --set dance_training.compile=false \
        --set dance_training.dropout.keyframes=0.3 --set dance_training.augmentation.sparse_keyframe_share=0 >"$run/log.txt"
    echo "${variant%%:*}"
    beatit eval --data "$data" --dance-model "$run" --conditions music,beats,keyframes --set dance_sampling=raw --seeds 1 --json
done
