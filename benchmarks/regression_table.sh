#!/usr/bin/env bash
# CLEAR's table 2: train by each loss on each task, and tell its foreign rows from its own.
#
#   benchmarks/regression_table.sh DATA_FOLDER
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

python "$(dirname "$0")/../recipes/split_tables.py" "$1" "$scratch"
while read -r own foreign target; do
    for loss in der ur-ern; do
        doubtmap train "$scratch/$own.csv" --target "$target" --loss $loss \
            --out "$scratch/$own" --force >/dev/null
        doubtmap evaluate ood --model "$scratch/$own" --id "$scratch/$own.csv" \
            --ood "$scratch/$foreign.csv" --attack linf-pgd --attacked 10000 \
            --out "$scratch/run" --force
        grep "^$foreign,.*AUROC" "$scratch/run/intervals.csv"
    done
done <<TASKS
california extreme-prices median_house_value
white-wine red-wine quality
airfoil extreme-frequencies scaled_sound_pressure_level_db
TASKS
