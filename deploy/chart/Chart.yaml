apiVersion: v2
name: unmoor
description: Moves stateful pods off dead nodes, and their volumes with them
type: application
version: 0.1.0
appVersion: v0.1.0
# NodeFailovers are selected by a field of their own.
kubeVersion: ">=1.32.0-0"
home: https://github.com/unmoor-io/unmoor
keywords: [storage, csi, failover, statefulset]
