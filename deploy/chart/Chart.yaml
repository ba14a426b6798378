apiVersion: v2
name: sparkgate
description: A REST and gRPC gateway that submits Spark jobs to Kubernetes without races
type: application
version: 0.1.0
appVersion: "0.1.0"
