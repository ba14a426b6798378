//! The calls of the contract.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rpc {
    Submit,
    Replace,
    Cancel,
    Heartbeat,
    Rerun,
    GetManifest,
    Get,
    Watch,
    WatchAll,
    ListRuns,
    List,
    History,
    ListJobs,
    GetUi,
    Logs,
    ApplySchedule,
    GetSchedule,
    ListSchedules,
    DeleteSchedule,
    ListQueues,
    PauseQueue,
    ResumeQueue,
    ListClusters,
    CordonCluster,
    UncordonCluster,
    /// A page of the console. It is no call of the contract, and is let in as one.
    Console,
}

impl Rpc {
    pub const ALL: [Self; 25] = {
        use Rpc::*;
        [
            Submit,
            Replace,
            Cancel,
            Heartbeat,
            Rerun,
            GetManifest,
            Get,
            Watch,
            WatchAll,
            ListRuns,
            List,
            History,
            ListJobs,
            GetUi,
            Logs,
            ApplySchedule,
            GetSchedule,
            ListSchedules,
            DeleteSchedule,
            ListQueues,
            PauseQueue,
            ResumeQueue,
            ListClusters,
            CordonCluster,
            UncordonCluster,
        ]
    };

    /// Its name in gRPC, in metrics and in the audit line.
    pub fn name(self) -> String {
        format!("{self:?}")
    }

    pub fn brings_manifest(self) -> bool {
        self.shape().0 == Shape::WriteWithManifest
    }

    /// Whether it is audited.
    pub fn changes(self) -> bool {
        matches!(self.shape().0, Shape::Write | Shape::WriteWithManifest)
    }

    pub fn streams(self) -> bool {
        self.shape().0 == Shape::Stream
    }

    pub fn has_name(self) -> bool {
        self.shape().1 == Reach::OneName
    }

    pub fn is_about_cluster(self) -> bool {
        self.shape().1 == Reach::OneCluster
    }

    fn shape(self) -> (Shape, Reach) {
        match self {
            Self::Submit | Self::Replace | Self::ApplySchedule => (Shape::WriteWithManifest, Reach::OneName),
            Self::Cancel
            | Self::Heartbeat
            | Self::Rerun
            | Self::DeleteSchedule
            | Self::PauseQueue
            | Self::ResumeQueue => (Shape::Write, Reach::OneName),
            Self::Get | Self::GetManifest | Self::GetUi | Self::ListRuns | Self::GetSchedule => {
                (Shape::Read, Reach::OneName)
            }
            Self::List
            | Self::History
            | Self::ListJobs
            | Self::ListSchedules
            | Self::ListQueues
            | Self::ListClusters
            | Self::Console => (Shape::Read, Reach::ManyNames),
            Self::CordonCluster | Self::UncordonCluster => (Shape::Write, Reach::OneCluster),
            Self::Watch | Self::Logs => (Shape::Stream, Reach::OneName),
            Self::WatchAll => (Shape::Stream, Reach::ManyNames),
        }
    }
}

#[derive(PartialEq)]
enum Shape {
    Read,
    Stream,
    Write,
    WriteWithManifest,
}

#[derive(PartialEq)]
enum Reach {
    OneName,
    ManyNames,
    OneCluster,
}
