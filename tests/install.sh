#!/usr/bin/env bash
# Install HEAD in each way that users do, into clean environments outside the checkout, and run the
# README's example. Between them, the builds cover Clang, no OpenMP and the oldest NumPy.
# needs: Linux, clang and its OpenMP
set -euo pipefail
repository=$(git rev-parse --show-toplevel)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

check() {
    echo "== $1"
    python -m venv "$1"
    "$1/bin/pip" install --quiet --upgrade pip
    "$1/bin/pip" install --quiet "${@:2}"
    [ "$("$1/bin/pip" freeze | cut -d' ' -f1 | cut -d= -f1 | xargs)" = "numpy planewise" ]
    "$1/bin/python" -c 'import planewise; planewise.show_config()'
    "$1/bin/python" -m doctest "$repository/README.md"
    "$1/bin/pip" install --quiet --group "$repository/pyproject.toml:test"
    "$1/bin/python" -m pytest -q -n 2 -p no:cacheprovider "$repository/tests" --ignore "$repository/tests/peers"
}

# A fixed build folder lets ccache, if there is one, reuse the vector loops.
python -m build -Cbuild-dir=build/wheel --outdir dist "$repository" > build.log
auditwheel repair --wheel-dir repaired dist/*.whl 2> repair.log
ls -l repaired
[ "$(stat -c %s repaired/*.whl)" -lt 5000000 ]

check wheel-on-oldest-numpy repaired/*.whl numpy==2.0.0
CC=clang check sdist-with-clang dist/*.tar.gz
check git-without-openmp "git+file://$repository" -Cbuild-dir=build/git -Csetup-args=-Dopenmp=disabled
