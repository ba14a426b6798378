//! The calls of the contract.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rpc {
    Submit,
    Replace,
    Cancel,
    Get,
    Watch,
    WatchAll,
    ListRuns,
    List,
    Logs,
    ApplySchedule,
    GetSchedule,
    ListSchedules,
    DeleteSchedule,
}

impl Rpc {
    pub const ALL: [Self; 13] = {
        use Rpc::*;
        [
            Submit,
            Replace,
            Cancel,
            Get,
            Watch,
            WatchAll,
            ListRuns,
            List,
            Logs,
            ApplySchedule,
            GetSchedule,
            ListSchedules,
            DeleteSchedule,
        ]
    };

    /// Its name in gRPC, in metrics and in the audit line.
    pub fn name(self) -> String {
        format!("{self:?}")
    }

    pub fn brings_manifest(self) -> bool {
        matches!(self, Self::Submit | Self::Replace | Self::ApplySchedule)
    }

    pub fn changes(self) -> bool {
        self.brings_manifest() || matches!(self, Self::Cancel | Self::DeleteSchedule)
    }

    pub fn streams(self) -> bool {
        matches!(self, Self::Watch | Self::WatchAll | Self::Logs)
    }

    pub fn has_name(self) -> bool {
        !matches!(self, Self::List | Self::ListSchedules | Self::WatchAll)
    }
}
