#!/bin/sh
# Installs conda-forge's CUDA build of PyTorch, and the tests' tools, into the given folder.
set -eu
prefix=$1
tools=$(dirname "$0")
echo "Installing PyTorch into $prefix (a 4 GB download, once)"
export CONDA_OVERRIDE_CUDA=12.9 # the solver would otherwise want a driver
mkdir -p "$(dirname "$prefix")"

if manager=$(command -v micromamba || command -v mamba || command -v conda); then
    action=install
    if [ ! -f "$prefix/conda-meta/history" ]; then
        action=create
        rm -rf "$prefix"
    fi
    "$manager" "$action" -y -p "$prefix" --override-channels -c conda-forge \
        --file "$tools/conda-packages.txt"
else
    python3 -m venv "$prefix-installer"
    "$prefix-installer/bin/pip" install py-rattler==0.30.0
    "$prefix-installer/bin/python" "$tools/install_conda.py" "$tools/conda-packages.txt" "$prefix"
    rm -rf "$prefix-installer"
    # As the others do. Tests write no bytecode, and would compile SymPy at every start. Some files
    # are not meant to compile.
    "$prefix/bin/python" -m compileall -qq -j 0 "$prefix"/lib/python3.??/ || true
fi
"$prefix/bin/python" -m pip install --no-deps --root-user-action=ignore -r "$tools/pip-packages.txt"
