# Sourced by `check`, `upgrade` and `image`, once they have set $here and $repository. It sets $work and $venv.
. "$repository/tests/harness/prepare.sh"

need_built sparkgate sparkgate-sandbox sparkgate-server
work=$repository/target/released
venv=$work/venv
mkdir -p "$work"
# What the Python client needs is pinned with its own tests.
{
    cat "$repository/deploy/tests/requirements.txt"
    grep -E '^(anyio|certifi|h11|httpcore|httpx|idna|sniffio|typing-extensions)==' \
        "$repository/python/requirements/airflow3.txt"
} >"$work/requirements.txt"
pinned_venv "$venv" "$work/requirements.txt"
(cd "$here" && lint "$venv" .)

export PYTHONPATH="$repository/tests" PYTHONDONTWRITEBYTECODE=1 no_proxy=127.0.0.1

# unpack_release: takes the release's files from the git history, and sets $source to their folder.
unpack_release() {
    commit=$(cd "$here" && "$venv/bin/python" -c 'import release; print(release.COMMIT)')
    source=$work/source
    if ! git -C "$repository" cat-file -e "$commit"; then
        echo "the history lacks the release, $commit; run: git fetch --unshallow" >&2
        exit 1
    fi
    # The files get the commit's time, so cargo does not build them again.
    rm -rf "$source" && mkdir "$source"
    git -C "$repository" archive "$commit" | tar -x -C "$source"
    export SPARKGATE_RELEASED_SOURCE="$source"
}
