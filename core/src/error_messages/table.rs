//! The phrases, in lower case. The first row that fits wins, so exceptions come before general rows.
//!
//! Messages quote names that users chose. Give a phrase a space or punctuation that a name cannot have.
//! Every row needs an example in `tests.rs`.

use super::meanings::{
    Meaning::{self, *},
    Topic::{self, *},
};

/// A row fits a text that contains all of its phrases.
pub type Row = (Topic, Meaning, &'static [&'static str]);

pub(super) const ROWS: &[Row] = &[
    // The API server, as quoted by spark-submit, the REST submitter or Apache's operator.
    (Submission, Transient, &["exceeded quota"]),
    (Submission, Transient, &["status unknown for quota"]),
    (Submission, Transient, &["not yet ready to handle request"]),
    (Submission, Transient, &["failed calling webhook"]),
    (Submission, Transient, &["etcdserver:"]),
    (Submission, Transient, &["internal error occurred"]),
    (Submission, Transient, &["too many requests"]),
    (Submission, Transient, &["apiserver is shutting down"]),
    (Submission, Transient, &["request did not complete within"]),
    (Submission, Transient, &["the server is currently unable to handle"]),
    (Submission, Transient, &["the object has been modified"]),
    (Submission, Transient, &["service unavailable"]),
    (Submission, Transient, &["serviceunavailable"]),
    (Submission, Persistent, &["is forbidden: user \"", "\" cannot "]),
    // Kubeflow's REST submitter. An earlier run's driver pod goes away, so a clash with it passes.
    (Submission, Transient, &["error code: driver_pod_already_exists"]),
    (Submission, Persistent, &["error code: invalid_"]),
    (Submission, Persistent, &["error code: bad_request"]),
    (Submission, Transient, &["submitter service returned", "(http 5"]),
    (Submission, Transient, &["submitter service returned", "(http 429"]),
    (Submission, Transient, &["failed to send http request to"]),
    (Submission, Transient, &["failed to read response body from submitter"]),
    (Submission, Transient, &["retry cancelled: "]),
    // Kubeflow's operator, about the spark-submit process.
    (Submission, Transient, &["already exist"]),
    (Submission, Transient, &["signal: killed"]),
    // The network, in the words of the JVM and of Go.
    (Submission, Transient, &["connection refused"]),
    (Submission, Transient, &["connection reset"]),
    (Submission, Transient, &["no route to host"]),
    (Submission, Transient, &["unknownhostexception"]),
    (Submission, Transient, &["timed out"]),
    (Submission, Transient, &["timeoutexception"]),
    (Submission, Transient, &["i/o timeout"]),
    (Submission, Transient, &["deadline exceeded"]),
    // Kubeflow's quota webhook. The first phrase is how it says that the quota is used up.
    (Admission, Queued, &["failed to validate resource quota"]),
    (Admission, Transient, &["failed to list resource quotas"]),
    // The API server's own admission, which answers these with 403.
    (Admission, Queued, &["exceeded quota"]),
    (Admission, Transient, &["status unknown for quota"]),
    (Admission, Transient, &["not yet ready to handle request"]),
    // The kubelet. The first row is its only message for InvalidImageName. An image could be named like the reason.
    (Pull, Hopeless, &["failed to apply default image tag"]),
    (Pull, Transient, &["because the registry is unavailable"]),
    // A busy or broken registry. A status needs both spaces, since an ECR host starts with digits.
    (Pull, Transient, &["too many requests"]),
    (Pull, Transient, &[": toomanyrequests: "]),
    (Pull, Transient, &[": 500 "]),
    (Pull, Transient, &[": 502 "]),
    (Pull, Transient, &[": 503 "]),
    (Pull, Transient, &[": 504 "]),
    // The network and the node's disk, under containerd or CRI-O.
    (Pull, Transient, &["dial tcp"]),
    (Pull, Transient, &["tls handshake timeout"]),
    (Pull, Transient, &["i/o timeout"]),
    (Pull, Transient, &["connection reset"]),
    (Pull, Transient, &["deadline exceeded"]),
    (Pull, Transient, &["no space left on device"]),
    (Pull, Transient, &["failed to get reader from content store"]),
    // The kubelet, about an image that it may not pull or run.
    (Pull, Persistent, &["with pull policy of never"]),
    (Pull, Persistent, &["signature validation failed"]),
    // containerd, which mostly gives only the HTTP status. Harbor answers 412 when its policy blocks an image.
    (Pull, Persistent, &["pull access denied"]),
    (Pull, Persistent, &["401 unauthorized"]),
    (Pull, Persistent, &["403 forbidden"]),
    (Pull, Persistent, &["412 precondition failed"]),
    (Pull, Persistent, &["not found"]),
    // CRI-O, which passes on the registry's own words.
    (Pull, Persistent, &["manifest unknown"]),
    (Pull, Persistent, &["name unknown"]),
    (Pull, Persistent, &["was deleted or has expired"]),
    (Pull, Persistent, &["cannot be pulled due to configured policy"]),
    (Pull, Persistent, &[": unauthorized: "]),
    (Pull, Persistent, &[": denied"]),
    (Pull, Persistent, &["access to the resource is denied"]),
    (Pull, Persistent, &["authentication required"]),
    (Pull, Persistent, &["no image found in "]),
    (Pull, Persistent, &["source image rejected"]),
    (Pull, Persistent, &["invalid reference"]),
    // The kubelet.
    (Container, Hopeless, &["container has runasnonroot and image"]),
    (Container, Hopeless, &["runasuser breaks non-root policy"]),
    (Container, Transient, &["failed to sync ", " cache: "]),
    (Container, Persistent, &["secret \"", "\" not found"]),
    (Container, Persistent, &["configmap \"", "\" not found"]),
    (Container, Persistent, &["couldn't find key"]),
    (Container, Persistent, &["environment variable key", "not found in file"]),
    // containerd, CRI-O and runc. A name stays reserved while an earlier, slow attempt is still at work.
    (Container, Transient, &["deadline exceeded"]),
    (Container, Transient, &["failed to reserve container name"]),
    (Container, Transient, &["name is reserved"]),
    (Container, Persistent, &["not found in $path"]),
    // The kubelet, about what Spark creates just after the driver pod.
    (Mount, Routine, &["configmap \"spark-drv-", "-conf-map\" not found"]),
    (Mount, Routine, &["-spark-drv-conf-map\" not found"]),
    (Mount, Routine, &["-driver-podspec-conf-map\" not found"]),
    // Users give their own objects these endings too, so Spark's name for the volume must also be there.
    (Mount, Routine, &["volume \"hadoop-properties\"", "-hadoop-config\" not found"]),
    (Mount, Routine, &["volume \"krb5-file\"", "-krb5-file\" not found"]),
    (Mount, Routine, &["volume \"kubernetes-credentials\"", "-kubernetes-credentials\" not found"]),
    (Mount, Routine, &["volume \"kerberos-keytab\"", "-kerberos-keytab\" not found"]),
    (Mount, Routine, &["volume \"hadoop-secret\"", "-delegation-tokens\" not found"]),
    // The kubelet, in a new namespace or while its caches fill.
    (Mount, Routine, &["\"kube-root-ca.crt\""]),
    (Mount, Routine, &["failed to sync ", " cache: "]),
    // The kubelet and the attach controller, about CSI volumes.
    (Mount, Transient, &["multi-attach error"]),
    (Mount, Transient, &["timed out waiting for"]),
    (Mount, Transient, &["deadline exceeded"]),
    (Mount, Transient, &["list of registered csi drivers"]),
    (Mount, Transient, &["get error for volume attachment"]),
    // The kubelet, about what the manifest names.
    (Mount, Persistent, &["references non-existent "]),
    (Mount, Persistent, &["hostpath type check failed"]),
    (Mount, Persistent, &["not found"]),
    // Any scheduler, about claims. Spark creates its on-demand claims just after the driver pod.
    (Scheduling, Transient, &["persistentvolumeclaim \"", "-driver-pvc-", "\" not found"]),
    (Scheduling, Persistent, &["persistentvolumeclaim \"", "\" not found"]),
    // YuniKorn.
    (Scheduling, Persistent, &["applicationrejected: "]),
    (Scheduling, Queued, &["schedulingskipped: "]),
    (Scheduling, Transient, &["resourcereservationtimeout"]),
    // The default scheduler.
    (Scheduling, Transient, &["nodes are available"]),
    // Volcano. It also speaks of the gang when no node fits, so that row comes first.
    (Scheduling, Transient, &["nodes are unavailable"]),
    (Scheduling, Queued, &["pod group is not ready"]),
    (Scheduling, Queued, &[" minavailable"]),
    (Scheduling, Queued, &["resource quota insufficient"]),
];
