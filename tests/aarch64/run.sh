#!/usr/bin/env bash
# Cross-build for aarch64 and run pytest under qemu-user, on Debian.
# usage: run.sh WORK_FOLDER [PYTEST_ARGUMENT...]
# needs: gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user-static
set -euo pipefail
work=$1
shift
root=$work/root

if [ ! -x "$work/python" ]; then
    # A private apt state fetches Debian's arm64 Python without touching the system's packages.
    mkdir -p "$work/apt/lists/partial" "$work/apt/archives/partial"
    touch "$work/apt/status"
    apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Debug::NoLocking=1
        -o "APT::Sandbox::User=$(id -un)" -o "Dir::State=$work/apt" -o "Dir::State::status=$work/apt/status"
        -o "Dir::Cache=$work/apt")
    "${apt[@]}" update
    "${apt[@]}" install --yes --download-only --no-install-recommends python3 libpython3-dev libgomp1 libstdc++6
    for package in "$work"/apt/archives/*.deb; do dpkg -x "$package" "$root"; done
    [ -e "$root/lib" ] || ln -s usr/lib "$root/lib"

    version=$(readlink "$root/usr/bin/python3")
    pip install --quiet --target "$work/site" --python-version "${version#python}" --only-binary :all: \
        --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 numpy --group test

    # With -0, sys.executable is this script, so child interpreters need no binfmt handler.
    cat > "$work/python" <<SCRIPT
#!/bin/sh
export PYTHONHOME='$root/usr' PYTHONPATH='$work/site' PYTHONNOUSERSITE=1
exec qemu-aarch64-static -cpu neoverse-n1 -L '$root' -0 "\$0" '$root/usr/bin/python3' "\$@"
SCRIPT
    chmod +x "$work/python"
fi

printf "[constants]\nwork = '%s'\n" "$work" > "$work/constants.ini"
[ -f "$work/meson/build.ninja" ] || meson setup "$work/meson" --cross-file "$work/constants.ini" \
    --cross-file "$(dirname "$0")/cross.ini" -Dpython.platlibdir="$work/site" -Dpython.purelibdir="$work/site"
meson install -C "$work/meson" --quiet

"$work/python" -c 'import planewise; planewise.show_config()' | tee "$work/config.txt"
grep -q NEON "$work/config.txt"
"$work/python" -m pytest "$@"
