#!/bin/sh
# Scores the chances on NHC's advisories of 2020-2024, beside NHC's own, with the public commands alone.
set -eu
data=$1
if [ ! -d "$data/best-tracks" ] || [ ! -d "$data/nhc/2020-2024" ]; then
    echo "Name a folder that holds best-tracks/ and nhc/2020-2024/, as in: make risk DATA=~/typhoon-data" >&2
    exit 1
fi

cyclane init
cyclane ingest hurdat2 "$data"/best-tracks/hurdat2/*
# Storms cross the date line, so the East Pacific's record is whole only with the West Pacific's.
cyclane ingest jtwc "$data"/best-tracks/jtwc/bwp2019.zip "$data"/best-tracks/jtwc/bwp202[0-4].zip
cyclane ingest advisory "$data/nhc/2020-2024/fstadv.tar.xz" "$data/nhc/2020-2024/wndprb.tar.xz"
cyclane evaluate risk --test 2020:2024
