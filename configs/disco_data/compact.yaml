framing: dancer
plates: true
precision: bfloat16
