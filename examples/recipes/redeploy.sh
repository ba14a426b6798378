#!/bin/sh
# Brings a streaming job and a schedule into line with a chart. What has not changed is left running.
#
#   redeploy.sh NAMESPACE RELEASE CHART [HELM OPTIONS]
set -eu
namespace=${1:?usage: $0 NAMESPACE RELEASE CHART [HELM OPTIONS]}
shift

# Both are rendered first, so that a broken chart changes nothing.
stream=$(helm template --namespace "$namespace" --show-only templates/stream.yaml "$@")
schedule=$(helm template --namespace "$namespace" --show-only templates/schedule.yaml "$@")

# No --key: one made from the commit or the manifest would turn a rollback into a replay, which does nothing.
printf '%s\n' "$stream" | sparkgate replace -n "$namespace" -f - --strict --if-unchanged keep
printf '%s\n' "$schedule" | sparkgate schedule apply -n "$namespace" -f - --strict --rollout now
