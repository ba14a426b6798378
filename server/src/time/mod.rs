//! The clock that stored times go by, the pauses between tries, and time zones.

pub mod backoff;
pub mod clock;
pub mod zones;
