# What every container's OCI specification starts from. containerd fills in the rest from the pod.
ociVersion: 1.0.2
root: {path: rootfs}
process:
  cwd: /
  capabilities:
    bounding: &capabilities [CAP_CHOWN, CAP_DAC_OVERRIDE, CAP_FOWNER, CAP_KILL, CAP_SETGID, CAP_SETUID]
    effective: *capabilities
    permitted: *capabilities
linux:
  namespaces: [{type: pid}, {type: ipc}, {type: uts}, {type: mount}, {type: network}]
mounts:
  - {destination: /proc, type: proc, source: proc, options: [nosuid, noexec, nodev]}
  - {destination: /dev, type: tmpfs, source: tmpfs, options: [nosuid, mode=755, size=65536k]}
  - {destination: /dev/pts, type: devpts, source: devpts, options: [nosuid, noexec, newinstance, ptmxmode=0666]}
