#!/usr/bin/env bash
# Make a bundled model with the commands that any user has:  recipes/build.sh mnist
#
# DOUBTMAP_TEST_DATA names the folder of data sets that docs/architecture.md describes.
# Sets given with --ood are only measured against, after training.
set -euo pipefail
cd "$(dirname "$0")/.."
name=${1:?Name a model: mnist, scenes, imagenet, imagenette, cifar10, svhn, alzheimer, glioma, wine or pedestrians}
data=${DOUBTMAP_TEST_DATA:?Set DOUBTMAP_TEST_DATA to the folder of data sets}
fashion=${FASHION_MNIST:-/usr/share/datasets/fashion-mnist}
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

run() { "${DOUBTMAP:-doubtmap}" "$@" --recipe "recipes/$name.toml" --out "models/$name" --force; }

case $name in
mnist)
    python recipes/reserve_digits.py "$data/mnist.npz" "$scratch/mnist.npz"
    run train "$scratch/mnist.npz" --ood "$fashion" --ood "$data/emnist_letters.npz"
    ;;
scenes)
    run train "$data/scenes.tar.xz"
    ;;
imagenet)
    tar -xf "$data/imagenet.tar.xz" -C "$scratch"
    tar -xf "$data/glioma_mri.tar.xz" -C "$scratch"
    python recipes/imagenet.py "$scratch/imagenet" models/imagenet "${KEPT_APART:-$scratch/apart}" \
        "$data/svhn.tar.xz" "$data/alzheimer_mri.tar.xz" "$scratch/glioma_mri/slices.csv"
    ;;
imagenette)
    run adapt timm/resnet18.a1_in1k "$data/imagenette.tar.xz" --ood "$data/flowers102.tar.xz"
    ;;
cifar10)
    run train "$data/cifar10.tar.xz" --ood "$data/svhn.tar.xz" --ood "$data/cifar100.tar.xz"
    ;;
svhn)
    run train "$data/svhn.tar.xz" --ood "$data/cifar10.tar.xz"
    ;;
alzheimer)
    tar -xf "$data/alzheimer_mri.tar.xz" -C "$scratch"
    run train "$scratch/alzheimer_mri" --groups "$scratch/alzheimer_mri/subjects.csv" \
        --ood "$data/imagenette.tar.xz" --ood "$data/mnist.npz"
    ;;
glioma)
    # The first model, in two cycles, leaves six sites out to be measured on. The second has all.
    tar -xf "$data/glioma_mri.tar.xz" -C "$scratch"
    tar -xf "$data/no_tumour_mri.tar.xz" -C "$scratch"
    python recipes/glioma_splits.py "$scratch"
    first=${KEPT_APART:-$scratch/some-sites}
    cycle() { "${DOUBTMAP:-doubtmap}" train "$scratch/some-sites.csv" --recipe recipes/glioma.toml "$@"; }
    cycle --epochs 18 --out "$scratch/start"
    cycle --weights "$scratch/start/weights.safetensors" --epochs 22 --learning-rate 0.006 \
        --seed 1 --out "$first" --force
    run train "$scratch/all-sites.csv" --weights "$first/weights.safetensors" \
        --epochs 8 --learning-rate 0.004
    ;;
wine)
    python recipes/split_tables.py "$data" "$scratch"
    run train "$scratch/white-wine.csv" --target quality --ood "$scratch/red-wine.csv"
    ;;
pedestrians)
    tar -xf "$data/pennfudan.tar.xz" -C "$scratch"
    run train "$scratch/pennfudan/annotations.json"
    ;;
*)
    echo "There is no recipe for $name." >&2
    exit 2
    ;;
esac
