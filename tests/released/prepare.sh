# Sourced by `check` and `upgrade`, once they have set $here and $repository. It sets $work and $venv.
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
