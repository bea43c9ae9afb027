#!/usr/bin/env bash
# Runs study.toml on SocioPatterns' contacts in a hospital ward in Lyon (Vanhems et al. 2013).
# Usage: benchmarks/hospital/study.sh TRACE OUT. results/reference/hospital keeps the tables and the figure of OUT/study.
set -euo pipefail
mkdir -p "$2"
cp -f "$1" "$2/hospital.tsv"
cp -f "$(dirname "$0")/study.toml" "$2"
cd "$2"
hyperprism sweep study.toml --out study "${@:3}"
