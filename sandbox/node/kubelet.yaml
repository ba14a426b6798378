# A kubelet that owns no cgroup, so it enforces no limit on memory or CPU. Only the node's own network reaches it.
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
featureGates:
  KubeletInUserNamespace: true
  # Kubelet 1.34 can take a pod that is deleted by force for one to resize, and then crashes for lack of a cgroup's figures.
  # https://github.com/kubernetes/kubernetes/pull/141100
  InPlacePodVerticalScaling: false
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
makeIPTablesUtilChains: false
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
volumePluginDir: /var/lib/kubelet/volume-plugins
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
clusterDomain: cluster.local
clusterDNS: [10.200.0.1]
resolvConf: ""
# The images cannot be pulled again, and how full the machine is says nothing about the node.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 0%, nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0%}
# An overfull volume is noticed within seconds, and not after a minute.
volumeStatsAggPeriod: 1s
