apiVersion: v2
name: sparkgate
description: A REST and gRPC gateway that submits Spark jobs to Kubernetes without races
type: application
# The CRDs' validation rules and the server's strict field validation are on by default from 1.25.
# Without the -0, a version with a vendor's suffix, such as v1.31.2-eks-7f9249a, would not match.
kubeVersion: ">=1.25.0-0"
version: 0.2.0
appVersion: "0.2.0"
