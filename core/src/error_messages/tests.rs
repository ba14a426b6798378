use super::Meaning::*;
use super::Topic::*;
use super::table::ROWS;
use super::{Meaning, Topic, first_fit, meaning};

#[test]
fn every_example_has_its_meaning() {
    for &(topic, expected, text) in EXAMPLES {
        assert_eq!(meaning(topic, text), Some(expected), "{topic:?}: {text}");
    }
}

#[test]
fn every_row_is_the_first_fit_of_an_example() {
    let fits: Vec<_> = EXAMPLES.iter().filter_map(|&(topic, _, text)| first_fit(topic, text)).collect();
    for (index, row) in ROWS.iter().enumerate() {
        assert!(fits.contains(&row), "no example reaches {row:?}");
        assert!(!ROWS[..index].contains(row), "{row:?} is there twice");
    }
}

#[test]
fn names_and_mixed_messages_do_not_mislead() {
    for &(topic, expected, text) in TRICKY {
        assert_eq!(meaning(topic, text), expected, "{topic:?}: {text}");
    }
}

const TRICKY: &[(Topic, Option<Meaning>, &str)] = &[
    // Names that look like failures.
    (
        Pull,
        None,
        "pod etl-driver cannot pull example.com/denied: ImagePullBackOff: Back-off pulling image \
         \"example.com/denied\"",
    ),
    (
        Pull,
        None,
        "pod etl-driver cannot pull example.com/unauthorized: ImagePullBackOff: Back-off pulling image \
         \"example.com/unauthorized\"",
    ),
    (
        Pull,
        None,
        "pod etl-driver cannot pull example.com/invalidimagename: ImagePullBackOff: Back-off pulling image \
         \"example.com/invalidimagename\"",
    ),
    (
        Pull,
        None,
        "pod etl-driver cannot pull example.com/not-found:503: ImagePullBackOff: Back-off pulling image \
         \"example.com/not-found:503\"",
    ),
    (
        Pull,
        Some(Persistent),
        "pod timeout-driver cannot pull example.com/toomanyrequests: ErrImagePull: \
         example.com/toomanyrequests:latest: not found",
    ),
    (
        Pull,
        Some(Persistent),
        "ErrImagePull: failed to resolve reference \"503429500123.registry.example.com/spark:4\": \
         503429500123.registry.example.com/spark:4: not found",
    ),
    (Container, Some(Persistent), "CreateContainerConfigError: secret \"failed-to-sync-cache\" not found"),
    (
        Mount,
        Some(Persistent),
        "MountVolume.SetUp failed for volume \"hadoop\" : configmap \"team-hadoop-config\" not found",
    ),
    (
        Mount,
        Some(Persistent),
        "MountVolume.SetUp failed for volume \"keytab\" : secret \"team-kerberos-keytab\" not found",
    ),
    (
        Mount,
        Some(Persistent),
        "MountVolume.SetUp failed for volume \"spark-drv-settings\" : configmap \"team-conf-map\" not found",
    ),
    (Scheduling, Some(Persistent), "Unschedulable: persistentvolumeclaim \"schedulingskipped\" not found"),
    (Submission, None, "Pod \"timeout-503-driver\" is invalid: spec.containers[0].image: Required value"),
    (
        Admission,
        None,
        "admission webhook \"quota.example.com\" denied the request: \"exceeded-quota\" has no owner label",
    ),
    // Transient failures that also contain a persistent phrase.
    (
        Pull,
        Some(Transient),
        "ErrImagePull: [registry.example.com/data/spark:4: not found, unexpected status from HEAD request to \
         https://registry.example.com/v2/data/spark/manifests/4: 503 Service Unavailable]",
    ),
    (
        Pull,
        Some(Transient),
        "SignatureValidationFailed: image pull failed for registry.example.com/data/spark:4 because the signature \
         validation failed: Source image rejected: dial tcp 192.0.2.80:443: i/o timeout",
    ),
    (
        Container,
        None,
        "CreateContainerError: failed to create containerd container: error unpacking image: content digest \
         sha256:25df: not found",
    ),
    (
        Scheduling,
        Some(Transient),
        "Unschedulable: pod group is not ready, 2 Pending, 2 minAvailable; Pending: 2 Unschedulable. Origin reason \
         is etl-driver: 0/3 nodes are unavailable: 3 Insufficient cpu.",
    ),
    // Persistent failures inside a transient wrapper.
    (
        Submission,
        Some(Persistent),
        "failed to submit Spark application jobs/etl: submitter service returned error: pods is forbidden: User \
         \"submitter\" cannot create resource \"pods\" (HTTP 500, error code: INTERNAL_SERVER_ERROR)",
    ),
    (
        Pull,
        Some(Persistent),
        "ImagePullBackOff: Back-off pulling image \"registry.example.com/data/spark:4\": ErrImagePull: failed to \
         pull and unpack image \"registry.example.com/data/spark:4\": no match for platform in manifest: not found",
    ),
    // A phrase counts only for its own topic, and in any case.
    (Admission, None, "connection refused"),
    (Submission, Some(Transient), "CONNECTION REFUSED"),
    (Pull, None, ""),
];

