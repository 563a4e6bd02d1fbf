#!/usr/bin/env bash
# Train and score the compact DISCO in the working folder. If it is stopped, the same command resumes it.
#
#     benchmarks/compact_disco.sh AIST_FOLDER
set -euo pipefail
dances=$1

figures() {
    disco figures "$dances" -o "footage/$1" "${@:2}"
    disco prepare "footage/$1" -o "sets/$1" --config compact
}
train() { disco train "${@:2}" -o "runs/$1" --config compact; }
score() { echo "$2 on $1" && disco eval "sets/$1" --model "runs/$2" --set disco_runtime.precision=bfloat16 "${@:3}"; }

figures stills --clips 720
figures moving --clips 60 --frames 12 --fps 30 --seed 1
figures unseen --split test --seed 2 --clips 12 --frames 24 --fps 4
figures unseen_moving --split test --seed 3 --clips 6 --frames 15 --fps 30

train pre sets/stills --stage pretrain
train image sets/stills sets/moving --from runs/pre
score unseen image --every 5
score unseen image --swaps swaps.png
python "$(dirname "$0")/disco_presets.py" sets/unseen runs/image

train short sets/stills sets/moving --from runs/pre --set disco_training.steps=400
train short_from_nothing sets/stills sets/moving --set disco_training.steps=400
score unseen short --every 8 --no-dino
score unseen short_from_nothing --every 8 --no-dino

train temporal sets/moving --stage temporal --from runs/image
score unseen_moving image
score unseen_moving temporal --set disco_runtime.window_frames=8 --set disco_runtime.overlap_frames=2
