#!/bin/sh
# Real servers for the anchor tests: SeaweedFS (S3 Object Lock) and anvil (an EVM chain).
set -eu
mkdir -p .tools/bin

if [ ! -x .tools/seaweedfs/bin/weed ]; then
    micromamba create --yes --quiet --prefix "$PWD/.tools/seaweedfs" --channel conda-forge seaweedfs=4.18
fi
ln -sf ../seaweedfs/bin/weed .tools/bin/weed

# The program itself is in a package for this platform; linking to it spares a Node process that outlives a kill.
npm install --silent --ignore-scripts --prefix .tools/anvil @foundry-rs/anvil@1.7.1
ln -sf "$PWD"/.tools/anvil/node_modules/@foundry-rs/anvil-*/bin/anvil .tools/bin/anvil
