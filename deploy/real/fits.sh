#!/bin/sh
# Refits every number that the chances ship with, in the order in which they rest on each other, and then checks them.
set -eu
data=$1
if [ ! -d "$data/best-tracks" ] || [ ! -d "$data/nhc" ] || [ ! -d "$data/ndbc" ] || [ ! -d "$data/ensembles" ]; then
    echo "Name a folder that holds best-tracks/, nhc/, ndbc/ and ensembles/, as in: make fits DATA=~/typhoon-data" >&2
    exit 1
fi
export REAL_DATA="$data"
unpacked=$(mktemp -d)
trap 'rm -r "$unpacked"' EXIT

cyclane init
cyclane ingest hurdat2 "$data"/best-tracks/hurdat2/*
cyclane ingest jtwc "$data"/best-tracks/jtwc/*.zip
python -m tests.benchmarks.adecks "$data/nhc/1998-2019" "$unpacked/adecks.zip"
python -m tests.benchmarks.working_decks "$data/nhc/2020-2024/working-bdecks.tar.xz" "$unpacked/bdecks.zip"
cyclane ingest atcf "$unpacked/adecks.zip" "$unpacked/bdecks.zip"
cyclane ingest advisory "$data/nhc/2020-2024/fstadv.tar.xz"
cyclane ingest ensemble "$data"/ensembles/2023*-enfo-tf.bufr.gz

python -m tests.benchmarks.fit_scenarios
python -m tests.benchmarks.growth --fit
python -m tests.benchmarks.fit_unformed
python -m tests.benchmarks.fit_invests
python -m tests.benchmarks.fit_ensemble
python -m tests.benchmarks.fit_seas
python -m tests.benchmarks.fit_sea_chances

python -m tests.benchmarks.fit_scenarios.held_out
python -m tests.benchmarks.unformed 2020 2024
python -m tests.benchmarks.ensemble_spread
python -m tests.benchmarks.seas
