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
    (Submission, Passing, &["exceeded quota"]),
    (Submission, Passing, &["status unknown for quota"]),
    (Submission, Passing, &["not yet ready to handle request"]),
    (Submission, Passing, &["failed calling webhook"]),
    (Submission, Passing, &["etcdserver:"]),
    (Submission, Passing, &["internal error occurred"]),
    (Submission, Passing, &["too many requests"]),
    (Submission, Passing, &["apiserver is shutting down"]),
    (Submission, Passing, &["request did not complete within"]),
    (Submission, Passing, &["the server is currently unable to handle"]),
    (Submission, Passing, &["the object has been modified"]),
    (Submission, Passing, &["service unavailable"]),
    (Submission, Passing, &["serviceunavailable"]),
    (Submission, Lasting, &["is forbidden: user \"", "\" cannot "]),
    // Kubeflow's REST submitter. An earlier run's driver pod goes away, so a clash with it passes.
    (Submission, Passing, &["error code: driver_pod_already_exists"]),
    (Submission, Lasting, &["error code: invalid_"]),
    (Submission, Lasting, &["error code: bad_request"]),
    (Submission, Passing, &["submitter service returned", "(http 5"]),
    (Submission, Passing, &["submitter service returned", "(http 429"]),
    (Submission, Passing, &["failed to send http request to"]),
    (Submission, Passing, &["failed to read response body from submitter"]),
    (Submission, Passing, &["retry cancelled: "]),
    // Kubeflow's operator, about the spark-submit process.
    (Submission, Passing, &["already exist"]),
    (Submission, Passing, &["signal: killed"]),
    // The network, in the words of the JVM and of Go.
    (Submission, Passing, &["connection refused"]),
    (Submission, Passing, &["connection reset"]),
    (Submission, Passing, &["no route to host"]),
    (Submission, Passing, &["unknownhostexception"]),
    (Submission, Passing, &["timed out"]),
    (Submission, Passing, &["timeoutexception"]),
    (Submission, Passing, &["i/o timeout"]),
    (Submission, Passing, &["deadline exceeded"]),
    // Kubeflow's quota webhook. The first phrase is how it says that the quota is used up.
    (Admission, Queued, &["failed to validate resource quota"]),
    (Admission, Passing, &["failed to list resource quotas"]),
    // The API server's own admission, which answers these with 403.
    (Admission, Queued, &["exceeded quota"]),
    (Admission, Passing, &["status unknown for quota"]),
    (Admission, Passing, &["not yet ready to handle request"]),
    // The kubelet. The first row is its only message for InvalidImageName. An image could be named like the reason.
    (Pull, Hopeless, &["failed to apply default image tag"]),
    (Pull, Passing, &["because the registry is unavailable"]),
    // A busy or broken registry. A status needs both spaces, since an ECR host starts with digits.
    (Pull, Passing, &["too many requests"]),
    (Pull, Passing, &[": toomanyrequests: "]),
    (Pull, Passing, &[": 500 "]),
    (Pull, Passing, &[": 502 "]),
    (Pull, Passing, &[": 503 "]),
    (Pull, Passing, &[": 504 "]),
    // The network and the node's disk, under containerd or CRI-O.
    (Pull, Passing, &["dial tcp"]),
    (Pull, Passing, &["tls handshake timeout"]),
    (Pull, Passing, &["i/o timeout"]),
    (Pull, Passing, &["connection reset"]),
    (Pull, Passing, &["deadline exceeded"]),
    (Pull, Passing, &["no space left on device"]),
    (Pull, Passing, &["failed to get reader from content store"]),
    // The kubelet, about an image that it may not pull or run.
    (Pull, Lasting, &["with pull policy of never"]),
    (Pull, Lasting, &["signature validation failed"]),
    // containerd, which mostly gives only the HTTP status. Harbor answers 412 when its policy blocks an image.
    (Pull, Lasting, &["pull access denied"]),
    (Pull, Lasting, &["401 unauthorized"]),
    (Pull, Lasting, &["403 forbidden"]),
    (Pull, Lasting, &["412 precondition failed"]),
    (Pull, Lasting, &["not found"]),
    // CRI-O, which passes on the registry's own words.
    (Pull, Lasting, &["manifest unknown"]),
    (Pull, Lasting, &["name unknown"]),
    (Pull, Lasting, &["was deleted or has expired"]),
    (Pull, Lasting, &["cannot be pulled due to configured policy"]),
    (Pull, Lasting, &[": unauthorized: "]),
    (Pull, Lasting, &[": denied"]),
    (Pull, Lasting, &["access to the resource is denied"]),
    (Pull, Lasting, &["authentication required"]),
    (Pull, Lasting, &["no image found in "]),
    (Pull, Lasting, &["source image rejected"]),
    (Pull, Lasting, &["invalid reference"]),
    // The kubelet.
    (Container, Hopeless, &["container has runasnonroot and image"]),
    (Container, Hopeless, &["runasuser breaks non-root policy"]),
    (Container, Passing, &["failed to sync ", " cache: "]),
    (Container, Lasting, &["secret \"", "\" not found"]),
    (Container, Lasting, &["configmap \"", "\" not found"]),
    (Container, Lasting, &["couldn't find key"]),
    (Container, Lasting, &["environment variable key", "not found in file"]),
    // containerd, CRI-O and runc. A name stays reserved while an earlier, slow attempt is still at work.
    (Container, Passing, &["deadline exceeded"]),
    (Container, Passing, &["failed to reserve container name"]),
    (Container, Passing, &["name is reserved"]),
    (Container, Lasting, &["not found in $path"]),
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
    (Mount, Passing, &["multi-attach error"]),
    (Mount, Passing, &["timed out waiting for"]),
    (Mount, Passing, &["deadline exceeded"]),
    (Mount, Passing, &["list of registered csi drivers"]),
    (Mount, Passing, &["get error for volume attachment"]),
    // The kubelet, about what the manifest names.
    (Mount, Lasting, &["references non-existent "]),
    (Mount, Lasting, &["hostpath type check failed"]),
    (Mount, Lasting, &["not found"]),
    // Any scheduler, about claims. Spark creates its on-demand claims just after the driver pod.
    (Scheduling, Passing, &["persistentvolumeclaim \"", "-driver-pvc-", "\" not found"]),
    (Scheduling, Lasting, &["persistentvolumeclaim \"", "\" not found"]),
    // YuniKorn.
    (Scheduling, Lasting, &["applicationrejected: "]),
    (Scheduling, Queued, &["schedulingskipped: "]),
    (Scheduling, Passing, &["resourcereservationtimeout"]),
    // The default scheduler.
    (Scheduling, Passing, &["nodes are available"]),
    // Volcano. It also speaks of the gang when no node fits, so that row comes first.
    (Scheduling, Passing, &["nodes are unavailable"]),
    (Scheduling, Queued, &["pod group is not ready"]),
    (Scheduling, Queued, &[" minavailable"]),
    (Scheduling, Queued, &["resource quota insufficient"]),
];
