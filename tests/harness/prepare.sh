# Sourced by the `check` scripts, once they have set $repository.

# need_built PROGRAM...: fails unless each is built, and exports their folder as an absolute SPARKGATE_BIN.
need_built() {
    SPARKGATE_BIN=${SPARKGATE_BIN:-$repository/target/debug}
    for program; do
        if [ ! -x "$SPARKGATE_BIN/$program" ]; then
            echo "$SPARKGATE_BIN/$program is missing; run: cargo build --workspace" >&2
            exit 1
        fi
    done
    SPARKGATE_BIN=$(cd "$SPARKGATE_BIN" && pwd)
    export SPARKGATE_BIN
}

# pinned_venv VENV REQUIREMENTS: makes a virtual environment with exactly those packages, unless it has them.
pinned_venv() {
    if ! cmp -s "$2" "$1/installed"; then
        "${PYTHON:-python3}" -m venv --clear "$1"
        "$1/bin/pip" install --quiet --disable-pip-version-check --no-deps --requirement "$2"
        cp "$2" "$1/installed"
    fi
}

# lint VENV FOLDER...: holds the folders to the Python package's rules.
lint() {
    ruff=$1/bin/ruff
    shift
    "$ruff" check --quiet --no-cache --config "$repository/python/pyproject.toml" "$@"
    "$ruff" format --quiet --no-cache --config "$repository/python/pyproject.toml" --diff "$@"
}
