#!/bin/sh
# veraPDF judges whether reports are PDF/A and PDF/UA. jq runs the examples in the docs and in each bundle.
set -eu
mkdir -p .tools/bin

command -v jq >/dev/null || apt-get install -y -qq --no-install-recommends jq >/dev/null
command -v java >/dev/null || apt-get install -y -qq --no-install-recommends default-jre-headless >/dev/null
if [ ! -x .tools/verapdf/bin/verapdf ]; then
    micromamba create --yes --quiet --no-deps --prefix "$PWD/.tools/verapdf" --channel conda-forge verapdf=1.31.79
fi
ln -sf ../verapdf/share/verapdf/verapdf .tools/bin/verapdf
