#!/bin/sh
# Runs a Spark job with curl 7.71 or later and jq, and exits by its verdict. It is safe to repeat with the same key.
#
#   run-job.sh NAMESPACE NAME KEY MANIFEST
#
# SPARKGATE_SERVER is the gateway's URL, and SPARKGATE_TOKEN the bearer token, if it needs one.
set -eu
if [ $# -ne 4 ] || [ ! -r "$4" ] || [ -z "${SPARKGATE_SERVER:-}" ]; then
    echo "usage: SPARKGATE_SERVER=URL $0 NAMESPACE NAME KEY MANIFEST" >&2
    exit 2
fi
application=${SPARKGATE_SERVER%/}/v1/namespaces/$1/applications/$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 5' INT TERM
# In a file, since other users can read a command's arguments.
printf '%s\n' "${SPARKGATE_TOKEN:+Authorization: Bearer $SPARKGATE_TOKEN}" >"$work/headers"

# Prints the HTTP status, or 000. Without --fail, curl repeats broken connections, 429 and 503, and no refusal.
call() {
    : >"$work/answer"
    curl --silent --show-error --retry 8 --retry-all-errors --connect-timeout 10 --max-time 75 \
        --header "@$work/headers" --output "$work/answer" --write-out '%{http_code}' "$@" || true
}
field() { jq --raw-output "$1" "$work/answer"; }
give_up() {
    echo "error: $2: $(cat "$work/answer")" >&2
    exit "$1"
}

case $(call --header "Idempotency-Key: $3" --data-binary "@$4" "$application/submit") in
200 | 202) run=$(field .run.runId) || give_up 5 "the answer is no run" ;;
408 | 429 | 5?? | 000) give_up 5 "the job may have started; repeat with the same key" ;;
*) give_up 2 "refused" ;;
esac
field '.warnings[]? | "warning: \(.)"' >&2
echo "$1/$2: run $run" >&2

# By its id, since the name's latest run may be someone else's by now.
until [ "$(field .final)" = true ]; do
    [ "$(call "$application/runs/$run?until=final&waitSeconds=60")" = 200 ] ||
        give_up 5 "lost sight of the run; repeat with the same key"
done

cat "$work/answer" && echo
case $(field '"\(.state) \(.retryable)"') in
SUCCEEDED*) exit 0 ;;
"FAILED true") exit 3 ;;
FAILED*) exit 1 ;;
*) exit 4 ;;
esac
