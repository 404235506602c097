#!/bin/sh
# Sets the chances beside the winds of NDBC's offshore buoys and Taiwan's coastal ones, each in a home of its own.
set -eu
data=$1
here=$(dirname "$0")
homes=$CYCLANE_HOME

export CYCLANE_HOME="$homes-offshore"
sh "$here/ndbc-load.sh" "$data"
python -m tests.benchmarks.buoys NHC

export CYCLANE_HOME="$homes-coast"
sh "$here/taiwan-load.sh" "$data"
cyclane ingest jtwc "$data"/best-tracks/jtwc/bwp200[89].zip "$data"/best-tracks/jtwc/bwp20[12]?.zip
python -m tests.benchmarks.buoys CMA USA
