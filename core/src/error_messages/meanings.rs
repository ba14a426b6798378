//! The ways in which error messages are sorted.

/// Where a text comes from. The same words can mean different things in different places.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    /// The cause line of a failed submission.
    Submission,
    /// The message of a 4xx answer to creating an application.
    Admission,
    /// The message of a container that waits for its image.
    Pull,
    /// The message of a container that cannot be configured, created or started.
    Container,
    /// The message of an event about a volume that cannot be attached or mounted.
    Mount,
    /// `reason: message` of a condition or an event about a pod that has no node.
    Scheduling,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// Normal for some seconds of a healthy start.
    Routine,
    /// It waits its turn: for room in a quota, or in a batch scheduler's queue.
    Queued,
    /// The cluster's fault. A second run may succeed.
    Transient,
    /// A second run would fail too, but someone could still mend the cause while this one waits.
    Persistent,
    /// Waiting cannot help.
    Hopeless,
}
