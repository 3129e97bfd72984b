#!/usr/bin/env bash
# Train a LeNet on MNIST by each method, and tell Fashion-MNIST from its test images.
#
#   benchmarks/training_methods.sh MNIST FASHION_MNIST
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

# As the rivals are trained: with no blends and no pseudo-OOD samples.
printf 'blend_share = 0\npseudo_ood = []\n' >"$scratch/plain.toml"
for method in edl r-edl i-edl red h-edl postnet; do
    echo "== $method"
    doubtmap train "$1" --method $method --epochs 2 --recipe "$scratch/plain.toml" \
        --out "$scratch/$method" >/dev/null
    doubtmap evaluate ood --model "$scratch/$method" --id "$1" --ood "$2" --images 2000 \
        --rival edl --rival clear-default --attack l2-pgd
done