/// One message for each row, in the table's order. Names, hosts and ids are made up.
const EXAMPLES: &[(Topic, Meaning, &str)] = &[
    (
        Submission,
        Transient,
        "pods \"etl-driver\" is forbidden: exceeded quota: team, requested: cpu=2, used: cpu=7, limited: cpu=8",
    ),
    (Submission, Transient, "pods \"etl-driver\" is forbidden: status unknown for quota: team, resources: cpu"),
    (Submission, Transient, "pods \"etl-driver\" is forbidden: not yet ready to handle request"),
    (
        Submission,
        Transient,
        "Internal error occurred: failed calling webhook \"policy.example.com\": failed to call webhook: EOF",
    ),
    (Submission, Transient, "etcdserver: leader changed"),
    (Submission, Transient, "Internal error occurred: resource quota evaluation timed out"),
    (Submission, Transient, "Too many requests, please try again later."),
    (Submission, Transient, "The apiserver is shutting down, please try again later."),
    (Submission, Transient, "Timeout: request did not complete within the allotted timeout"),
    (
        Submission,
        Transient,
        "failed to configure web UI: the server is currently unable to handle the request (post services)",
    ),
    (
        Submission,
        Transient,
        "Operation cannot be fulfilled on resourcequotas \"team\": the object has been modified; please apply your \
         changes to the latest version and try again",
    ),
    (Submission, Transient, "Service Unavailable"),
    (
        Submission,
        Transient,
        "Received status: Status(apiVersion=v1, code=503, kind=Status, reason=ServiceUnavailable, status=Failure)",
    ),
    (
        Submission,
        Persistent,
        "pods is forbidden: User \"system:serviceaccount:spark:operator\" cannot create resource \"pods\" in API \
         group \"\" in the namespace \"jobs\"",
    ),
    (
        Submission,
        Transient,
        "failed to submit Spark application jobs/etl: submitter service returned error: Driver pod belongs to \
         another submission (HTTP 409, error code: DRIVER_POD_ALREADY_EXISTS)",
    ),
    (
        Submission,
        Persistent,
        "failed to submit Spark application jobs/etl: submitter service returned error: invalid template (HTTP 422, \
         error code: INVALID_POD_TEMPLATE)",
    ),
    (
        Submission,
        Persistent,
        "failed to submit Spark application jobs/etl: submitter service returned error: Invalid job configuration \
         (HTTP 400, error code: BAD_REQUEST)",
    ),
    (
        Submission,
        Transient,
        "failed to submit Spark application jobs/etl: submitter service returned error: overloaded (HTTP 503, error \
         code: SUBMITTER_OVERLOADED)",
    ),
    (
        Submission,
        Transient,
        "failed to submit Spark application jobs/etl: submitter service returned unexpected response (HTTP 429): \
         slow down",
    ),
    (
        Submission,
        Transient,
        "failed to submit Spark application jobs/etl: failed to send HTTP request to \
         http://submitter.example.com:8080/api/v1/spark-submit: Post \
         \"http://submitter.example.com:8080/api/v1/spark-submit\": EOF",
    ),
    (
        Submission,
        Transient,
        "failed to submit Spark application jobs/etl: failed to read response body from submitter service (status \
         201): unexpected EOF",
    ),
    (Submission, Transient, "failed to submit Spark application jobs/etl: retry cancelled: context canceled"),
    (Submission, Transient, "failed to run spark-submit: driver pod already exist"),
    (Submission, Transient, "failed to run spark-submit: failed to run spark-submit: signal: killed"),
    (Submission, Transient, "java.net.ConnectException: Connection refused"),
    (Submission, Transient, "java.net.SocketException: Connection reset"),
    (Submission, Transient, "java.net.NoRouteToHostException: No route to host"),
    (Submission, Transient, "java.net.UnknownHostException: api.example.com"),
    (Submission, Transient, "java.net.ConnectException: Connection timed out"),
    (Submission, Transient, "java.util.concurrent.TimeoutException"),
    (
        Submission,
        Transient,
        "failed to configure web UI: Post \"https://api.example.com/api/v1/namespaces/jobs/services\": dial tcp \
         192.0.2.1:443: i/o timeout",
    ),
    (Submission, Transient, "failed to process batch scheduler: context deadline exceeded"),
    (
        Admission,
        Queued,
        "admission webhook \"validate-sparkapplication.sparkoperator.k8s.io\" denied the request: failed to validate \
         resource quota \"jobs/team\"",
    ),
    (
        Admission,
        Transient,
        "admission webhook \"validate-sparkapplication.sparkoperator.k8s.io\" denied the request: failed to list \
         resource quotas: context canceled",
    ),
    (
        Admission,
        Queued,
        "sparkapplications.sparkoperator.k8s.io \"etl\" is forbidden: exceeded quota: team, requested: \
         count/sparkapplications.sparkoperator.k8s.io=1, used: count/sparkapplications.sparkoperator.k8s.io=5, \
         limited: count/sparkapplications.sparkoperator.k8s.io=5",
    ),
    (
        Admission,
        Transient,
        "sparkapplications.sparkoperator.k8s.io \"etl\" is forbidden: status unknown for quota: team, resources: \
         count/sparkapplications.sparkoperator.k8s.io",
    ),
    (
        Admission,
        Transient,
        "sparkapplications.sparkoperator.k8s.io \"etl\" is forbidden: not yet ready to handle request",
    ),
    (
        Pull,
        Hopeless,
        "InvalidImageName: Failed to apply default image tag \"Spark:4\": couldn't parse image name \"Spark:4\": \
         invalid reference format: repository name (library/Spark) must be lowercase",
    ),
    (
        Pull,
        Transient,
        "RegistryUnavailable: image pull failed for registry.example.com/data/spark:4 because the registry is \
         unavailable",
    ),
    (
        Pull,
        Transient,
        "ErrImagePull: failed to pull and unpack image \"registry.example.com/data/spark:4\": failed to resolve \
         reference \"registry.example.com/data/spark:4\": unexpected status from HEAD request to \
         https://registry.example.com/v2/data/spark/manifests/4: 429 Too Many Requests",
    ),
    (
        Pull,
        Transient,
        "ErrImagePull: initializing source docker://registry.example.com/data/spark:4: reading manifest 4 in \
         registry.example.com/data/spark: toomanyrequests: You have reached your unauthenticated pull rate limit.",
    ),
    (
        Pull,
        Transient,
        "ErrImagePull: initializing source docker://registry.example.com/data/spark:4: reading manifest 4 in \
         registry.example.com/data/spark: received unexpected HTTP status: 500 Internal Server Error",
    ),
    (
        Pull,
        Transient,
        "ErrImagePull: failed to pull and unpack image \"registry.example.com/data/spark:4\": failed to resolve \
         reference \"registry.example.com/data/spark:4\": unexpected status from HEAD request to \
         https://registry.example.com/v2/data/spark/manifests/4: 502 Bad Gateway",
    ),
    (
        Pull,
        Transient,
        "ErrImagePull: failed to pull and unpack image \"registry.example.com/data/spark:4\": failed to copy: \
         httpReadSeeker: failed open: unexpected status code \
         https://registry.example.com/v2/data/spark/blobs/sha256:25df: 503 Egress is over the account limit.",
    ),
    (
        Pull,
        Transient,
        "ErrImagePull: failed to pull and unpack image \"registry.example.com/data/spark:4\": failed to resolve \
         reference \"registry.example.com/data/spark:4\": unexpected status from HEAD request to \
         https://registry.example.com/v2/data/spark/manifests/4: 504 Gateway Timeout",
    ),
    (
        Pull,
        Transient,
        "ErrImagePull: failed to pull and unpack image \"registry.example.com/data/spark:4\": failed to resolve \
         reference \"registry.example.com/data/spark:4\": failed to do request: Head \
         \"https://registry.example.com/v2/data/spark/manifests/4\": dial tcp: lookup registry.example.com on \
         192.0.2.10:53: server misbehaving",
    ),
    (
        Pull,
        Transient,
        "ErrImagePull: initializing source docker://registry.example.com/data/spark:4: pinging container registry \
         registry.example.com: Get \"https://registry.example.com/v2/\": net/http: TLS handshake timeout",
    ),
    (
        Pull,
        Transient,
        "ErrImagePull: failed to pull and unpack image \"registry.example.com/data/spark:4\": failed to copy: read \
         tcp 192.0.2.7:41234->192.0.2.80:443: i/o timeout",
    ),
    (
        Pull,
        Transient,
        "ErrImagePull: failed to pull and unpack image \"registry.example.com/data/spark:4\": failed to copy: read \
         tcp 192.0.2.7:41234->192.0.2.80:443: read: connection reset by peer",
    ),
    (Pull, Transient, "ErrImagePull: rpc error: code = DeadlineExceeded desc = context deadline exceeded"),
    (
        Pull,
        Transient,
        "ErrImagePull: failed to pull and unpack image \"registry.example.com/data/spark:4\": failed to extract \
         layer sha256:b37d: write /var/lib/containerd/tmpmounts/opt/spark/jars/a.jar: no space left on device",
    ),
    (
        Pull,
        Transient,
        "ErrImagePull: failed to pull and unpack image \"registry.example.com/data/spark:4\": failed to extract \
         layer sha256:b37d: failed to get reader from content store: content digest sha256:25df: not found",
    ),
    (
        Pull,
        Persistent,
        "ErrImageNeverPull: Container image \"registry.example.com/data/spark:4\" is not present with pull policy of \
         Never",
    ),
    (
        Pull,
        Persistent,
        "SignatureValidationFailed: image pull failed for registry.example.com/data/spark:4 because the signature \
         validation failed: Source image rejected: A signature was required, but no signature exists",
    ),
    (
        Pull,
        Persistent,
        "ErrImagePull: failed to pull and unpack image \"registry.example.com/data/spark:4\": failed to resolve \
         reference \"registry.example.com/data/spark:4\": pull access denied, repository does not exist or may \
         require authorization: authorization failed: no basic auth credentials",
    ),
    (
        Pull,
        Persistent,
        "ErrImagePull: failed to pull and unpack image \"registry.example.com/data/spark:4\": failed to resolve \
         reference \"registry.example.com/data/spark:4\": failed to authorize: failed to fetch anonymous token: \
         unexpected status from GET request to https://registry.example.com/oauth2/token: 401 Unauthorized",
    ),
    (
        Pull,
        Persistent,
        "ErrImagePull: failed to pull and unpack image \"registry.example.com/data/spark:4\": failed to resolve \
         reference \"registry.example.com/data/spark:4\": unexpected status from HEAD request to \
         https://registry.example.com/v2/data/spark/manifests/4: 403 Forbidden",
    ),
    (
        Pull,
        Persistent,
        "ErrImagePull: failed to pull and unpack image \"registry.example.com/data/spark:4\": failed to resolve \
         reference \"registry.example.com/data/spark:4\": unexpected status from HEAD request to \
         https://registry.example.com/v2/data/spark/manifests/4: 412 Precondition Failed",
    ),
    (
        Pull,
        Persistent,
        "ErrImagePull: failed to pull and unpack image \"registry.example.com/data/spark:4\": failed to resolve \
         reference \"registry.example.com/data/spark:4\": registry.example.com/data/spark:4: not found",
    ),
    (
        Pull,
        Persistent,
        "ErrImagePull: initializing source docker://registry.example.com/data/spark:4: reading manifest 4 in \
         registry.example.com/data/spark: manifest unknown",
    ),
    (
        Pull,
        Persistent,
        "ErrImagePull: initializing source docker://registry.example.com/data/spark:4: reading manifest 4 in \
         registry.example.com/data/spark: name unknown: The repository with name 'data/spark' does not exist in the \
         registry with id '123456789012'",
    ),
    (
        Pull,
        Persistent,
        "ErrImagePull: initializing source docker://registry.example.com/data/spark:4: reading manifest 4 in \
         registry.example.com/data/spark: unknown: Tag 4 was deleted or has expired. To pull, revive via time \
         machine",
    ),
    (
        Pull,
        Persistent,
        "ErrImagePull: initializing source docker://registry.example.com/data/spark:4: reading manifest 4 in \
         registry.example.com/data/spark: unknown: current image with 4 vulnerabilities cannot be pulled due to \
         configured policy in 'Prevent images with vulnerability severity of \"Critical\" or higher from running.'",
    ),
    (
        Pull,
        Persistent,
        "ErrImagePull: initializing source docker://registry.example.com/data/spark:4: reading manifest 4 in \
         registry.example.com/data/spark: unauthorized: access to the requested resource is not authorized",
    ),
    (
        Pull,
        Persistent,
        "ErrImagePull: initializing source docker://registry.example.com/data/spark:4: reading manifest 4 in \
         registry.example.com/data/spark: denied: Permission \"artifactregistry.repositories.downloadArtifacts\" \
         denied on resource \"projects/p/locations/l/repositories/data\" (or it may not exist)",
    ),
    (
        Pull,
        Persistent,
        "ErrImagePull: initializing source docker://registry.example.com/data/spark:4: reading manifest 4 in \
         registry.example.com/data/spark: requested access to the resource is denied",
    ),
    (
        Pull,
        Persistent,
        "ErrImagePull: initializing source docker://registry.example.com/data/spark:4: reading manifest 4 in \
         registry.example.com/data/spark: authentication required",
    ),
    (
        Pull,
        Persistent,
        "ErrImagePull: choosing an image from manifest list docker://registry.example.com/data/spark:4: no image \
         found in image index for architecture \"arm64\", variant \"v8\", OS \"linux\"",
    ),
    (
        Pull,
        Persistent,
        "ErrImagePull: Source image rejected: Running image docker://registry.example.com/data/spark:4 is rejected \
         by policy.",
    ),
    (
        Pull,
        Persistent,
        "ImageInspectError: Failed to inspect image \"registry.example.com/data/spark:4\": rpc error: code = Unknown \
         desc = invalid reference format",
    ),
    (
        Container,
        Hopeless,
        "CreateContainerConfigError: container has runAsNonRoot and image has non-numeric user (spark), cannot \
         verify user is non-root (pod: \"etl-driver_jobs(0c1f)\", container: spark-kubernetes-driver)",
    ),
    (
        Container,
        Hopeless,
        "CreateContainerConfigError: container's runAsUser breaks non-root policy (pod: \"etl-driver_jobs(0c1f)\", \
         container: spark-kubernetes-driver)",
    ),
    (
        Container,
        Transient,
        "CreateContainerConfigError: failed to sync secret cache: timed out waiting for the condition",
    ),
    (Container, Persistent, "CreateContainerConfigError: secret \"db\" not found"),
    (Container, Persistent, "CreateContainerConfigError: configmap \"settings\" not found"),
    (Container, Persistent, "CreateContainerConfigError: couldn't find key password in Secret jobs/db"),
    (
        Container,
        Persistent,
        "CreateContainerConfigError: environment variable key \"TOKEN\" not found in file \
         \"/var/lib/kubelet/pods/0c1f/volumes/config/job.env\"",
    ),
    (Container, Transient, "CreateContainerError: context deadline exceeded"),
    (
        Container,
        Transient,
        "CreateContainerError: failed to reserve container name \"driver_etl-driver_jobs_0c1f_0\": name \
         \"driver_etl-driver_jobs_0c1f_0\" is reserved for \"7c54\"",
    ),
    (
        Container,
        Transient,
        "CreateContainerError: error reserving ctr name k8s_driver_etl-driver_jobs_0c1f_0 for id baca: name is \
         reserved",
    ),
    (
        Container,
        Persistent,
        "RunContainerError: failed to create containerd task: failed to create shim task: OCI runtime create failed: \
         runc create failed: unable to start container process: exec: \"driver\": executable file not found in $PATH: \
         unknown",
    ),
    (
        Mount,
        Routine,
        "MountVolume.SetUp failed for volume \"spark-conf-volume-driver\" : configmap \
         \"spark-drv-5f1c2a9b0d3e4f67-conf-map\" not found",
    ),
    (
        Mount,
        Routine,
        "MountVolume.SetUp failed for volume \"spark-conf-volume-driver\" : configmap \"etl-0-spark-drv-conf-map\" \
         not found",
    ),
    (
        Mount,
        Routine,
        "MountVolume.SetUp failed for volume \"pod-template-volume\" : configmap \
         \"etl-5f1c2a9b0d3e4f67-driver-podspec-conf-map\" not found",
    ),
    (
        Mount,
        Routine,
        "MountVolume.SetUp failed for volume \"hadoop-properties\" : configmap \
         \"etl-5f1c2a9b0d3e4f67-hadoop-config\" not found",
    ),
    (
        Mount,
        Routine,
        "MountVolume.SetUp failed for volume \"krb5-file\" : configmap \"etl-5f1c2a9b0d3e4f67-krb5-file\" not found",
    ),
    (
        Mount,
        Routine,
        "MountVolume.SetUp failed for volume \"kubernetes-credentials\" : secret \
         \"etl-5f1c2a9b0d3e4f67-kubernetes-credentials\" not found",
    ),
    (
        Mount,
        Routine,
        "MountVolume.SetUp failed for volume \"kerberos-keytab\" : secret \"etl-5f1c2a9b0d3e4f67-kerberos-keytab\" \
         not found",
    ),
    (
        Mount,
        Routine,
        "MountVolume.SetUp failed for volume \"hadoop-secret\" : secret \"etl-5f1c2a9b0d3e4f67-delegation-tokens\" \
         not found",
    ),
    (
        Mount,
        Routine,
        "MountVolume.SetUp failed for volume \"kube-api-access-ffqcz\" : configmap \"kube-root-ca.crt\" not found",
    ),
    (
        Mount,
        Routine,
        "MountVolume.SetUp failed for volume \"settings\" : failed to sync configmap cache: timed out waiting for \
         the condition",
    ),
    (
        Mount,
        Transient,
        "Multi-Attach error for volume \"pvc-0c1f\" Volume is already exclusively attached to one node and can't be \
         attached to another",
    ),
    (
        Mount,
        Transient,
        "AttachVolume.Attach failed for volume \"pvc-0c1f\" : timed out waiting for external-attacher of \
         disk.example.com CSI driver to attach volume vol-1",
    ),
    (
        Mount,
        Transient,
        "MountVolume.MountDevice failed for volume \"pvc-0c1f\" : rpc error: code = DeadlineExceeded desc = context \
         deadline exceeded",
    ),
    (
        Mount,
        Transient,
        "MountVolume.MountDevice failed for volume \"pvc-0c1f\" : kubernetes.io/csi: attacher.MountDevice failed to \
         create newCsiDriverClient: driver name disk.example.com not found in the list of registered CSI drivers",
    ),
    (
        Mount,
        Transient,
        "MountVolume.WaitForAttach failed for volume \"pvc-0c1f\" : volume vol-1 has GET error for volume attachment \
         csi-9a2b: volumeattachments.storage.k8s.io \"csi-9a2b\" not found",
    ),
    (
        Mount,
        Persistent,
        "MountVolume.SetUp failed for volume \"settings\" : configmap references non-existent config key: \
         log4j2.properties",
    ),
    (
        Mount,
        Persistent,
        "MountVolume.SetUp failed for volume \"scratch\" : hostPath type check failed: /mnt/scratch is not a \
         directory",
    ),
    (Mount, Persistent, "MountVolume.SetUp failed for volume \"keys\" : secret \"keys\" not found"),
    (
        Scheduling,
        Transient,
        "Unschedulable: 0/3 nodes are available: persistentvolumeclaim \"etl-5f1c2a9b0d3e4f67-driver-pvc-0\" not \
         found. preemption: 0/3 nodes are available: 3 Preemption is not helpful for scheduling.",
    ),
    (
        Scheduling,
        Persistent,
        "Unschedulable: 0/3 nodes are available: persistentvolumeclaim \"data\" not found. preemption: 0/3 nodes are \
         available: 3 Preemption is not helpful for scheduling.",
    ),
    (
        Scheduling,
        Persistent,
        "ApplicationFailed: Application spark-b992 scheduling failed, reason: ApplicationRejected: failed to place \
         application spark-b992",
    ),
    (Scheduling, Queued, "SchedulingSkipped: Request '0c1f' does not fit in queue 'root.jobs'"),
    (
        Scheduling,
        Transient,
        "ApplicationFailed: Application spark-b992 scheduling failed, reason: ResourceReservationTimeout",
    ),
    (
        Scheduling,
        Transient,
        "Unschedulable: 0/3 nodes are available: 3 Insufficient cpu. preemption: 0/3 nodes are available: 3 No \
         preemption victims found for incoming pod.",
    ),
    (Scheduling, Transient, "Unschedulable: 0/3 nodes are unavailable: 3 Insufficient memory."),
    (Scheduling, Queued, "Unschedulable: pod group is not ready, 1 Pending, 1 minAvailable; Pending: 1 Unschedulable"),
    (
        Scheduling,
        Queued,
        "Schedulable: Pod jobs/etl-driver can possibly be assigned to node-1, once minAvailable is satisfied",
    ),
    (Scheduling, Queued, "Unschedulable: queue resource quota insufficient: insufficient cpu"),
];
